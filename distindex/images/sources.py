"""Turns the SOURCE arguments that users give into named sources and their units."""

import glob
import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import takewhile
from pathlib import Path

from ..errors import DistindexError
from .files import IMAGE_SUFFIXES, FileUnit, printable
from .parquet import parquet_units
from .records import SourceUnit, unit_size

PARQUET_SUFFIXES = (".parquet", ".parq", ".pq")
# Marks the folder of an index, whose own Parquet files are no part of a source around it.
INDEX_MARKER = "distindex.txt"

SourceSpec = str | os.PathLike[str]


@dataclass(frozen=True)
class Source:
    name: str
    root: str
    units: list[SourceUnit]

    @property
    def images(self) -> int:
        return sum(map(len, self.units))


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
        own_name = path.stem if _is_parquet(path.name) else path.parent.name
        return Listing(printable(name or own_name), path.parent, [path.name])
    root = path if path.exists() else _absolute(Path(*takewhile(_is_literal, Path(rest).parts)))
    prefix = len(str(root).rstrip("/")) + 1
    if (root / INDEX_MARKER).exists():
        raise DistindexError(f"{rest} is an index. It cannot be a query, or be given another name.")
    files = {file[prefix:] for match in matches for file in _files_in(_absolute(match))}
    indexes = tuple(
        f"{folder}/"
        for folder in {
            folder for file in files if _is_parquet(file) for folder in Path(file).parents
        }
        if (root / folder / INDEX_MARKER).exists()
    )
    files = {file for file in files if not file.startswith(indexes)}
    return Listing(printable(name or root.name), root, sorted(files))


def open_sources(
    specs: Sequence[SourceSpec], image_column: str | None = None, id_column: str | None = None
) -> list[Source]:
    """Arguments that share a name and a folder, as a shell's glob gives them, become one source."""
    places: dict[tuple[str, Path], set[str]] = {}
    for listing in map(list_source, specs):
        places.setdefault((listing.name, listing.root), set()).update(listing.files)
    return [
        open_listing(Listing(name, root, sorted(files)), image_column, id_column)
        for (name, root), files in places.items()
    ]


def open_listing(listing: Listing, image_column: str | None, id_column: str | None) -> Source:
    name, root = listing.name, str(listing.root)
    tables = [file for file in listing.files if _is_parquet(file)]
    images = [file for file in listing.files if not _is_parquet(file)]
    size = unit_size(len(images))
    units: list[SourceUnit] = [
        FileUnit(name, root, images[start : start + size]) for start in range(0, len(images), size)
    ]
    rows = parquet_units(name, root, tables, image_column, id_column)
    if loose := {image_id for unit in units for image_id in unit.ids()} if rows else None:
        for clash in (image_id for unit in rows for image_id in unit.ids() if image_id in loose):
            raise DistindexError(
                f"{clash} is both a file and a Parquet row in {root}. Give only one kind, with a "
                "glob."
            )
    units += rows
    source = Source(name, root, units)
    if not source.images:
        place = listing.root.joinpath(*listing.files) if len(listing.files) == 1 else root
        raise DistindexError(
            f"{place} holds no images: neither image files, nor Parquet rows with a column of "
            "image bytes."
        )
    return source


def _absolute(path: str | Path) -> Path:
    """Without following links, so that a source keeps the name that the user typed."""
    return Path(os.path.normpath(Path(path).expanduser().absolute()))


def _is_literal(part: str) -> bool:
    return glob.escape(part) == part


def _matches(text: str) -> list[str]:
    if text and _absolute(text).exists():
        return [text]
    return glob.glob(str(Path(text).expanduser()), recursive=True) if text else []  # noqa: PTH207


def _is_parquet(name: str) -> bool:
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
