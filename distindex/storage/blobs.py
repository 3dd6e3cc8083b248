"""The data files of an index, each named by the SHA-256 of its content."""

import hashlib
import io
from collections.abc import Iterable, Sequence
from functools import lru_cache, partial
from pathlib import Path
from typing import NoReturn

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from pydantic import Field

from ..config import Frozen
from ..errors import DistindexError
from .cache import cached_file
from .files import Data, Stamp, files_at, is_remote
from .store import Store

DATA = "data"
READ_BYTES = 1 << 22


class Blob(Frozen):
    name: str = Field(pattern=rf"^{DATA}/[0-9a-f]{{64}}\.(npy|parquet|safetensors|faiss)$")
    size: int

    @property
    def sha256(self) -> str:
        return Path(self.name).stem

    def verify(self, store: Store) -> None:
        """Check the store's own file, and not a copy of it."""
        if not store.exists(self.name):
            self._refuse(store, "missing")
        if file_digest(store.location(self.name)) != self.sha256:
            self._refuse(store, "damaged")

    def path(self, store: Store) -> Path:
        """A file on this machine, checked against the checksum."""
        location = store.location(self.name)
        fetch = partial(cached_file, Path(self.name).name, partial(store.files.open, location))
        try:
            for again in (False, True):  # the damage may be the copy's
                path = str(fetch(again)) if is_remote(location) else location
                if _known_digest(path, files_at(path).stamp(path)) == self.sha256:
                    return Path(path)
        except FileNotFoundError:
            self._refuse(store, "missing")
        self._refuse(store, "damaged")

    def array(self, store: Store) -> np.ndarray:
        return np.load(self.path(store), mmap_mode="r")

    def table(self, store: Store, columns: Sequence[str] | None = None) -> pa.Table:
        with pq.ParquetFile(self.path(store)) as file:
            return file.read(columns, use_threads=False)

    def _refuse(self, store: Store, problem: str) -> NoReturn:
        raise DistindexError(
            f"{self.name} in {store.uri} is {problem}. Restore it from a copy, or build the index "
            "in a new folder."
        )


def file_digest(location: str) -> str:
    digest = hashlib.sha256()
    with files_at(location).open(location) as file:
        while block := file.read(READ_BYTES):
            digest.update(block)
    return digest.hexdigest()


@lru_cache(maxsize=1 << 16)
def _known_digest(path: str, stamp: Stamp) -> str:
    return file_digest(path)


def all_present(store: Store, blobs: Iterable[Blob]) -> bool:
    return all(store.exists(blob.name) for blob in blobs)


def write_blob(store: Store, data: Data, suffix: str) -> Blob:
    blob = Blob(name=f"{DATA}/{hashlib.sha256(data).hexdigest()}.{suffix}", size=len(data))
    store.create(blob.name, data)
    return blob


def write_array(store: Store, array: np.ndarray) -> Blob:
    buffer = io.BytesIO()
    np.save(buffer, array, allow_pickle=False)
    return write_blob(store, buffer.getbuffer(), "npy")


def write_table(store: Store, table: pa.Table) -> Blob:
    buffer = io.BytesIO()
    pq.write_table(table, buffer, compression="zstd")
    return write_blob(store, buffer.getbuffer(), "parquet")
