"""The few operations that disks and object stores have in common. A location is a path or a URI."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO, NamedTuple, Protocol

from ..errors import DistindexError

S3 = "s3://"

Location = str | os.PathLike[str]
Data = bytes | memoryview
Stamp = tuple[int | str, ...]  # the size, then whatever tells a changed file; empty if it is gone


class Entry(NamedTuple):
    name: str
    size: int
    written: float  # seconds since the epoch


class Files(Protocol):
    """No reader ever sees part of a file. Faults that may pass are raised as OSError."""

    def stamp(self, location: str) -> Stamp: ...

    def is_file(self, location: str) -> bool: ...

    def read(self, location: str, start: int = 0, size: int | None = None) -> bytes: ...

    def open(self, location: str) -> BinaryIO:
        """Seekable, for reading parts."""

    def entries(self, folder: str) -> Iterator[Entry]:
        """The files and folders directly in `folder`."""

    def walk(self, folder: str) -> Iterator[tuple[str, Stamp]]:
        """The files below `folder` in name order, as a stream, outside hidden folders."""

    def create(self, location: str, data: Data) -> bool:
        """Write a file unless it exists. Of racing writers, exactly one gets True."""

    def write(self, location: str, file: BinaryIO) -> None:
        """Write or replace a file of any size."""

    def delete(self, location: str) -> None: ...


def files_at(location: str) -> Files:
    if is_remote(location):
        from .s3 import S3Files  # boto3 is slow to import

        return S3Files()
    from .disk import DiskFiles

    return DiskFiles()


def is_remote(location: str) -> bool:
    return location.startswith(S3)


def is_hidden(name: str) -> bool:
    """Also the folders where archivers, Spark and Delta Lake keep their own files."""
    return name.startswith(".") or name in ("__MACOSX", "_temporary", "_delta_log")


def absolute(location: Location) -> str:
    """Without following links, so that a source keeps the name that the user typed."""
    text = os.fspath(location)
    if is_remote(text):
        return S3 + text.removeprefix(S3).rstrip("/")
    if "://" in text:
        raise DistindexError(f"{text} is neither a path nor an s3:// URI.")
    return os.path.normpath(Path(text).expanduser().absolute())
