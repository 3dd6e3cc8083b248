"""Parquet sets, with a row for each image."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import chain, pairwise
from typing import Any, Self, TypeVar
from urllib.parse import unquote

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..errors import UnreadableImageError
from ..keys import key_of
from ..storage.files import Stamp, files_at
from ..storage.vectors import as_rows
from .files import printable
from .parquet_columns import Content, TableFile, inspect
from .parquet_rows import IMAGE_BATCH, read_rows
from .records import Columns, Record, kept_text, row_stamp

Kind = TypeVar("Kind", bound="TableUnit")


@dataclass(frozen=True)
class TableUnit:
    """Some rows of one file."""

    prefix: str  # of the ids: the source, and also the file where there is no id column
    path: str
    stamp: Stamp
    column: str
    id_column: str | None
    numbers: Sequence[int]
    keep: tuple[str, ...] = ()
    partition: tuple[tuple[str, str], ...] = ()  # kept values from folders such as dt=2024

    def __len__(self) -> int:
        return len(self.numbers)

    @cached_property
    def key(self) -> str:
        numbers = self.numbers
        listed = repr(numbers) if isinstance(numbers, range) and len(self) > 256 else list(numbers)
        kept = [self.keep, self.partition] if self.keep or self.partition else []
        place = printable(self.path), self.stamp
        return key_of(self.prefix, place, self.column, self.id_column, listed, *kept)

    def select(self, positions: Sequence[int]) -> Self:
        return replace(self, numbers=[self.numbers[position] for position in positions])

    def ids(self) -> list[str]:
        return self._ids(np.asarray(self.numbers)).to_pylist()

    def rows(self) -> pa.Table:
        numbers, location = np.asarray(self.numbers), printable(self.path)
        stamp = row_stamp(location, self.stamp, self.column, self.keep, self.partition)
        columns = {
            "id": self._ids(numbers),
            "location": pa.repeat(location, len(self)),
            "row": numbers,
            "stamp": pa.repeat(stamp, len(self)),
        }
        if self.keep or self.partition:
            cells = {name: _plain(self.cells(name)) for name in self.keep}
            columns["kept"] = [
                kept_text(dict(self.partition) | {name: cells[name][row] for name in cells})
                for row in range(len(self))
            ]
        return as_rows(pa.table(columns))

    def cells(self, column: str) -> pa.ChunkedArray:
        return pa.chunked_array(list(read_rows(self.path, self.stamp, column, self.numbers)))

    def _ids(self, numbers: np.ndarray) -> pa.Array:
        keys = self.cells(self.id_column) if self.id_column else pa.array(numbers)
        return pc.binary_join_element_wise(self.prefix, keys.cast(pa.string()), "/")


class ParquetUnit(TableUnit):
    """Rows whose column holds encoded images."""

    def read(self) -> Iterator[Record]:
        batches = read_rows(self.path, self.stamp, self.column, self.numbers, IMAGE_BATCH)
        for row, cell in zip(self.rows().to_pylist(), chain.from_iterable(batches), strict=True):
            yield Record(row, partial(_cell_bytes, cell))


def _plain(cells: pa.ChunkedArray) -> list[Any]:
    """Times become text in Arrow, whose range and precision Python's lack."""
    return (cells.cast(pa.string()) if pa.types.is_temporal(cells.type) else cells).to_pylist()


def _cell_bytes(cell: pa.Scalar) -> bytes:
    if not (data := cell.as_py()):
        raise UnreadableImageError("the image cell is empty")
    return data


def table_units(
    kind: type[Kind], source: str, files: Sequence[TableFile], columns: Columns, size: int
) -> list[Kind]:
    id_column = columns.id or None
    return [
        kind(
            source if id_column else f"{source}/{printable(file.name)}",
            file.path,
            file.stamp,
            file.column,
            id_column,
            numbers,
            tuple(name for name in columns.keep if name in file.leaves),
            tuple(pair for pair in partition_of(file).items() if pair[0] in columns.keep),
        )
        for file in files
        for numbers in _row_ranges(file.starts, size)
    ]


def partition_of(file: TableFile) -> dict[str, str]:
    folders = [folder.partition("=") for folder in printable(file.name).split("/")[:-1]]
    return {name: unquote(value) for name, equals, value in folders if equals}


def read_cell(path: str, row: int, image_column: str | None) -> Any:
    file = inspect(path, path, files_at(path).stamp(path), image_column)
    if file.content != Content.BYTES:
        raise UnreadableImageError(f"{path} holds no image bytes")
    if row >= file.starts[-1]:
        return None
    [cells] = read_rows(path, file.stamp, file.column, [row], IMAGE_BATCH)
    return cells[0].as_py()


def _row_ranges(starts: Sequence[int], size: int) -> list[range]:
    """Whole row groups while they fit in `size` rows, and pieces of larger ones."""
    ranges: list[range] = []
    for start, end in pairwise(starts):
        if ranges and end - ranges[-1].start <= size:
            ranges[-1] = range(ranges[-1].start, end)
        else:
            ranges += [range(first, min(first + size, end)) for first in range(start, end, size)]
    return ranges
