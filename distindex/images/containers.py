"""The sources that tars, tables and arrays hold."""

import json
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from itertools import chain
from typing import Any

from ..errors import DistindexError
from .files import FileUnit, ImageFile, file_units
from .listing import Found, Listing
from .parquet import ParquetUnit, TableUnit, partition_of, table_units
from .parquet_columns import Content, TableFile, choose_id_column
from .parquet_paths import named_files
from .precomputed import ListUnit, npy_units, rows_per_unit, usual_width
from .records import Columns, Source, unit_size
from .tars import by_sample_keys, keys_repeat, tar_images

LOOKED_UP_TOGETHER = 4096

Spread = Callable[[Callable[..., Any], Sequence[tuple[Any, ...]]], Iterable[Any]]  # as `starmap`


def from_tars(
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


def from_tables(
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


def from_arrays(listing: Listing, files: Sequence[Found]) -> Source:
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
