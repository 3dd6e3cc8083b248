"""What a manifest says. docs/index-format.md describes the files that it names."""

from collections.abc import Iterator, Sequence
from datetime import datetime
from itertools import accumulate, pairwise
from typing import Literal

from ..config import Config, Frozen
from .blobs import Blob

FORMAT = 2  # its new fields have defaults, so that format 1 reads as it is

Role = Literal["train", "distractors", "collection"]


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
    role: Role
    sources: list[str]
    images: int

    @property
    def description(self) -> str:
        role = {
            "train": "--train",
            "distractors": "the distractors",
            "collection": "the collection itself",
        }[self.role]
        return f"{self.images:,} images of {role} ({', '.join(self.sources)})"


class SourceEntry(Frozen):
    name: str
    location: str
    distractor: bool
    id_column: str | None = None  # empty where file and row name the images; None if no table does


class Segment(Frozen):
    key: str  # of the inputs, the settings and the model
    source: str
    length: int  # rows in `rows` and in each channel, removed ones included
    dims: dict[str, int]
    rows: Blob
    channels: dict[str, Blob]
    id_range: tuple[str, str] | None = None  # the least and the greatest
    skipped_count: int = 0
    skipped: Blob | None = None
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

    @property
    def length(self) -> int:
        return self.stop - self.start


class FaissFile(Frozen):
    file: Blob
    slices: int  # how many of its shard's it covers, from the first


class Effort(Frozen):
    """What a search for up to `k` results asks of an approximate index."""

    k: int
    parameters: str
    shortlist: int
    recall: float


class Approximation(Frozen):
    """The approximate FAISS index of one space."""

    space: dict[str, float]
    factory: str
    trained: Blob
    files: list[FaissFile]  # for each shard
    efforts: list[Effort]  # by rising k

    def blobs(self) -> list[Blob]:
        return [self.trained, *(one.file for one in self.files)]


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
    shards: list[list[Slice]]  # each in the order of its addresses
    indexes: list[Approximation] = []  # none if search is exact
    changes: int = 0  # rows added or removed since the type of index was chosen
    kept_columns: list[str] = []
    removals: list[Blob] = []  # the id, stamp and sha256 of the images that were removed
    borrowed_model: bool = False  # from another index
    updated: bool = False  # by add or remove, since the build
    timings: dict[str, float] = {}  # seconds for each stage of the build

    @property
    def images(self) -> int:
        return sum(segment.images for segment in self.segments)

    @property
    def skipped(self) -> int:
        return sum(segment.skipped_count for segment in self.segments)

    @property
    def index_type(self) -> str:
        return " and ".join(dict.fromkeys(index.factory for index in self.indexes)) or "Flat"

    @property
    def distractors(self) -> set[str]:
        return {source.name for source in self.sources if source.distractor}

    @property
    def dims(self) -> dict[str, int]:
        return next(segment.dims for segment in self.segments if segment.dims)

    def first_rows(self) -> list[int]:
        """A row's address is its position among the rows of all segments, laid end to end."""
        return list(accumulate((segment.length for segment in self.segments), initial=0))

    def blobs(self) -> Iterator[Blob]:
        yield from self.model.blobs()
        yield from self.removals
        yield from (blob for segment in self.segments for blob in segment.blobs())
        yield from (blob for index in self.indexes for blob in index.blobs())


def whole_slices(segments: Sequence[Segment], first: int = 0) -> list[Slice]:
    numbered = enumerate(segments, first)
    return [
        Slice(segment=number, start=0, stop=one.length) for number, one in numbered if one.length
    ]


def split_slices(slices: Sequence[Slice], count: int) -> list[list[Slice]]:
    """Equal runs of rows. Shards only point into segments, so a new count moves no data."""
    firsts = list(accumulate((piece.length for piece in slices), initial=0))
    cuts = [firsts[-1] * shard // count for shard in range(count + 1)]
    return [
        [
            Slice(
                segment=piece.segment,
                start=piece.start + max(low - first, 0),
                stop=piece.start + min(high, end) - first,
            )
            for piece, (first, end) in zip(slices, pairwise(firsts), strict=True)
            if max(low, first) < min(high, end)
        ]
        for low, high in pairwise(cuts)
    ]
