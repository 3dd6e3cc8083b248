"""Named, immutable objects: the few operations that folders and object stores have in common."""

import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple, Protocol

from ..errors import DistindexError


class Entry(NamedTuple):
    name: str
    size: int
    written: float  # seconds since the epoch


class Store(Protocol):
    """Picklable. Names are relative paths. No reader ever sees part of an object."""

    @property
    def uri(self) -> str: ...

    def create(self, name: str, data: bytes | memoryview) -> bool:
        """Write an object unless it exists. Of racing writers, exactly one gets True."""

    def read(self, name: str) -> bytes:
        """Raises FileNotFoundError if there is no such object."""

    def local_path(self, name: str) -> Path:
        """A file on this machine that holds the object, for memory mapping."""

    def list(self, folder: str) -> Iterator[Entry]:
        """What lies directly in `folder`."""

    def exists(self, name: str) -> bool: ...

    def delete(self, name: str) -> None: ...

    def free_bytes(self) -> float: ...


@dataclass(frozen=True)
class LocalStore:
    root: Path

    @property
    def uri(self) -> str:
        return str(self.root)

    def create(self, name: str, data: bytes | memoryview) -> bool:
        path = self.root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        partial = path.with_name(f"{path.name}.{secrets.token_hex(8)}.partial")
        try:
            with partial.open("xb") as file:
                file.write(data)
                file.flush()
                os.fsync(file.fileno())
            os.link(partial, path)  # unlike a rename, this never replaces
        except FileExistsError:
            return False
        finally:
            partial.unlink(missing_ok=True)
        return True

    def read(self, name: str) -> bytes:
        return (self.root / name).read_bytes()

    def local_path(self, name: str) -> Path:
        return self.root / name

    def list(self, folder: str) -> Iterator[Entry]:
        path = self.root / folder
        for entry in path.iterdir() if path.is_dir() else ():
            with suppress(FileNotFoundError):  # another writer's partial file
                status = entry.lstat()
                yield Entry(
                    entry.relative_to(self.root).as_posix(), status.st_size, status.st_mtime
                )

    def exists(self, name: str) -> bool:
        return (self.root / name).exists()

    def delete(self, name: str) -> None:
        path = self.root / name
        path.unlink(missing_ok=True)
        with suppress(OSError):
            path.parent.rmdir()  # as in an object store, a folder goes with its last object

    def free_bytes(self) -> float:
        return shutil.disk_usage(self.root).free


def open_store(uri: str | os.PathLike[str]) -> Store:
    if "://" in os.fspath(uri):
        raise DistindexError(
            f"{uri} is a URL. An index must be in a folder that all workers can reach."
        )
    path = Path(uri).expanduser().absolute()
    if path.exists() and not path.is_dir():
        raise DistindexError(f"{uri} is a file, but an index is a folder.")
    return LocalStore(path)
