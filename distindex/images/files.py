"""Images that are read one by one: loose files, S3 objects, and the members of tars."""

import json
import os
import re
import tarfile
import zlib
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import NamedTuple

import pyarrow as pa

from ..errors import UnreadableImageError
from ..keys import key_of
from ..storage.files import Stamp, files_at, is_remote
from ..storage.vectors import ROW_SCHEMA
from .records import DOWNLOADS, Record, Row, in_units, refuse, row_stamp

IMAGE_SUFFIXES = (
    ".avif", ".bmp", ".gif", ".heic", ".heif", ".jfif", ".jp2", ".jpe", ".jpeg", ".jpg",
    ".pbm", ".pgm", ".png", ".pnm", ".ppm", ".tif", ".tiff", ".webp",
)  # fmt: skip
PERMISSION_DENIED = "permission denied"
MOST_FILE_BYTES = 2 << 30
# S3 answers slowly but in parallel, so requests start as soon as their records are handed out.
_downloads = ThreadPoolExecutor(DOWNLOADS, "download")


class ImageFile(NamedTuple):
    name: str  # the key; also the path below the root, unless there is a location
    stamp: Stamp
    location: str | None = None
    offset: int | None = None  # within a tar
    kept: str | None = None
    problem: str | None = None


def is_image(name: str) -> bool:
    return name.lower().endswith(IMAGE_SUFFIXES)


def without_extension(name: str) -> str:
    return name.rpartition(".")[0] if is_image(name) else name


def printable(path: str) -> str:
    """A file name as valid Unicode, which names in old encodings are not."""
    return os.fsencode(path).decode(errors="backslashreplace")


def real_path(location: str) -> str:
    """The reverse of `printable`."""
    if "\\x" not in location or files_at(location).is_file(location):
        return location
    return re.sub(
        r"\\x([89a-f][0-9a-f])", lambda escape: os.fsdecode(bytes.fromhex(escape[1])), location
    )


def read_file(location: str, offset: int | None = None, size: int | None = None) -> bytes:
    """Only faults of the file itself make it unreadable. Others may pass, and are retried."""
    files = files_at(location)
    try:
        if offset is None:
            return files.read(location)
        if size is None:
            header = files.read(location, offset - tarfile.BLOCKSIZE, tarfile.BLOCKSIZE)
            size = tarfile.TarInfo.frombuf(header, "utf-8", "replace").size
        return files.read(location, offset, size)
    except PermissionError as error:
        raise UnreadableImageError(PERMISSION_DENIED) from error
    except IsADirectoryError as error:
        raise UnreadableImageError("a folder, and no file") from error
    except tarfile.HeaderError as error:
        raise UnreadableImageError(f"{location} has changed") from error


@dataclass(frozen=True)
class FileUnit:
    """Its list is compressed, so that the driver can hold those of millions of files."""

    source: str
    root: str
    key: str
    length: int
    packed: bytes

    @classmethod
    def of(cls, source: str, root: str, files: Sequence[ImageFile]) -> "FileUnit":
        known = [
            (printable(file.name), file.stamp, *([json.dumps(file[2:])] if any(file[2:]) else []))
            for file in files
        ]
        key = key_of(source, printable(root), known)
        return cls(source, root, key, len(files), zlib.compress(json.dumps(files).encode(), 1))

    def __len__(self) -> int:
        return self.length

    def files(self) -> list[ImageFile]:
        return [ImageFile(*fields) for fields in json.loads(zlib.decompress(self.packed))]

    def select(self, positions: Sequence[int]) -> "FileUnit":
        files = self.files()
        return FileUnit.of(self.source, self.root, [files[position] for position in positions])

    def ids(self) -> list[str]:
        return [f"{self.source}/{printable(file.name)}" for file in self.files()]

    def rows(self) -> pa.Table:
        return pa.Table.from_pylist(list(map(self._row, self.files())), ROW_SCHEMA)

    def read(self) -> Iterator[Record]:
        for file in self.files():
            location = self._location(file)
            if problem := _problem(file, location):
                yield Record(self._row(file), partial(refuse, problem))
                continue
            load = partial(read_file, location, file.offset, int(file.stamp[0]))
            started = _downloads.submit(load).result if is_remote(location) else load
            yield Record(self._row(file), started)

    def _location(self, file: ImageFile) -> str:
        return file.location or f"{self.root}/{file.name}"

    def _row(self, file: ImageFile) -> Row:
        location = printable(self._location(file))
        return {
            "id": f"{self.source}/{printable(file.name)}",
            "location": location,
            "row": file.offset,
            "stamp": row_stamp(location, file.stamp, file.offset, file.kept),
            "kept": file.kept,
        }


def file_units(source: str, root: str, files: Iterable[ImageFile]) -> list[FileUnit]:
    return [FileUnit.of(source, root, run) for run in in_units(files)]


def _problem(file: ImageFile, location: str) -> str | None:
    if file.problem:
        return file.problem
    if not file.stamp:
        return "a link to " * Path(location).is_symlink() + "a file that does not exist"
    if file.stamp[0] == 0:  # pipes and devices too, which could block for ever
        return "the file is empty"
    return "the file is larger than 2 GiB" if int(file.stamp[0]) > MOST_FILE_BYTES else None
