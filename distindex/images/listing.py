"""Finds the files that a SOURCE argument names."""

import glob
import os
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import takewhile
from pathlib import Path

from ..errors import DistindexError
from .files import IMAGE_SUFFIXES, printable

PARQUET_SUFFIXES = (".parquet", ".parq", ".pq")
# Marks the folder of an index, whose own Parquet files are no part of a source around it.
INDEX_MARKER = "distindex.txt"

SourceSpec = str | os.PathLike[str]


@dataclass(frozen=True)
class Listing:
    name: str
    root: Path
    files: list[str]  # below the root


def list_source(spec: SourceSpec) -> Listing:
    """The files of a path, a glob, or either as NAME=SOURCE."""
    text = os.fspath(spec)
    name, equals, rest = text.partition("=")
    if not equals or "/" in name or _matches(text):
        name, rest = "", text
    if "://" in rest:
        raise DistindexError(
            f"{rest} is a URL. Sources must be files or folders that all workers can read."
        )
    matches = _matches(rest)
    if not matches:
        raise DistindexError(
            f"{rest!r} does not exist. Give a folder, an image, a Parquet file or a glob."
        )
    path = _absolute(rest)
    if path.is_file():
        own_name = path.stem if is_parquet(path.name) else path.parent.name
        return Listing(printable(name or own_name), path.parent, [path.name])
    root = path if path.exists() else _absolute(Path(*takewhile(_is_literal, Path(rest).parts)))
    prefix = len(str(root).rstrip("/")) + 1
    if (root / INDEX_MARKER).exists():
        raise DistindexError(f"{rest} is an index. It cannot be a query, or be given another name.")
    files = {file[prefix:] for match in matches for file in _files_in(_absolute(match))}
    own_name = root.stem if is_parquet(root.name) else root.name
    return Listing(printable(name or own_name), root, sorted(_outside_indexes(root, files)))


def _outside_indexes(root: Path, files: set[str]) -> set[str]:
    folders = {folder for file in files if is_parquet(file) for folder in Path(file).parents}
    indexes = tuple(f"{folder}/" for folder in folders if (root / folder / INDEX_MARKER).exists())
    return {file for file in files if not file.startswith(indexes)}


def _absolute(path: str | Path) -> Path:
    """Without following links, so that a source keeps the name that the user typed."""
    return Path(os.path.normpath(Path(path).expanduser().absolute()))


def _is_literal(part: str) -> bool:
    return glob.escape(part) == part


def _matches(text: str) -> list[str]:
    if text and _absolute(text).exists():
        return [text]
    return glob.glob(str(Path(text).expanduser()), recursive=True) if text else []  # noqa: PTH207


def is_parquet(name: str) -> bool:
    return name.lower().endswith(PARQUET_SUFFIXES)


def _is_wanted(name: str) -> bool:
    return name.lower().endswith(IMAGE_SUFFIXES + PARQUET_SUFFIXES) and not name.startswith(".")


def _files_in(path: Path) -> Iterator[str]:
    if not path.is_dir():
        yield from [str(path)] if _is_wanted(path.name) else []
        return
    for folder, folders, names in os.walk(path, onerror=_refuse, followlinks=True):
        real = Path(folder).resolve()
        loops_back = any(
            real == parent.resolve()
            for parent in Path(folder).parents
            if parent.is_relative_to(path)
        )
        if loops_back:
            folders.clear()
            continue
        folders[:] = [name for name in folders if not name.startswith((".", "__MACOSX"))]
        yield from (f"{folder}/{name}" for name in names if _is_wanted(name))


def _refuse(error: OSError) -> None:
    raise DistindexError(f"Cannot list {error.filename}: {error.strerror}.") from error
