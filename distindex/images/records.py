"""What every kind of source yields: units of work, which read as records."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Protocol, Self

import numpy as np

SMALLEST_UNIT = 16
LARGEST_UNIT = 256
UNITS_WANTED = 64

Box = tuple[float, float, float, float]  # left, top, right, bottom, in pixels of the upright image


@dataclass(frozen=True)
class Record:
    id: str
    load: Callable[[], bytes | np.ndarray]  # an encoded file, or RGB pixels; called on any thread
    location: str = ""
    row: int | None = None  # within a Parquet file
    box: Box | None = None  # the part to use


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


def unit_size(images: int) -> int:
    """Small units share out a small source evenly; large ones keep a GPU busy.

    It depends on the source alone, so that a build resumes on any number of workers.
    """
    size = SMALLEST_UNIT
    while size < LARGEST_UNIT and size * UNITS_WANTED < images:
        size *= 2
    return size
