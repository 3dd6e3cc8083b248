"""Finds the files that a SOURCE argument names, as a stream."""

import glob
import heapq
import os
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from itertools import groupby
from pathlib import Path, PurePosixPath

from ..errors import DistindexError
from ..storage.files import Location, Stamp, absolute, files_at, is_hidden, is_remote
from ..storage.parts import require_whole, writer_of
from ..storage.store import Store
from .files import printable

PARQUET_SUFFIXES = (".parquet", ".parq", ".pq")
CONTAINER_SUFFIXES = (*PARQUET_SUFFIXES, ".tar", ".npy")
_INDEX_FILE = re.compile(r"(.*/)?(?:data/[0-9a-f]{64}|work/[0-9a-f]{32})\.\w+")
_REPORT_FILE = re.compile(r"(.*/)?queries\.parquet")
_PART_FILE = re.compile(r"(.+)/part-\d{5,}\.parquet")

Found = tuple[str, Stamp]  # a name below the root


@dataclass(frozen=True)
class Listing:
    name: str
    root: str
    files: Iterator[Found]  # in name order
    is_named: bool
    is_one_file: bool = False


def list_source(spec: Location) -> Listing:
    """The files of a path, a URI or a glob, or of any of them as NAME=SOURCE."""
    text = os.fspath(spec)
    name, equals, rest = text.partition("=")
    if not equals or "/" in name or _exists(text):
        name, rest = "", text
    place = absolute(rest) if rest else ""
    files, (parent, _, last) = files_at(place), place.rpartition("/")
    if files.is_file(place):
        own_name = _stem(last) if is_container(last) else parent.rpartition("/")[2]
        return Listing(
            printable(name or own_name),
            parent,
            iter([(last, files.stamp(place))]),
            bool(name),
            is_one_file=True,
        )
    if not (rest and _exists(place if is_remote(place) else rest)):
        raise DistindexError(
            f"{rest!r} does not exist. Give a folder, an image, a Parquet file or a glob."
        )
    root, pattern = _split_glob(rest, place)
    if Store(root).is_index:
        raise DistindexError(f"{rest} is an index. It cannot be a query, or be given another name.")
    require_whole(Store(root))
    found = _matching(root, pattern) if pattern else files.walk(root)
    own_name = _stem(root.rpartition("/")[2])
    return Listing(printable(name or own_name), root, _outside_outputs(root, found), bool(name))


def merged(streams: Iterable[Iterator[Found]]) -> Iterator[Found]:
    return (found for found, _ in groupby(heapq.merge(*streams)))


def is_parquet(name: str) -> bool:
    return name.lower().endswith(PARQUET_SUFFIXES)


def is_container(name: str) -> bool:
    return name.lower().endswith(CONTAINER_SUFFIXES)


def _stem(name: str) -> str:
    return PurePosixPath(name).stem if is_container(name) else name


def _is_literal(part: str) -> bool:
    return glob.escape(part) == part


def _is_folder(place: str) -> bool:
    return any(files_at(place).entries(place)) if is_remote(place) else os.path.isdir(place)  # noqa: PTH112


def _exists(place: str) -> bool:
    """On S3, a glob's matches show only in the listing."""
    if is_remote(place):
        return not _is_literal(place) or _is_folder(place)
    if "://" in place:  # NAME=s3://...
        return False
    path = str(Path(place).expanduser())
    return os.path.exists(path) or any(_local_matches(*_split_glob(place, absolute(path))))  # noqa: PTH110


def _split_glob(typed: str, place: str) -> tuple[str, list[str]]:
    """The fixed parent, and the parts of the pattern below it. A folder that exists is fixed."""
    if _is_folder(place):
        return place, []
    parts, fixed = typed.rstrip("/").split("/"), 0
    while fixed < len(parts) and (
        _is_literal(parts[fixed]) or _is_folder(absolute("/".join(parts[: fixed + 1])))
    ):
        fixed += 1
    return absolute("/".join(parts[:fixed]) + "/" if fixed else "."), parts[fixed:]


def _local_matches(root: str, pattern: Sequence[str]) -> Iterator[str]:
    return glob.iglob("/".join(pattern), root_dir=root, recursive=True)  # noqa: PTH207


def _matching(root: str, pattern: Sequence[str]) -> Iterator[Found]:
    files = files_at(root)
    if is_remote(root):
        return (found for found in files.walk(root) if _fits(found[0].split("/"), pattern))

    def below(match: str) -> Iterator[Found]:
        if not Path(root, match).is_dir():
            return iter([(match, files.stamp(f"{root}/{match}"))])
        prefix = match.rstrip("/") + "/"
        return ((prefix + name, stamp) for name, stamp in files.walk(f"{root}/{match}"))

    matches = _local_matches(root, pattern)
    return merged(below(one) for one in matches if not any(map(is_hidden, one.split("/"))))


def _fits(parts: Sequence[str], pattern: Sequence[str]) -> bool:
    """Whether the pattern matches a path or one of its folders."""
    if not (parts and pattern):
        return not pattern
    if pattern[0] == "**":
        return _fits(parts, pattern[1:]) or _fits(parts[1:], pattern)
    return fnmatchcase(parts[0], pattern[0]) and _fits(parts[1:], pattern[1:])


def _outside_outputs(root: str, files: Iterator[Found]) -> Iterator[Found]:
    """Without hidden files, and the tables of an index, a report or an export inside the source."""
    for name, stamp in files:
        index, report = _INDEX_FILE.fullmatch(name), _REPORT_FILE.fullmatch(name)
        part = _PART_FILE.fullmatch(name)
        if not (
            name.rpartition("/")[2].startswith(".")
            or (index and Store(f"{root}/{index[1] or ''}".rstrip("/")).is_index)
            or (report and Store(root).exists(f"{report[1] or ''}report.html"))
            or (part and writer_of(Store(f"{root}/{part[1]}")) == "export")
        ):
            yield name, stamp
