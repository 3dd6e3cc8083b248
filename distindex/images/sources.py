"""Turns the SOURCE arguments that users give into named sources and their units."""

import json
import logging
import os
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain, starmap
from pathlib import PurePosixPath
from typing import Any

from ..errors import DistindexError
from ..storage.files import Location
from .files import FileUnit, ImageFile, file_units, is_image
from .listing import PARQUET_SUFFIXES, Found, Listing, is_container, list_source, merged
from .parquet import ParquetUnit, TableUnit, partition_of, table_units
from .parquet_columns import Content, TableFile, choose_id_column, inspect
from .parquet_paths import named_files
from .precomputed import ListUnit, npy_units, rows_per_unit, usual_width
from .records import Columns, SourceUnit, unit_size
from .repeats import repeated
from .tars import by_sample_keys, tar_images

LOOKED_UP_TOGETHER = 4096
log = logging.getLogger(__name__)

Sources = Location | Sequence[Location]
Spread = Callable[[Callable[..., Any], Sequence[tuple[Any, ...]]], Iterable[Any]]  # as `starmap`


@dataclass(frozen=True)
class Source:
    name: str
    root: str
    units: list[SourceUnit]
    columns: frozenset[str] = frozenset()  # that could be kept
    width: int | None = None  # of its vectors, if it holds those and no images
    id_column: str | None = None  # as in `SourceEntry`
    is_named: bool = False  # by the user, as NAME=SOURCE
    carried: Sequence[str] = ()  # the kept columns that its rows have from another index

    @property
    def images(self) -> int:
        return sum(map(len, self.units))


def listed(given: Sources) -> list[Any]:
    """For arguments that take one name or location, or several."""
    return [given] if isinstance(given, str | os.PathLike) else list(given)


def open_sources(
    specs: Sequence[Location], columns: Columns = Columns(), spread: Spread = starmap
) -> list[Source]:
    """Arguments that share a name and a folder, as a shell's glob gives them, become one source."""
    places = defaultdict(list)
    for listing in map(list_source, specs):
        places[listing.name, listing.root].append(listing)
    return [
        open_listing(replace(same[0], files=merged(one.files for one in same)), columns, spread)
        for same in places.values()
    ]


def require_columns(
    sources: Sequence[Source], wanted: Sequence[str], others: Sequence[str] = ()
) -> None:
    """Each column to keep must be in some source, or among `others`."""
    known = {*others, *(name for source in sources for name in source.columns)}
    if missing := [name for name in wanted if name not in known]:
        raise DistindexError(
            f"No source has a column {missing[0]}. They have: {', '.join(sorted(known)) or 'none'}."
        )


def units_of(sources: Iterable[Source]) -> list[SourceUnit]:
    return [unit for source in sources for unit in source.units]


def open_listing(listing: Listing, columns: Columns, spread: Spread = starmap) -> Source:
    """Tables of paths, then vectors, count only where the images themselves are not."""
    name, root, rest = listing.name, listing.root, _OtherFiles()
    loose = file_units(name, root, rest.images_among(listing))
    tars = [(root, *found, columns.keep) for found in rest.by_suffix(".tar")]
    members = by_sample_keys(file_units(name, root, chain.from_iterable(spread(tar_images, tars))))

    def inspected(deep: bool) -> list[TableFile]:
        found = rest.by_suffix(*PARQUET_SUFFIXES)
        return [inspect(one, f"{root}/{one}", stamp, columns.image, deep) for one, stamp in found]

    tables = inspected(deep=False)
    if not (loose or members or any(table.content for table in tables)):
        tables = inspected(deep=True)
    content = min((table.content for table in tables if table.content), default=None)
    used = [table for table in tables if content and table.content == content]
    source = _from_tables(listing, used, columns, spread)
    if content and content != Content.BYTES and columns.image:
        loose, members = [], []  # the user chose the table's column over the files beside it
    source = replace(
        source,
        units=[*loose, *members, *source.units],
        columns=source.columns | _kept_names(members if columns.keep else []),
    )
    if not source.images:
        source = _from_arrays(listing, rest.by_suffix(".npy"))
    if not source.images:
        source = Source(name, root, [*file_units(name, root, rest.without_extension)])
    _require_images(source, tables, rest)
    if members or (loose and used):
        _require_distinct_ids(source)
    if unused := [table for table in tables if table.content != content and not members]:
        log.warning(
            "Passing over %d Parquet files that hold no images, such as %s.",
            len(unused),
            unused[0].path,
        )
    return replace(source, is_named=listing.is_named)


@dataclass
class _OtherFiles:
    """What a listing holds besides its images."""

    containers: list[Found] = field(default_factory=list)
    without_extension: list[ImageFile] = field(default_factory=list)  # count if nothing else does
    example: str = ""

    def images_among(self, listing: Listing) -> Iterator[ImageFile]:
        for name, stamp in listing.files:
            if is_container(name):
                self.containers.append((name, stamp))
            elif is_image(name) or (
                listing.is_one_file and not name.endswith((".gz", ".tgz", ".zip"))
            ):
                yield ImageFile(name, stamp)
            elif not (path := PurePosixPath(name)).suffix and not path.name.startswith("_"):
                self.without_extension.append(ImageFile(name, stamp))
            else:
                self.example = name

    def by_suffix(self, *suffixes: str) -> list[Found]:
        return [found for found in self.containers if found[0].lower().endswith(suffixes)]


def _from_tables(
    listing: Listing, files: Sequence[TableFile], columns: Columns, spread: Spread
) -> Source:
    name, root = listing.name, listing.root
    known = frozenset(column for file in files for column in (*file.leaves, *partition_of(file)))
    count = sum(file.starts[-1] for file in files)
    if not count:
        return Source(name, root, [])
    chosen = columns.id or columns.id_by_source.get(name)
    id_column = "" if chosen == "" else choose_id_column(name, files, chosen) or ""
    columns, source = (
        replace(columns, id=id_column),
        Source(name, root, [], known, id_column=id_column),
    )
    if files[0].content == Content.BYTES:
        return replace(
            source, units=[*table_units(ParquetUnit, name, files, columns, unit_size(count))]
        )
    runs = table_units(TableUnit, name, files, columns, LOOKED_UP_TOGETHER)
    if files[0].content == Content.PATHS:
        named = chain.from_iterable(spread(named_files, [(run, name) for run in runs]))
        return replace(source, units=[*file_units(name, root, named)])
    width = usual_width(runs[0])
    units = table_units(ListUnit, name, files, columns, rows_per_unit(width))
    return replace(source, units=[replace(unit, width=width) for unit in units], width=width)


def _from_arrays(listing: Listing, files: Sequence[Found]) -> Source:
    name, root = listing.name, listing.root
    found = {file: npy_units(f"{name}/{file}", f"{root}/{file}", stamp) for file, stamp in files}
    widths = {width: file for file, (_, width) in found.items()}
    if len(widths) > 1:
        sizes = ", ".join(f"{width} in {file}" for width, file in widths.items())
        raise DistindexError(f"The vectors in {root} differ in their dimensions: {sizes}.")
    return Source(
        name,
        root,
        [unit for units, _ in found.values() for unit in units],
        width=min(widths, default=None),
    )


def _kept_names(units: Sequence[FileUnit]) -> set[str]:
    return {
        name for unit in units for file in unit.files() for name in json.loads(file.kept or "{}")
    }


def _require_images(source: Source, tables: Sequence[TableFile], rest: _OtherFiles) -> None:
    if source.images:
        return
    if tables:
        raise DistindexError(
            f"{tables[0].path} holds no images: it has no rows, or none of its columns "
            f"({', '.join(tables[0].leaves)}) holds image bytes, paths, S3 URIs or vectors. Name "
            "the column with --set images.column=NAME. Web addresses must be downloaded first."
        )
    example = f", only files such as {rest.example}" if rest.example else ""
    raise DistindexError(
        f"{source.root} holds no images, Parquet files, uncompressed tars or .npy vectors{example}."
    )


def _require_distinct_ids(source: Source) -> None:
    if repeats := repeated(lambda: (unit.ids() for unit in source.units)):
        raise DistindexError(
            f"{repeats[0]} names two images in {source.root}, such as both a file and a Parquet "
            "row. Give only one kind, with a glob."
        )
