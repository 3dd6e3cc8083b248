"""The data files of an index, each named by the SHA-256 of its content."""

import hashlib
import io
from collections.abc import Iterable
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from pydantic import Field

from ..config import Frozen
from ..errors import DistindexError
from .store import Store

DATA = "data"


class Blob(Frozen):
    name: str = Field(pattern=rf"^{DATA}/[0-9a-f]{{64}}\.(npy|parquet|safetensors)$")
    size: int

    @property
    def sha256(self) -> str:
        return Path(self.name).stem

    def path(self, store: Store) -> Path:
        """A local copy, checked against the checksum."""
        try:
            path = store.local_path(self.name)
            with path.open("rb") as file:
                problem = (
                    None
                    if hashlib.file_digest(file, "sha256").hexdigest() == self.sha256
                    else "damaged"
                )
        except FileNotFoundError:
            problem = "missing"
        if problem:
            raise DistindexError(
                f"{self.name} in {store.uri} is {problem}. Restore it from a copy, or build the "
                "index in a new folder."
            )
        return path

    def array(self, store: Store) -> np.ndarray:
        return np.load(self.path(store), mmap_mode="r")

    def table(self, store: Store) -> pa.Table:
        with pq.ParquetFile(self.path(store)) as file:
            return file.read()


def all_present(store: Store, blobs: Iterable[Blob]) -> bool:
    return all(store.exists(blob.name) for blob in blobs)


def write_blob(store: Store, data: bytes | memoryview, suffix: str) -> Blob:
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
