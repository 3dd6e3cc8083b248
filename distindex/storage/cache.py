"""This machine's copies of files that are named by their SHA-256: S3 objects and weights."""

import os
import shutil
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO

from platformdirs import user_cache_path

from .disk import DiskFiles

UNUSED_SECONDS = 7 * 24 * 3600
FRESH_SECONDS = 600  # another process may be about to open such a file
LEAST_FREE_SHARE = 0.1


def cached_file(name: str, source: Callable[[], BinaryIO], again: bool = False) -> Path:
    """The copy called `name`, which is fetched if it is absent, or `again`."""
    folder = Path(os.environ.get("DISTINDEX_CACHE") or user_cache_path("distindex"), "files")
    path = folder / name
    if not again:
        with suppress(FileNotFoundError):
            os.utime(path, ns=(time.time_ns(), path.stat().st_mtime_ns))
            return path
    folder.mkdir(parents=True, exist_ok=True)
    _make_room(folder)
    with source() as file:
        DiskFiles().write(str(path), file)
    return path


def _make_room(folder: Path) -> None:
    """Copies go, least recently used first, after a week, or sooner from a disk that fills."""
    used = {}
    for path in folder.glob("[0-9a-f]" * 64 + "*"):
        with suppress(FileNotFoundError):
            used[path] = path.stat().st_atime
    for path in sorted(used, key=used.__getitem__):
        disk = shutil.disk_usage(folder)
        short = disk.free < LEAST_FREE_SHARE * disk.total
        if time.time() - used[path] < (FRESH_SECONDS if short else UNUSED_SECONDS):
            return
        path.unlink(missing_ok=True)
