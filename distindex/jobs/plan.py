"""A build's inputs, checked and keyed before any work starts."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from ..config import Config
from ..config_files import DEFAULT_PRESET, Overrides, changed, load_config
from ..errors import DistindexError
from ..features.weights import factory_identity, require_trust, weights_identity
from ..images.exclusions import Exclusions
from ..images.files import printable
from ..images.listing import SourceSpec
from ..images.records import SourceUnit
from ..images.sources import Source, open_sources
from ..keys import key_of
from ..storage.manifest import Manifest, Model, SourceEntry, Training
from ..training.scale import collection_scale
from .reuse import Donor, IndexSource, is_index

REFERENCE_SAMPLE = 1024  # images for fusion's reference curves, where no channel is reduced


@dataclass(frozen=True)
class Request:
    """What the user asked for."""

    sources: Sequence[SourceSpec]
    distractors: Sequence[SourceSpec]
    train: Sequence[SourceSpec]
    model: SourceSpec | None
    exclude: str | os.PathLike[str] | None
    config: str | os.PathLike[str] | None
    overrides: Overrides
    id_column: str | None
    trust_code: bool


@dataclass(frozen=True)
class Plan:
    config: Config
    untrained: Model  # the identities of the networks
    collection: list[Source]
    distractors: list[Source]
    train: list[Source]
    indexes: list[IndexSource]
    donor: Donor | None  # whose model to use instead of training
    scale_key: str | None  # of the images that cnn.long_side was measured on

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
        own = [
            SourceEntry(
                name=source.name,
                location=printable(source.root),
                distractor=number >= len(self.collection),
            )
            for number, source in enumerate(self.described)
        ]
        return own + [entry for index in self.indexes for entry in index.entries]

    @property
    def training_sources(self) -> list[Source]:
        return self.train or self.distractors or self.collection

    @property
    def sample_size(self) -> int:
        """How many images training needs whole vectors of."""
        config, available = self.config, sum(source.images for source in self.training_sources)
        if self.donor or not (config.reductions or len(config.channels) > 1):
            return 0
        return min(
            config.training.images,
            available if config.reductions else min(available, REFERENCE_SAMPLE),
        )

    @property
    def training(self) -> Training | None:
        if self.donor:
            return self.donor.manifest.training
        available = sum(source.images for source in self.training_sources)
        images = self.sample_size or min(self.config.training.vocabulary_images, available) * bool(
            self.config.samplers
        )
        if not images:
            return None
        role: Any = "train" if self.train else "distractors" if self.distractors else "collection"
        return Training(
            role=role, sources=[source.name for source in self.training_sources], images=images
        )

    @cached_property
    def extraction_key(self) -> str:
        return key_of(self.config.extraction, self.config.images)

    def key(self, shards: int) -> str:
        units = [
            [unit.key for unit in units_of(one)]
            for one in (self.collection, self.distractors, self.train)
        ]
        reused = [index.key for index in self.indexes], self.donor and self.donor.manifest.model
        return key_of(
            self.config.model_dump(exclude={"resources"}),
            self.extraction_key,
            self.untrained,
            units,
            reused,
            shards,
        )


def make_plan(request: Request, previous: Manifest | None) -> Plan:
    if not request.sources:
        raise DistindexError("Give at least one source of images.")
    roles = (request.sources, False), (request.distractors, True)
    given = [
        (Donor.open(spec), distractor)
        for specs, distractor in roles
        for spec in specs
        if is_index(spec)
    ]
    donor = Donor.open(request.model) if request.model else given[0][0] if given else None
    if request.train and (donor or any(map(is_index, request.train))):
        raise DistindexError(
            "--train takes images and fits a new model, while --model, or an index as a source, "
            "brings its own. Give one or the other."
        )
    config = _config(request, donor)

    def opened(specs: Sequence[SourceSpec]) -> list[Source]:
        return open_sources(
            [spec for spec in specs if not is_index(spec)], config.images.column, request.id_column
        )

    collection, distractors = opened(request.sources), opened(request.distractors)
    exclusions = Exclusions(request.exclude) if request.exclude else None
    indexes = [IndexSource.of(index, distractor, exclusions) for index, distractor in given]
    if exclusions:
        collection, distractors = (
            list(map(exclusions.apply, one)) for one in (collection, distractors)
        )
        exclusions.check()
    config, scale_key = _with_scale(config, units_of(collection), donor, previous)
    plan = Plan(
        config,
        Model(weights=weights_identity(config), code=factory_identity(config)),
        collection,
        distractors,
        opened(request.train),
        indexes,
        donor,
        scale_key,
    )
    _require_distinct_names(plan.entries)
    if donor:
        model = donor.manifest.model.model_copy(
            update=plan.untrained.model_dump(include={"weights", "code"})
        )
        for index in (donor, *indexes):
            index.require_same_vectors(config, model)
    return plan


def units_of(sources: Sequence[Source]) -> list[SourceUnit]:
    return [unit for source in sources for unit in source.units]


def _config(request: Request, donor: Donor | None) -> Config:
    if request.config or not donor:
        return load_config(request.config or DEFAULT_PRESET, request.overrides)
    config = changed(donor.manifest.config, request.overrides)
    require_trust(config, request.trust_code)
    return config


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


def _require_distinct_names(entries: Sequence[SourceEntry]) -> None:
    places: dict[str, str] = {}
    for entry in entries:
        if entry.name in places:
            raise DistindexError(
                f"Two sources are named {entry.name}, in {places[entry.name]} and "
                f"{entry.location}, so their ids could collide. Rename one, as NAME=SOURCE. An "
                "index keeps the names it has."
            )
        places[entry.name] = entry.location
