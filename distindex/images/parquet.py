"""Parquet image sets: a row an image, with its encoded bytes in one column."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import pairwise
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from ..errors import DistindexError, UnreadableImageError
from ..keys import key_of
from .files import printable, stamp
from .parquet_columns import (
    find_image_column,
    id_candidates,
    id_problem,
    named_column,
    naming_damage,
)
from .parquet_rows import group_starts, read_rows
from .records import Record, unit_size

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class ParquetUnit:
    prefix: str  # of the ids: the source, and also the file where there is no id column
    path: str
    image_column: str
    id_column: str | None
    rows: Sequence[int]

    def __len__(self) -> int:
        return len(self.rows)

    @cached_property
    def key(self) -> str:
        place = printable(self.path), stamp(self.path)
        return key_of(self.prefix, place, self.image_column, self.id_column, list(self.rows))

    def select(self, positions: Sequence[int]) -> "ParquetUnit":
        return replace(self, rows=[self.rows[position] for position in positions])

    def ids(self) -> list[str]:
        if not self.id_column:
            return [f"{self.prefix}/{row}" for row in self.rows]
        return [
            f"{self.prefix}/{cell.cast(pa.string()).as_py()}"
            for cell in self._cells(self.id_column)
        ]

    def values(self, *names: str) -> list[Any]:
        """The cells of the first of these columns that the file has."""
        with naming_damage(self.path):
            column = named_column(self.path, pq.read_schema(self.path), *names)
        return [cell.as_py() for cell in self._cells(column)]

    def read(self) -> Iterator[Record]:
        for image_id, row, cell in zip(
            self.ids(), self.rows, self._cells(self.image_column), strict=True
        ):
            yield Record(image_id, partial(_cell_bytes, cell), printable(self.path), row)

    def _cells(self, column: str) -> Iterator[pa.Scalar]:
        with naming_damage(self.path):
            yield from read_rows(self.path, column, self.rows, stamp(self.path))


def _cell_bytes(cell: pa.Scalar) -> bytes:
    data = cell.as_py()
    if not isinstance(data, bytes):
        raise UnreadableImageError(
            "the image cell is empty" if data is None else "the image cell holds no bytes"
        )
    return data


@dataclass(frozen=True)
class _File:
    name: str
    path: str
    schema: pa.Schema
    starts: list[int]
    image_column: str


def parquet_units(
    source: str, root: str, names: Sequence[str], image_column: str | None, id_column: str | None
) -> list[ParquetUnit]:
    """The units of those files that hold images."""
    files = [file for name in names if (file := _inspect(f"{root}/{name}", name, image_column))]
    if not files:
        return []
    id_column = _choose_id_column(source, files, id_column)
    size = unit_size(sum(file.starts[-1] for file in files))
    return [
        ParquetUnit(
            source if id_column else f"{source}/{printable(file.name)}",
            file.path,
            file.image_column,
            id_column,
            rows,
        )
        for file in files
        for rows in _row_ranges(file.starts, size)
    ]


def read_cell(path: str, row: int, image_column: str | None) -> bytes | None:
    file = _inspect(path, path, image_column)
    if file is None or row >= file.starts[-1]:
        return None
    with naming_damage(path):
        [cell] = read_rows(path, file.image_column, [row], stamp(path))
    return cell.as_py()


def _inspect(path: str, name: str, image_column: str | None) -> _File | None:
    with naming_damage(path), pq.ParquetFile(path) as file:
        schema, starts = file.schema_arrow, group_starts(file.metadata)
    column = find_image_column(path, schema, image_column)
    if column is None:
        log.warning(
            "Passing over %s: no column holds image bytes (%s).", path, ", ".join(schema.names)
        )
        return None
    return _File(name, path, schema, starts, column)


def _choose_id_column(source: str, files: Sequence[_File], chosen: str | None) -> str | None:
    first, paths = files[0], [file.path for file in files]
    if chosen:
        if problem := id_problem(paths, named_column(first.path, first.schema, chosen)):
            raise DistindexError(
                f"The column {chosen} cannot name the images of {source}: {problem}. "
                "Choose another, or leave --id-column out."
            )
        return chosen
    for candidate in id_candidates(first.schema, first.image_column):
        if not (problem := id_problem(paths, candidate)):
            return candidate
        log.warning("The ids of %s do not come from its column %s: %s.", source, candidate, problem)
    return None


def _row_ranges(starts: Sequence[int], size: int) -> list[range]:
    """Whole row groups while they fit in `size` rows, and pieces of larger ones."""
    ranges: list[range] = []
    for start, end in pairwise(starts):
        if ranges and end - ranges[-1].start <= size:
            ranges[-1] = range(ranges[-1].start, end)
        else:
            ranges += [range(first, min(first + size, end)) for first in range(start, end, size)]
    return ranges
