"""Turns the SOURCE arguments that users give into named sources and their units."""

import os
from collections import defaultdict
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import starmap
from typing import Any

from ..errors import DistindexError
from ..storage.files import Location
from .containers import Spread, from_arrays, from_tables, from_tars
from .contents import Contents, leading
from .files import file_units
from .listing import Listing, list_source, merged
from .parquet_columns import Content, TableFile
from .precomputed import npy_units
from .records import Columns, Source, SourceUnit
from .repeats import repeated

MOST_ROWS_PER_IMAGE = 2  # in a table that only describes the images beside it

Sources = Location | Sequence[Location]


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
    packed = from_tars(listing, contents.by_suffix(".tar"), loose, columns, spread)
    tables, arrays = contents.tables(columns.image), contents.by_suffix(".npy")
    used = leading(tables, beside_images=bool(loose or packed.units))
    source = from_tables(listing, used, columns, spread)
    if not used or used[0].content == Content.BYTES:  # else the user chose a column over the files
        source = replace(
            source if source.units else packed,
            units=[*loose, *packed.units, *source.units],
            columns=source.columns | packed.columns,
        )
    used_names = {table.name for table in used}
    unused = [table for table in tables if table.name not in used_names]
    if source.images:
        _require_no_rivals(
            source, contents, unused, of_paths=bool(used) and used[0].content == Content.PATHS
        )
    elif arrays:
        source, arrays = from_arrays(listing, arrays), []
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
