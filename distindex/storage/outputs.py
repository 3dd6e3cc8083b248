"""The files that commands write outside an index, which replace only earlier ones of their kind."""

import io
import os
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from ..errors import DistindexError
from .files import Data, Location, absolute, files_at, is_remote

FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


class Output:
    """Made before the work starts, so that a mistake costs none."""

    def __init__(self, location: Location, *beginnings: str) -> None:
        """An existing file's text, or its column names with commas, must begin in such a way."""
        self.location = absolute(location)
        self._files = files_at(self.location)
        stamp = self._files.stamp(self.location)
        if stamp and not (self._files.is_file(self.location) and self._is_own(beginnings)):
            raise DistindexError(
                f"{location} exists and distindex did not write it. Choose another --out."
            )
        if not is_remote(self.location):
            folder = next(folder for folder in Path(self.location).parents if folder.exists())
            if not (folder.is_dir() and os.access(folder, os.W_OK)):
                raise DistindexError(f"Cannot write in {folder}. Choose another --out.")

    def write(self, content: str | Data | pa.Table) -> None:
        if isinstance(content, pa.Table):
            buffer = io.BytesIO()
            pq.write_table(content, buffer)
            content = buffer.getbuffer()
        data = content.encode() if isinstance(content, str) else content
        self._files.write(self.location, io.BytesIO(data))

    def _is_own(self, beginnings: tuple[str, ...]) -> bool:
        with self._files.open(self.location) as file:
            text = file.read(200).decode(errors="replace").replace("\r", "")
            try:
                text = ",".join(pq.read_schema(file).names) + "\n"
            except pa.ArrowInvalid:
                return not text or text.startswith(beginnings)
        return text.startswith(beginnings)


def json_output(location: Location, *first_keys: str) -> Output:
    return Output(location, *(f'{{\n  "{key}": ' for key in first_keys))


def inert(cell: object) -> object:
    """For CSV, where a spreadsheet would run text that looks like a formula."""
    return f"'{cell}" if isinstance(cell, str) and cell.startswith(FORMULA_STARTS) else cell
