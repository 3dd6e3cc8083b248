"""The units that hold a search's queries: sources, images in memory, and boxes cut from either."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain, groupby
from typing import Any

import numpy as np
from PIL import Image

from ..config import Config, ImageSettings
from ..errors import DistindexError, UnreadableImageError
from ..storage.files import Location
from .decode import to_8_bit, to_rgb
from .listing import list_source
from .precomputed import ArrayUnit, Precomputed, rows_per_unit
from .records import Box, Columns, Record, Unit, in_units
from .sources import open_listing

Query = Location | bytes | np.ndarray | Image.Image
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
            yield Record({"id": name}, partial(_give, image))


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


def query_units(queries: Sequence[Query], config: Config, box: Box | None = None) -> list[Unit]:
    """In the order given. What is in memory is named by its position, as `query/0`."""

    def kind_of(query: Query) -> str:
        if isinstance(query, np.ndarray) and query.ndim in ((1, 2) if config.of_vectors else (1,)):
            return f"vectors of {query.shape[-1]}"
        return "source" if isinstance(query, str | os.PathLike) else "image"

    units: list[Unit] = []
    position = 0
    for kind, group in groupby(queries, kind_of):
        same: Any = list(group)
        same = np.vstack(same) if kind.startswith("vectors") else same
        names = [f"query/{position + number}" for number in range(len(same))]
        position += len(same)
        if kind == "source":
            units += _source_units(same, config.images)
        elif kind == "image":
            held = (_in_memory(query, config.images) for query in same)
            units += map(MemoryUnit, in_units(zip(names, held, strict=True)))
        else:
            size = rows_per_unit(same.shape[1])
            units += [
                ArrayUnit(names[at : at + size], same[at : at + size])
                for at in range(0, len(same), size)
            ]
    return units if box is None else [cropped(unit, box) for unit in units]


def parse_box(text: str) -> Box:
    try:
        left, top, right, bottom = map(float, text.split(","))
    except ValueError:
        raise DistindexError(f"A box is four numbers, X1,Y1,X2,Y2, not {text!r}.") from None
    return _checked((left, top, right, bottom))


def _checked(box: Box) -> Box:
    if len(box) != 4 or not (
        np.less(np.abs(box), 2**31).all() and box[0] < box[2] and box[1] < box[3]
    ):
        raise DistindexError(
            f"A box is X1,Y1,X2,Y2 in pixels, with X1 < X2 and Y1 < Y2, not {box}."
        )
    return box


def cropped(unit: Unit, box: Box) -> CroppedUnit:
    if isinstance(unit, Precomputed):
        raise DistindexError("A box can be cut from an image, but not from a vector.")
    return CroppedUnit(unit, _checked(box))


def _source_units(specs: Sequence[Location], settings: ImageSettings) -> Iterator[Unit]:
    for _, group in groupby(
        map(list_source, specs), lambda one: (one.name, one.root, one.is_one_file)
    ):
        listings = list(group)
        files = chain.from_iterable(listing.files for listing in listings)
        yield from open_listing(replace(listings[0], files=files), Columns(settings.column)).units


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
