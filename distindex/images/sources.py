"""Turns the SOURCE arguments that users give into named sources and their units."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from ..errors import DistindexError
from .files import FileUnit
from .listing import Listing, SourceSpec, is_parquet, list_source
from .parquet import parquet_units
from .records import SourceUnit, unit_size


@dataclass(frozen=True)
class Source:
    name: str
    root: str
    units: list[SourceUnit]

    @property
    def images(self) -> int:
        return sum(map(len, self.units))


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
    tables = [file for file in listing.files if is_parquet(file)]
    images = [file for file in listing.files if not is_parquet(file)]
    size = unit_size(len(images))
    units: list[SourceUnit] = [
        FileUnit(name, root, images[start : start + size]) for start in range(0, len(images), size)
    ]
    rows = parquet_units(name, root, tables, image_column, id_column)
    if units and rows:
        _require_distinct_ids(units, rows, root)
    units += rows
    source = Source(name, root, units)
    if not source.images:
        place = listing.root.joinpath(*listing.files) if len(listing.files) == 1 else root
        raise DistindexError(
            f"{place} holds no images: neither image files, nor Parquet rows with a column of "
            "image bytes."
        )
    return source


def _require_distinct_ids(
    files: Sequence[SourceUnit], rows: Sequence[SourceUnit], root: str
) -> None:
    loose = {image_id for unit in files for image_id in unit.ids()}
    if clashes := [image_id for unit in rows for image_id in unit.ids() if image_id in loose]:
        raise DistindexError(
            f"{clashes[0]} is both a file and a Parquet row in {root}. Give only one kind, with a "
            "glob."
        )
