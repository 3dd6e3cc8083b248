"""A folder of named, immutable objects, on a disk or on S3."""

import math
import shutil
from collections.abc import Iterator
from dataclasses import dataclass

from ..errors import DistindexError
from .files import Data, Entry, Files, Location, absolute, files_at, is_remote

# Marks the folder of an index, whose own files are no part of a source around it.
INDEX_MARKER = "distindex.txt"
OUTPUT_MARKER = "_distindex.json"  # of a folder of Parquet files; their readers pass over the name


@dataclass(frozen=True)
class Store:
    """Names are relative paths."""

    uri: str

    @property
    def files(self) -> Files:
        return files_at(self.uri)

    @property
    def is_index(self) -> bool:
        return self.exists(INDEX_MARKER)

    @property
    def is_own(self) -> bool:
        """Whether distindex has claimed it."""
        return self.is_index or self.exists(OUTPUT_MARKER)

    def location(self, name: str) -> str:
        return f"{self.uri}/{name}"

    def create(self, name: str, data: Data) -> bool:
        return self.files.create(self.location(name), data)

    def read(self, name: str) -> bytes:
        return self.files.read(self.location(name))

    def list(self, folder: str) -> Iterator[Entry]:
        prefix = f"{folder}/" if folder else ""
        for entry in self.files.entries(self.location(folder).rstrip("/")):
            yield entry._replace(name=prefix + entry.name)

    def exists(self, name: str) -> bool:
        return self.files.is_file(self.location(name))

    def delete(self, name: str) -> None:
        self.files.delete(self.location(name))

    def free_bytes(self) -> float:
        return math.inf if is_remote(self.uri) else shutil.disk_usage(self.uri).free


def open_store(uri: Location) -> Store:
    store = Store(absolute(uri))
    if store.files.is_file(store.uri):
        raise DistindexError(f"{uri} is a file, but a folder is needed.")
    return store
