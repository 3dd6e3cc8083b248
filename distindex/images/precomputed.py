"""Vectors that were computed elsewhere: a Parquet column of lists, a .npy matrix, or an array."""

import hashlib
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import BinaryIO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..config import VECTOR
from ..errors import DistindexError
from ..storage.files import Stamp, files_at
from ..storage.vectors import Vectors, as_rows, unit_rows
from .files import printable
from .parquet import TableUnit
from .records import Record, refuse

UNIT_VALUES = 1 << 22
MOST_UNIT_ROWS = 32_768
MOST_DIMS = 1 << 20


class Precomputed(ABC):
    """A unit that is not described: it has its vectors."""

    is_reduced = False  # by the index's own model

    @abstractmethod
    def rows(self) -> pa.Table: ...

    @abstractmethod
    def vectors(self, widths: dict[str, int] | None = None) -> Vectors:
        """Cut into channels of these widths, or else as the one channel of precomputed vectors."""

    def read(self) -> Iterator[Record]:
        load = partial(refuse, "it is a vector, and no image")
        return (Record(row, load) for row in self.rows().to_pylist())


class _Matrix(Precomputed):
    @abstractmethod
    def values(self) -> np.ndarray:
        """[rows, width], with NaN where a row is missing or has another width."""

    def vectors(self, widths: dict[str, int] | None = None) -> Vectors:
        rows, values = self.rows(), np.ascontiguousarray(self.values(), np.float64)
        widths = widths or {VECTOR: values.shape[1]}
        finite = np.isfinite(values).all(1) & bool(values.shape[1])
        if finite.any() and values.shape[1] != sum(widths.values()):
            raise DistindexError(
                f"{rows['id'][0]} has {values.shape[1]:,} dimensions, and the index's vectors have "
                f"{sum(widths.values()):,}."
            )
        reason = "the vector is empty, of another length than the rest, or not finite"
        changes = {
            "reason": pc.if_else(finite, None, pa.scalar(reason)),
            "sha256": pa.array([hashlib.sha256(row).digest() for row in values]),
        }
        rows = as_rows(pa.table({name: rows[name] for name in rows.column_names} | changes))
        parts = np.split(values[finite], np.cumsum(list(widths.values()))[:-1], axis=1)
        return Vectors(
            rows, dict(zip(widths, map(unit_rows, parts), strict=True)) if finite.any() else {}
        )


def rows_per_unit(width: int) -> int:
    return min(max(UNIT_VALUES // max(width, 1), 1), MOST_UNIT_ROWS)


@dataclass(frozen=True)
class ListUnit(TableUnit, _Matrix):
    width: int = 0

    def values(self) -> np.ndarray:
        cells = self.cells(self.column)
        fits = pc.equal(pc.list_value_length(cells), self.width).fill_null(False).to_numpy()
        values = np.full((len(self), self.width), np.nan)
        values[fits] = (
            pc.list_flatten(cells.filter(fits)).to_numpy().reshape(fits.sum(), self.width)
        )
        return values


def usual_width(unit: TableUnit) -> int:
    lengths = pc.list_value_length(unit.cells(unit.column)).drop_null().to_numpy()
    return int(np.bincount(lengths[lengths > 0], minlength=1).argmax())


class NpyUnit(TableUnit, _Matrix):
    def values(self) -> np.ndarray:
        with files_at(self.path).open(self.path) as file:
            (count, width), by_column, kind = _read_header(self.path, file)
            start, first, span = (
                file.tell(),
                self.numbers[0],
                self.numbers[-1] + 1 - self.numbers[0],
            )

            def run(offset: int, length: int) -> np.ndarray:
                file.seek(start + offset * kind.itemsize)
                return np.frombuffer(file.read(length * kind.itemsize), kind)

            values = (
                np.column_stack([run(column * count + first, span) for column in range(width)])
                if by_column
                else run(first * width, span * width).reshape(span, width)
            )
        return values if span == len(self) else values[np.subtract(self.numbers, first)]


def npy_units(prefix: str, path: str, stamp: Stamp) -> tuple[list[NpyUnit], int]:
    """The units, and their width."""
    with files_at(path).open(path) as file:
        (count, width), _, kind = _read_header(path, file)
        if file.tell() + count * width * kind.itemsize > int(stamp[0]):
            raise DistindexError(f"{path} is cut off. Replace or remove it and run again.")
    size = rows_per_unit(width)
    runs = [range(first, min(first + size, count)) for first in range(0, count, size)]
    return [NpyUnit(printable(prefix), path, stamp, "", None, run) for run in runs], width


def _read_header(path: str, file: BinaryIO) -> tuple[tuple[int, ...], bool, np.dtype]:
    formats = np.lib.format
    try:
        short = formats.read_magic(file) == (1, 0)
        read = formats.read_array_header_1_0 if short else formats.read_array_header_2_0
        shape, by_column, kind = read(file)
    except ValueError as error:
        raise DistindexError(f"{path} is not a readable .npy file ({error}).") from error
    if len(shape) not in (1, 2) or kind.kind not in "fiu" or not 0 < shape[-1] <= MOST_DIMS:
        raise DistindexError(
            f"{path} must hold numbers of shape [vectors, dimensions], not {kind} {list(shape)}."
        )
    return (1, *shape)[-2:], by_column, kind


@dataclass(frozen=True)
class ArrayUnit(_Matrix):
    names: Sequence[str]
    array: np.ndarray

    def __len__(self) -> int:
        return len(self.names)

    def select(self, positions: Sequence[int]) -> "ArrayUnit":
        names = [self.names[position] for position in positions]
        return replace(self, names=names, array=self.array[list(positions)])

    def rows(self) -> pa.Table:
        return as_rows(pa.table({"id": self.names}))

    def values(self) -> np.ndarray:
        return self.array
