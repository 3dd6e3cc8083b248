"""Files on a local or mounted disk."""

import errno
import os
import secrets
import shutil
from collections.abc import Callable, Iterator
from contextlib import suppress
from io import BytesIO
from pathlib import Path
from typing import BinaryIO

from ..errors import DistindexError
from .files import Data, Entry, Stamp, is_hidden

ABSENT = (errno.ENOENT, errno.ELOOP, errno.ENOTDIR, errno.ENAMETOOLONG)


class DiskFiles:
    def stamp(self, location: str) -> Stamp:
        try:
            status = os.stat(location)  # noqa: PTH116 - a Path costs more than the call
        except OSError as error:
            if error.errno not in ABSENT:
                raise
            return ()
        return status.st_size, status.st_mtime_ns, status.st_mode

    def is_file(self, location: str) -> bool:
        return os.path.isfile(location)  # noqa: PTH113 - never raises

    def read(self, location: str, start: int = 0, size: int | None = None) -> bytes:
        with self.open(location) as file:
            file.seek(start)
            return file.read(-1 if size is None else size)

    def open(self, location: str) -> BinaryIO:
        return Path(location).open("rb")

    def entries(self, folder: str) -> Iterator[Entry]:
        for entry in Path(folder).iterdir() if Path(folder).is_dir() else ():
            with suppress(FileNotFoundError):  # another writer's partial file
                status = entry.lstat()
                yield Entry(entry.name, status.st_size, status.st_mtime)

    def walk(self, folder: str, above: tuple[Path, ...] = ()) -> Iterator[tuple[str, Stamp]]:
        """Links are followed, unless they lead back to a folder `above`."""
        real = Path(folder).resolve()
        for name in _sorted_names(folder) if real not in above else ():
            if not name.endswith("/"):
                yield name, self.stamp(f"{folder}/{name}")
            elif not is_hidden(name[:-1]):
                below = self.walk(f"{folder}/{name[:-1]}", (*above, real))
                yield from ((name + rest, stamp) for rest, stamp in below)

    def create(self, location: str, data: Data) -> bool:
        try:
            _publish(Path(location), BytesIO(data), os.link)  # unlike a rename, it never replaces
        except FileExistsError:
            if not self.is_file(location):
                raise
            return False
        return True

    def write(self, location: str, file: BinaryIO) -> None:
        _publish(Path(location), file, os.replace)

    def delete(self, location: str) -> None:
        Path(location).unlink(missing_ok=True)
        with suppress(OSError):
            Path(location).parent.rmdir()  # as on S3, a folder goes with its last file


def _sorted_names(folder: str) -> list[str]:
    """Folders end in a slash, so that they sort as the paths below them do."""

    def is_folder(entry: os.DirEntry[str]) -> bool:
        return os.path.isdir(entry) if entry.is_symlink() else entry.is_dir()  # noqa: PTH112

    try:
        with os.scandir(folder) as entries:
            return sorted(entry.name + "/" * is_folder(entry) for entry in entries)
    except OSError as error:
        raise DistindexError(f"Cannot list {folder}: {error.strerror}.") from error


def _publish(path: Path, content: BinaryIO, rename: Callable[[Path, Path], None]) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f"{path.name}.{secrets.token_hex(8)}.partial")
    try:
        with partial.open("xb") as file:
            shutil.copyfileobj(content, file, 1 << 22)
            file.flush()
            os.fsync(file.fileno())
        rename(partial, path)
    except OSError as error:
        error.filename = error.filename or str(path)  # a full disk names no file
        raise
    finally:
        partial.unlink(missing_ok=True)
