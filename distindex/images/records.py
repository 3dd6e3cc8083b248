"""What every kind of source yields: units of work, which read as records."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import chain, islice
from typing import Any, Protocol, Self, TypeVar

import numpy as np
import pyarrow as pa
from pydantic_core import to_json

from ..errors import UnreadableImageError
from ..keys import key_of

SMALLEST_UNIT = 16
LARGEST_UNIT = 256
UNITS_WANTED = 64
DOWNLOADS = 32

Box = tuple[float, float, float, float]  # left, top, right, bottom, in pixels of the upright image
Row = dict[str, Any]  # an id, and any other columns of ROW_SCHEMA
Item = TypeVar("Item")


@dataclass(frozen=True)
class Record:
    row: Row
    load: Callable[[], bytes | np.ndarray]  # an encoded file, or RGB pixels; called on any thread
    box: Box | None = None  # the part to use


@dataclass(frozen=True)
class Columns:
    """The user's choices for sources that have columns."""

    image: str | None = None
    id: str | None = None
    keep: tuple[str, ...] = ()
    id_by_source: Mapping[str, str] = field(default_factory=dict)  # as `SourceEntry.id_column`


class Unit(Protocol):
    """A picklable handful of images. Workers read them; the driver only hands units out."""

    def __len__(self) -> int: ...

    def read(self) -> Iterator[Record]: ...

    def select(self, positions: Sequence[int]) -> Self:
        """The images at these rising positions."""


class SourceUnit(Unit, Protocol):
    @property
    def key(self) -> str:
        """Changes whenever the unit's ids or files do."""

    def ids(self) -> list[str]: ...

    def rows(self) -> pa.Table:
        """All of ROW_SCHEMA that is known without reading an image."""


@dataclass(frozen=True)
class Source:
    name: str
    root: str
    units: list[SourceUnit]
    columns: frozenset[str] = frozenset()  # that could be kept
    width: int | None = None  # of its vectors, if it holds those and no images
    id_column: str | None = None  # as in `SourceEntry`
    is_named: bool = False  # by the user, as NAME=SOURCE
    carried: Sequence[str] = ()  # the kept columns that its rows have from another index

    @property
    def images(self) -> int:
        return sum(map(len, self.units))


def unit_size(images: int) -> int:
    """Small units share out a small source evenly; large ones keep a GPU busy.

    It depends on the source alone, so that a build resumes on any number of workers.
    """
    size = SMALLEST_UNIT
    while size < LARGEST_UNIT and size * UNITS_WANTED < images:
        size *= 2
    return size


def in_units(images: Iterable[Item]) -> Iterator[list[Item]]:
    """Cuts a stream of any length into runs of the unit size."""
    stream = iter(images)
    first = list(islice(stream, LARGEST_UNIT * UNITS_WANTED))
    size, stream = unit_size(len(first)), chain(first, stream)
    while run := list(islice(stream, size)):
        yield run


def read_ahead(records: Iterable[Record]) -> Iterator[Record]:
    """Stays some records ahead of its reader, since taking a record starts its download."""
    ahead: deque[Record] = deque()
    for record in records:
        ahead.append(record)
        if len(ahead) > DOWNLOADS:
            yield ahead.popleft()
    yield from ahead


def row_stamp(*parts: Any) -> int:
    return int(key_of(*parts)[:15], 16)


def kept_text(values: Mapping[str, Any]) -> str | None:
    return to_json(values, bytes_mode="base64", inf_nan_mode="null").decode() if values else None


def refuse(reason: str) -> bytes:
    """The `load` of a record that is known to be unreadable."""
    raise UnreadableImageError(reason)
