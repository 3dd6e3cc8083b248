"""Indexed images, read again from the locations that their rows record."""

import hashlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

from ..config import ImageSettings
from ..errors import UnreadableImageError
from .files import read_file, real_path
from .parquet import read_cell
from .records import Record


def read_stored(row: dict[str, Any], settings: ImageSettings) -> bytes:
    location, data = real_path(row["location"]), None
    if Path(location).is_file():
        data = (
            read_file(location)
            if row["row"] is None
            else read_cell(location, row["row"], settings.column)
        )
    if data is None or hashlib.sha256(data).digest() != row["sha256"]:
        raise UnreadableImageError(f"{row['location']} is gone or has changed")
    return data


@dataclass(frozen=True)
class StoredUnit:
    rows: Sequence[dict[str, Any]]  # id, location, row and sha256
    settings: ImageSettings

    def __len__(self) -> int:
        return len(self.rows)

    def select(self, positions: Sequence[int]) -> "StoredUnit":
        return replace(self, rows=[self.rows[position] for position in positions])

    def read(self) -> Iterator[Record]:
        return (Record(row["id"], partial(read_stored, row, self.settings)) for row in self.rows)
