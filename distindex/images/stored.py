"""Indexed images, read again from the locations that their rows record."""

import hashlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial

import pyarrow as pa

from ..config import ImageSettings
from ..errors import UnreadableImageError
from ..keys import key_of
from ..storage.files import files_at
from ..storage.vectors import ROW_SCHEMA
from .files import read_file, real_path
from .listing import is_parquet
from .parquet import read_cell
from .records import Record, Row


def read_stored(row: Row, settings: ImageSettings) -> bytes:
    """Only the very bytes that were indexed come back."""
    location, data = real_path(row["location"]), None
    if location.lower().endswith(".npy"):
        raise UnreadableImageError(f"{row['location']} holds vectors, and no images")
    if files_at(location).is_file(location):
        in_table = row["row"] is not None and is_parquet(location)
        data = (
            read_cell(location, row["row"], settings.column)
            if in_table
            else read_file(location, row["row"])
        )
    if data is None or hashlib.sha256(data).digest() != row["sha256"]:
        raise UnreadableImageError(f"{row['location']} is gone or has changed")
    return data


@dataclass(frozen=True)
class StoredUnit:
    records: Sequence[Row]  # each with a location, row and sha256
    settings: ImageSettings

    def __len__(self) -> int:
        return len(self.records)

    @cached_property
    def key(self) -> str:
        return key_of(
            [(row["id"], row["location"], row["sha256"].hex(), row["kept"]) for row in self.records]
        )

    def select(self, positions: Sequence[int]) -> "StoredUnit":
        return replace(self, records=[self.records[position] for position in positions])

    def ids(self) -> list[str]:
        return [row["id"] for row in self.records]

    def rows(self) -> pa.Table:
        return pa.Table.from_pylist(list(self.records), ROW_SCHEMA)

    def read(self) -> Iterator[Record]:
        return (Record(row, partial(read_stored, row, self.settings)) for row in self.records)
