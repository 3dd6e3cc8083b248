"""Sorts the files of a listing by kind, and decides which kinds make up the source."""

import logging
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import PurePosixPath

from ..errors import DistindexError
from .files import ImageFile, is_image
from .listing import PARQUET_SUFFIXES, Found, Listing, is_container
from .parquet_columns import Content, TableFile, inspect

ARCHIVE_SUFFIXES = (".gz", ".tgz", ".zip")
log = logging.getLogger(__name__)


@dataclass
class Contents:
    """What a listing holds besides its images. It fills while `images` is read."""

    listing: Listing
    containers: list[Found] = field(default_factory=list)
    without_extension: list[ImageFile] = field(default_factory=list)  # count if nothing else does
    others: Counter[str] = field(default_factory=Counter)  # by extension

    def images(self) -> Iterator[ImageFile]:
        for name, stamp in self.listing.files:
            if is_container(name):
                self.containers.append((name, stamp))
            elif is_image(name) or (
                self.listing.is_one_file and not name.endswith(ARCHIVE_SUFFIXES)
            ):
                yield ImageFile(name, stamp)
            elif (path := PurePosixPath(name)).suffix:
                self.others[path.suffix.lower()] += 1
            elif not path.name.startswith("_"):
                self.without_extension.append(ImageFile(name, stamp))

    def by_suffix(self, *suffixes: str) -> list[Found]:
        return [found for found in self.containers if found[0].lower().endswith(suffixes)]

    def tables(self, chosen: str | None) -> list[TableFile]:
        """A file whose own cells are null takes the column that its fellows have."""
        root = self.listing.root
        tables = [
            inspect(name, f"{root}/{name}", stamp, chosen)
            for name, stamp in self.by_suffix(*PARQUET_SUFFIXES)
        ]
        known = {(one.content, one.column) for one in tables if one.content and not one.rivals}

        def settled(table: TableFile) -> TableFile:
            for content, column in () if table.content else known:
                if column in table.leaves:
                    return replace(table, content=content, column=column)
            return table

        return list(map(settled, tables))

    def note_unused(self, containers: Sequence[str]) -> None:
        counts = self.others + Counter(PurePosixPath(name).suffix.lower() for name in containers)
        counts += Counter({"with no extension": len(self.without_extension)})
        if counts:
            kinds = ", ".join(f"{count:,} {kind}" for kind, count in counts.most_common(5))
            log.warning("Files in %s that are not indexed: %s.", self.listing.root, kinds)


def leading(tables: Sequence[TableFile], beside_images: bool) -> list[TableFile]:
    """The tables that count: those of image bytes, else of paths, else of vectors."""
    kinds = [
        one.content
        for one in tables
        if one.content and (one.content == Content.BYTES or one.is_chosen or not beside_images)
    ]
    first = min(kinds, default=None)
    used = [table for table in tables if first and table.content == first]
    for table in used:
        if table.rivals:
            raise DistindexError(
                f"{table.path} has several columns that could hold the images: "
                f"{', '.join([table.column, *table.rivals])}. Choose one with --set "
                "images.column=NAME."
            )
    return used
