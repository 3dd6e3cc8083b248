"""Loose image files."""

import errno
import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path

from ..errors import UnreadableImageError
from ..keys import key_of
from .records import Record

IMAGE_SUFFIXES = (
    ".avif", ".bmp", ".gif", ".heic", ".heif", ".jfif", ".jp2", ".jpe", ".jpeg", ".jpg",
    ".pbm", ".pgm", ".png", ".pnm", ".ppm", ".tif", ".tiff", ".webp",
)  # fmt: skip
BROKEN_LINK = (errno.ENOENT, errno.ELOOP)


def printable(path: str) -> str:
    """A file name as valid Unicode, which names in old encodings are not."""
    return os.fsencode(path).decode(errors="backslashreplace")


def real_path(location: str) -> str:
    """The reverse of `printable`."""
    if Path(location).exists():
        return location
    return re.sub(
        r"\\x([89a-f][0-9a-f])", lambda escape: os.fsdecode(bytes.fromhex(escape[1])), location
    )


def stamp(path: str) -> tuple[int, ...]:
    """What tells a changed file without reading it. A broken link has an empty stamp."""
    try:
        status = Path(path).stat()
    except OSError as error:
        if error.errno not in BROKEN_LINK:
            raise
        return ()
    return status.st_size, status.st_mtime_ns, status.st_mode


def read_file(path: str) -> bytes:
    """Only faults of the file itself make it unreadable. Others may pass, and are retried."""
    try:
        return Path(path).read_bytes()
    except PermissionError as error:
        raise UnreadableImageError("permission denied") from error
    except OSError as error:
        if error.errno in BROKEN_LINK and Path(path).is_symlink():
            raise UnreadableImageError("a link to a file that does not exist") from error
        raise


@dataclass(frozen=True)
class FileUnit:
    source: str
    root: str
    names: Sequence[str]  # below the root

    def __len__(self) -> int:
        return len(self.names)

    @cached_property
    def key(self) -> str:
        files = [(printable(name), stamp(f"{self.root}/{name}")) for name in self.names]
        return key_of(self.source, printable(self.root), files)

    def select(self, positions: Sequence[int]) -> "FileUnit":
        return replace(self, names=[self.names[position] for position in positions])

    def ids(self) -> list[str]:
        return [f"{self.source}/{printable(name)}" for name in self.names]

    def read(self) -> Iterator[Record]:
        for image_id, name in zip(self.ids(), self.names, strict=True):
            path = f"{self.root}/{name}"
            yield Record(image_id, partial(read_file, path), printable(path))
