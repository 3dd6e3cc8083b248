"""A build's inputs, checked and keyed before any work starts."""

from collections.abc import Sequence
from dataclasses import dataclass

from ..config import Config
from ..errors import DistindexError
from ..features.weights import weights_identity
from ..images.files import printable
from ..images.records import SourceUnit
from ..images.sources import Source, SourceSpec, open_sources, require_distinct_names
from ..keys import key_of
from ..storage.manifest import SourceEntry, Training


@dataclass(frozen=True)
class Plan:
    config: Config
    weights: dict[str, str]
    collection: list[Source]
    distractors: list[Source]
    train: list[Source]

    @property
    def indexed(self) -> list[Source]:
        return self.collection + self.distractors

    @property
    def entries(self) -> list[SourceEntry]:
        return [
            SourceEntry(
                name=source.name,
                location=printable(source.root),
                distractor=number >= len(self.collection),
            )
            for number, source in enumerate(self.indexed)
        ]

    @property
    def training_sources(self) -> list[Source]:
        return self.train or self.distractors or self.collection

    @property
    def training(self) -> Training | None:
        config = self.config
        if not (config.samplers or config.reductions):
            return None
        sample = config.training.images if config.reductions else config.training.vocabulary_images
        return Training(
            role="train" if self.train else "distractors" if self.distractors else "collection",
            sources=[source.name for source in self.training_sources],
            images=min(sample, sum(source.images for source in self.training_sources)),
        )

    @property
    def extraction_settings(self) -> tuple[object, ...]:
        """All that decides an image's unreduced vectors, besides the image and the model."""
        config = self.config
        fisher = config.fisher if config.samplers else None
        network = (
            config.dinov2.model_dump(exclude={"weights"}) if "dinov2" in config.channels else None
        )
        return config.images, sorted(config.channels), fisher, network

    def key(self, shards: int) -> str:
        inputs = [
            [unit.key for unit in units_of(sources)]
            for sources in (self.collection, self.distractors, self.train)
        ]
        return key_of(self.config.model_dump(exclude={"resources"}), self.weights, inputs, shards)


def make_plan(
    config: Config,
    sources: Sequence[SourceSpec],
    distractors: Sequence[SourceSpec],
    train: Sequence[SourceSpec],
    id_column: str | None,
) -> Plan:
    if not sources:
        raise DistindexError("Give at least one source of images.")
    collection, others, training = (
        open_sources(specs, config.images.column, id_column)
        for specs in (sources, distractors, train)
    )
    require_distinct_names(collection + others)
    return Plan(config, weights_identity(config), collection, others, training)


def units_of(sources: Sequence[Source]) -> list[SourceUnit]:
    return [unit for source in sources for unit in source.units]
