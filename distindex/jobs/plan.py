"""A build's inputs, checked and keyed before any work starts."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from ..config import Config
from ..config_files import changed
from ..errors import DistindexError
from ..features.weights import factory_identity, weights_identity
from ..images.containers import Spread
from ..images.exclusions import Exclusions
from ..images.files import printable
from ..images.records import Columns, Source, SourceUnit
from ..images.sources import open_sources, require_columns, units_of
from ..keys import key_of
from ..storage.files import Location
from ..storage.manifest import Manifest, Model, Role, SourceEntry, Training
from ..training.scale import collection_scale
from .request import Request
from .reuse import Donor, IndexSource, is_index

REFERENCE_SAMPLE = 1024  # images for fusion's reference curves, where no channel is reduced
# These count in a key only where they are set, so that an index of format 1 stays up to date.
OPTIONAL_SETTINGS: Any = {
    "index": True,
    "vectors": True,
    "evaluation": {"queries", "scoring", "examples"},
}


@dataclass(frozen=True)
class Plan:
    config: Config
    untrained: Model  # the identities of the networks
    collection: list[Source]
    distractors: list[Source]
    trains_on: Role | None  # None if the model is given
    train: list[Source] = field(default_factory=list)
    indexes: list[IndexSource] = field(default_factory=list)
    donor: Donor | None = None
    scale_key: str | None = None  # of the images that cnn.long_side was measured on

    @property
    def described(self) -> list[Source]:
        return self.collection + self.distractors

    @property
    def images(self) -> int:
        return sum(one.images for one in self.described) + sum(
            one.manifest.images for one in self.indexes
        )

    @property
    def entries(self) -> list[SourceEntry]:
        roles = (self.collection, False), (self.distractors, True)
        own = [entry_of(source, distractor) for sources, distractor in roles for source in sources]
        return own + [entry for index in self.indexes for entry in index.entries]

    @property
    def training_sources(self) -> list[Source]:
        return getattr(self, self.trains_on) if self.trains_on else []

    @property
    def sample_size(self) -> int:
        """How many images training needs whole vectors of."""
        config = self.config
        wanted = (
            config.training.images
            if config.reductions
            else REFERENCE_SAMPLE * (len(config.channels) > 1)
        )
        return min(wanted, config.training.images, self._training_images)

    @property
    def training(self) -> Training | None:
        if not self.trains_on:
            return self.donor.manifest.training if self.donor else None
        for_vocabularies = self.config.training.vocabulary_images * bool(self.config.samplers)
        images = self.sample_size or min(for_vocabularies, self._training_images)
        names = [source.name for source in self.training_sources]
        return Training(role=self.trains_on, sources=names, images=images) if images else None

    @property
    def _training_images(self) -> int:
        return sum(source.images for source in self.training_sources)

    @cached_property
    def extraction_key(self) -> str:
        return key_of(self.config.extraction, self.config.images)

    def key(self, shards: int) -> str:
        units = [
            [unit.key for unit in units_of(one)]
            for one in (self.collection, self.distractors, self.train)
        ]
        reused = [index.key for index in self.indexes], self.donor and self.donor.manifest.model
        settings = self.config.model_dump(exclude={"resources": True, **OPTIONAL_SETTINGS})
        optional = self.config.model_dump(include=OPTIONAL_SETTINGS, exclude_defaults=True)
        return key_of(
            settings,
            self.extraction_key,
            self.untrained,
            units,
            reused,
            shards,
            *filter(None, optional.values()),
        )


def make_plan(request: Request, previous: Manifest | None, spread: Spread) -> Plan:
    columns = Columns(request.reading.images.column, request.id_column, tuple(request.keep_columns))

    def opened(specs: Sequence[Location]) -> list[Source]:
        return open_sources([spec for spec in specs if not is_index(spec)], columns, spread)

    collection, distractors, train = map(
        opened, (request.sources, request.distractors, request.train)
    )
    require_columns(
        collection + distractors,
        request.keep_columns,
        [name for index, _ in request.indexes for name in index.manifest.kept_columns],
    )
    config = request.settings(of_vectors=any(source.width for source in collection))
    config = with_width(config, collection + distractors + train)
    exclusions = Exclusions(request.exclude) if request.exclude else None
    indexes = [
        IndexSource.of(index, distractor, exclusions) for index, distractor in request.indexes
    ]
    if exclusions:
        collection, distractors = (
            list(map(exclusions.apply, one)) for one in (collection, distractors)
        )
        exclusions.check()
    donor = request.donor
    config, scale_key = _with_scale(config, units_of(collection), donor, previous)
    role: Role = "train" if train else "distractors" if distractors else "collection"
    untrained = Model(weights=weights_identity(config), code=factory_identity(config))
    plan = Plan(
        config,
        untrained,
        collection,
        distractors,
        None if donor else role,
        train,
        indexes,
        donor,
        scale_key,
    )
    require_distinct_names(plan.entries)
    if donor:
        model = donor.manifest.model.model_copy(
            update=untrained.model_dump(include={"weights", "code"})
        )
        for index in (donor, *indexes):
            index.require_same_vectors(config, model)
    return plan


def entry_of(source: Source, distractor: bool) -> SourceEntry:
    return SourceEntry(
        name=source.name,
        location=printable(source.root),
        distractor=distractor,
        id_column=source.id_column,
    )


def with_width(config: Config, sources: Sequence[Source]) -> Config:
    """Images and vectors do not mix, nor do vectors of different sizes."""
    width = config.vectors.dims or next((source.width for source in sources), None)
    for source in sources:
        if bool(source.width) != config.of_vectors:
            held, wanted = ("vectors", "images") if source.width else ("images", "vectors")
            raise DistindexError(
                f"{source.name} holds {held}, but the index is one of {wanted}. Vectors take the "
                "preset 'vectors', and an index holds only one of the two."
            )
        if source.width and source.width != width:
            raise DistindexError(
                f"The vectors of {source.name} have {source.width:,} dimensions, and the others "
                f"{width:,}."
            )
    return changed(config, {"vectors.dims": width}) if config.of_vectors else config


def require_distinct_names(entries: Sequence[SourceEntry]) -> None:
    places: dict[str, str] = {}
    for entry in entries:
        if entry.name in places:
            raise DistindexError(
                f"Two sources are named {entry.name}, in {places[entry.name]} and "
                f"{entry.location}, so their ids could collide. Rename one, as NAME=SOURCE. An "
                "index keeps the names it has."
            )
        places[entry.name] = entry.location


def _with_scale(
    config: Config, units: Sequence[SourceUnit], donor: Donor | None, previous: Manifest | None
) -> tuple[Config, str | None]:
    cnn = config.cnn
    if not config.cnn_channels or cnn.long_side or cnn.input_size or cnn.is_factory:
        return config, None
    if donor:
        return changed(config, {"cnn.long_side": donor.manifest.config.cnn.long_side}), None
    key = key_of([unit.key for unit in units], config.images, config.training.seed)
    known = previous.config.cnn.long_side if previous and previous.scale_key == key else None
    return changed(config, {"cnn.long_side": known or collection_scale(units, config)}), key
