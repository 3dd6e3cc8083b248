"""Reads an indexed image again, from the location that its row records."""

from pathlib import Path

from ..config import ImageSettings
from .files import read_file
from .parquet import read_cell


def read_stored(location: str, row: int | None, settings: ImageSettings) -> bytes | None:
    """None if the file or row is gone. What is there may have changed: compare its hash."""
    if not Path(location).is_file():
        return None
    return read_file(location) if row is None else read_cell(location, row, settings.column)
