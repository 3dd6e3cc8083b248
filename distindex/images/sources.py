"""Turns the SOURCE arguments that users give into named sources and their units."""

import json
import os
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import chain, starmap
from typing import Any

from ..errors import DistindexError
from ..storage.files import Location
from .contents import Contents, leading
from .files import FileUnit, ImageFile, file_units
from .listing import Found, Listing, list_source, merged
from .parquet import ParquetUnit, TableUnit, partition_of, table_units
from .parquet_columns import Content, TableFile, choose_id_column
from .parquet_paths import named_files
from .precomputed import ListUnit, npy_units, rows_per_unit, usual_width
from .records import Columns, SourceUnit, unit_size
from .repeats import repeated
from .tars import by_sample_keys, keys_repeat, tar_images

LOOKED_UP_TOGETHER = 4096
MOST_ROWS_PER_IMAGE = 2  # in a table that only describes the images beside it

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
    """Paths and vectors count only where the images themselves are not."""
    name, root, contents = listing.name, listing.root, Contents(listing)
    loose = file_units(name, root, contents.images())
    packed = _from_tars(listing, contents.by_suffix(".tar"), loose, columns, spread)
    tables, arrays = contents.tables(columns.image), contents.by_suffix(".npy")
    used = leading(tables, beside_images=bool(loose or packed.units))
    source = _from_tables(listing, used, columns, spread)
    if not used or used[0].content == Content.BYTES:  # else the user chose a column over the files
        source = replace(
            source if source.units else packed,
            units=[*loose, *packed.units, *source.units],
            columns=source.columns | packed.columns,
        )
    unused = [table for table in tables if table not in used]
    if source.images:
        _require_no_rivals(
            source, contents, unused, of_paths=bool(used) and used[0].content == Content.PATHS
        )
    elif arrays:
        source, arrays = _from_arrays(listing, arrays), []
    elif contents.without_extension:
        source, contents.without_extension = (
            Source(name, root, [*file_units(name, root, contents.without_extension)]),
            [],
        )
    _require_images(source, tables, contents)
    if packed.units or (loose and used):
        _require_distinct_ids(source)
    contents.note_unused([*(table.name for table in unused), *(name for name, _ in arrays)])
    return replace(source, is_named=listing.is_named)


def _require_no_rivals(
    source: Source, contents: Contents, tables: Sequence[TableFile], of_paths: bool
) -> None:
    """Vectors beside a table of paths are as likely to be meant as the paths are."""
    rows = {table.name: table.starts[-1] for table in tables if table.content}
    for name, stamp in contents.by_suffix(".npy"):
        with suppress(DistindexError):  # an array that holds no vectors is no rival
            rows[name] = sum(map(len, npy_units("", f"{source.root}/{name}", stamp)[0]))
    if sum(rows.values()) > (0 if of_paths else MOST_ROWS_PER_IMAGE * source.images):
        raise DistindexError(
            f"{source.root} holds {source.images:,} images or paths, and also "
            f"{sum(rows.values()):,} "
            f"rows of vectors or paths in files such as {min(rows)}. Give only one kind, with a "
            "glob."
        )


def _from_tars(
    listing: Listing,
    tars: Sequence[Found],
    loose: Sequence[FileUnit],
    columns: Columns,
    spread: Spread,
) -> Source:
    """Beside loose images, a tar may be their backup, or no business of ours."""
    name, root = listing.name, listing.root
    calls = [(root, *found, columns.keep, bool(loose)) for found in tars]
    unpacked = {_likeness(file) for unit in (loose if tars else ()) for file in unit.files()}
    members = chain.from_iterable(spread(tar_images, calls))
    units = file_units(name, root, (file for file in members if _likeness(file) not in unpacked))
    if not units:
        return Source(name, root, [])
    known = columns.id_by_source.get(name)
    by_keys = known != "" and (bool(known) or not keys_repeat(units))
    units = by_sample_keys(units) if by_keys else units
    kept = {
        column
        for unit in (units if columns.keep else ())
        for file in unit.files()
        for column in json.loads(file.kept or "{}")
    }
    return Source(name, root, [*units], frozenset(kept), id_column="key" if by_keys else "")


def _likeness(file: ImageFile) -> int:
    return hash((file.name.rpartition("/")[2], *file.stamp[:1]))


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
    width = next(filter(None, map(usual_width, runs)), 1)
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


def _require_images(source: Source, tables: Sequence[TableFile], contents: Contents) -> None:
    if source.images:
        return
    if tables:
        raise DistindexError(
            f"{tables[0].path} holds no images: it has no rows, or none of its columns "
            f"({', '.join(tables[0].leaves)}) holds image bytes, paths, S3 URIs or vectors. Name "
            "the column with --set images.column=NAME. Web addresses must be downloaded first."
        )
    example = f", only files that end in {', '.join(contents.others)}" if contents.others else ""
    raise DistindexError(
        f"{source.root} holds no images, Parquet files, uncompressed tars or .npy vectors{example}."
    )


def _require_distinct_ids(source: Source) -> None:
    if repeats := repeated(lambda: (unit.ids() for unit in source.units)):
        raise DistindexError(
            f"{repeats[0]} names two images in {source.root}, such as both a file and a Parquet "
            "row, or samples of two tars. Give them as sources of their own."
        )
