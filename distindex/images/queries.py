"""The units that hold a search's queries: sources, images in memory, and boxes cut from either."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import groupby
from typing import Any

import numpy as np
from PIL import Image

from ..config import ImageSettings
from ..errors import DistindexError, UnreadableImageError
from .decode import to_8_bit, to_rgb
from .listing import Listing, SourceSpec, list_source
from .records import Box, Record, Unit, unit_size
from .sources import open_listing

Query = SourceSpec | bytes | np.ndarray | Image.Image
Held = bytes | np.ndarray | UnreadableImageError


@dataclass(frozen=True)
class MemoryUnit:
    images: Sequence[tuple[str, Held]]

    def __len__(self) -> int:
        return len(self.images)

    def select(self, positions: Sequence[int]) -> "MemoryUnit":
        return MemoryUnit([self.images[position] for position in positions])

    def read(self) -> Iterator[Record]:
        for name, image in self.images:
            yield Record(name, partial(_give, image))


def _give(held: Held) -> bytes | np.ndarray:
    if isinstance(held, UnreadableImageError):
        raise held
    return held


@dataclass(frozen=True)
class CroppedUnit:
    unit: Unit
    box: Box

    def __len__(self) -> int:
        return len(self.unit)

    def select(self, positions: Sequence[int]) -> "CroppedUnit":
        return replace(self, unit=self.unit.select(positions))

    def read(self) -> Iterator[Record]:
        return (replace(record, box=self.box) for record in self.unit.read())


def query_units(
    queries: Sequence[Query], settings: ImageSettings, box: Box | None = None
) -> list[Unit]:
    """In the order given. An image in memory is named by its position, as `query/0`."""
    units: list[Unit] = []
    for is_path, group in groupby(
        enumerate(queries), lambda pair: isinstance(pair[1], str | os.PathLike)
    ):
        numbered = list(group)
        if is_path:
            units += _source_units([query for _, query in numbered], settings)
            continue
        images = [
            (f"query/{position}", _in_memory(query, settings)) for position, query in numbered
        ]
        size = unit_size(len(images))
        units += [MemoryUnit(images[start : start + size]) for start in range(0, len(images), size)]
    if box is None:
        return units
    if len(box) != 4 or not (np.isfinite(box).all() and box[0] < box[2] and box[1] < box[3]):
        raise DistindexError(
            f"A box is X1,Y1,X2,Y2 in pixels, with X1 < X2 and Y1 < Y2, not {box}."
        )
    return [CroppedUnit(unit, box) for unit in units]


def _source_units(specs: Sequence[Any], settings: ImageSettings) -> Iterator[Unit]:
    for (name, root), listings in groupby(
        map(list_source, specs), lambda one: (one.name, one.root)
    ):
        files = [file for listing in listings for file in listing.files]
        yield from open_listing(Listing(name, root, files), settings.column, None).units


def _in_memory(query: object, settings: ImageSettings) -> Held:
    if isinstance(query, bytes):
        return query
    if isinstance(query, np.ndarray):
        if query.ndim == 3 and query.shape[2] == 1:
            query = query[..., 0]
        if query.ndim < 2 or query.shape[2:] not in ((), (3,), (4,)) or not query.size:
            raise DistindexError(
                "A query array must be [height, width] or [height, width, 3 or 4], not "
                f"{list(query.shape)}."
            )
        query = Image.fromarray(query if query.dtype == np.uint8 else to_8_bit(query))
    if not isinstance(query, Image.Image):
        raise DistindexError(
            f"A query must be a path, bytes, an array or a PIL image, not {type(query).__name__}."
        )
    try:
        return to_rgb(query, settings)
    except OSError as error:  # PIL reads a file only now
        return UnreadableImageError(f"damaged image: {error}")
