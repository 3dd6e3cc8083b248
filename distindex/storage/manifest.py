"""What a manifest says. docs/index-format.md describes the files that it names."""

from collections.abc import Iterator, Sequence
from datetime import datetime
from itertools import accumulate, pairwise
from typing import Literal

from ..config import Config, Frozen
from .blobs import Blob

FORMAT = 1


class Fitted(Frozen):
    key: str  # of the sample and the settings that it was fitted with
    file: Blob

    def blobs(self) -> list[Blob]:
        return [self.file]


class Model(Frozen):
    weights: dict[str, str]  # section of the config -> SHA-256 of its weights file
    code: str | None = None  # SHA-256 of the module of a user's extractor
    vocabularies: Fitted | None = None
    projections: Fitted | None = None
    references: Fitted | None = None  # for query-adaptive fusion; they change no vector

    def blobs(self) -> list[Blob]:
        return [
            part.file for part in (self.vocabularies, self.projections, self.references) if part
        ]

    @property
    def identity(self) -> tuple[object, ...]:
        fitted = [part and part.file.sha256 for part in (self.vocabularies, self.projections)]
        return self.weights, self.code, fitted


class Training(Frozen):
    role: Literal["train", "distractors", "collection"]
    sources: list[str]
    images: int


class SourceEntry(Frozen):
    name: str
    location: str
    distractor: bool


class Segment(Frozen):
    key: str  # of the inputs, the settings and the model
    source: str
    length: int  # rows in `rows` and in each channel, removed ones included
    dims: dict[str, int]
    rows: Blob
    channels: dict[str, Blob]
    skipped_count: int
    skipped: Blob | None
    removed_count: int = 0
    removed: Blob | None = None  # tombstones: int64 row numbers

    @property
    def images(self) -> int:
        return self.length - self.removed_count

    def blobs(self) -> list[Blob]:
        return [self.rows, *self.channels.values(), *filter(None, (self.skipped, self.removed))]


class Slice(Frozen):
    segment: int  # position in `Manifest.segments`
    start: int
    stop: int


class Manifest(Frozen):
    format: int = FORMAT
    number: int
    committed: datetime
    request: str  # the key of the inputs and settings of the command that wrote it
    scale_key: str | None = None  # of the images that cnn.long_side was measured on
    config: Config
    model: Model
    training: Training | None
    sources: list[SourceEntry]
    segments: list[Segment]
    shards: list[list[Slice]]

    @property
    def images(self) -> int:
        return sum(segment.images for segment in self.segments)

    @property
    def skipped(self) -> int:
        return sum(segment.skipped_count for segment in self.segments)

    @property
    def dims(self) -> dict[str, int]:
        return next(segment.dims for segment in self.segments if segment.length)

    def first_rows(self) -> list[int]:
        """A row's address is its position among the rows of all segments, laid end to end."""
        return _first_rows(self.segments)

    def blobs(self) -> Iterator[Blob]:
        yield from self.model.blobs()
        for segment in self.segments:
            yield from segment.blobs()


def _first_rows(segments: Sequence[Segment]) -> list[int]:
    return list(accumulate((segment.length for segment in segments), initial=0))


def split_into_shards(segments: Sequence[Segment], count: int) -> list[list[Slice]]:
    """Equal runs of rows. Shards only point into segments, so a new count moves no data."""
    firsts = _first_rows(segments)
    cuts = [firsts[-1] * shard // count for shard in range(count + 1)]
    return [
        [
            Slice(segment=number, start=max(low, first) - first, stop=min(high, end) - first)
            for number, (first, end) in enumerate(pairwise(firsts))
            if max(low, first) < min(high, end)
        ]
        for low, high in pairwise(cuts)
    ]
