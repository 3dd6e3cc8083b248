"""Packs images into Parquet as they are, without decoding them."""

from collections.abc import Iterator, Sequence

import pyarrow as pa

from ..errors import UnreadableImageError
from ..storage.kept import kept_columns
from ..storage.parts import write_part
from .records import Record, Unit, read_ahead

GROUP_IMAGES = 128
GROUP_BYTES = 64 << 20


def pack_images(location: str, units: Sequence[Unit], prefix: str, kept: pa.Schema) -> int:
    """Ids lose `prefix`. What cannot be read gets a null cell; their number is returned."""
    unreadable = 0

    def groups() -> Iterator[pa.Table]:
        nonlocal unreadable
        rows, images, size = [], [], 0
        left = sum(map(len, units))
        for record in read_ahead(record for unit in units for record in unit.read()):
            rows.append(record.row)
            images.append(data := encoded_bytes(record))
            size, left, unreadable = size + len(data or b""), left - 1, unreadable + (data is None)
            if len(rows) == GROUP_IMAGES or size >= GROUP_BYTES or not left:
                ids = pa.array([row["id"].removeprefix(prefix) for row in rows])
                others = kept_columns(pa.array([row["kept"] for row in rows], pa.string()), kept)
                yield pa.table({"id": ids, "image": pa.array(images, pa.binary()), **others})
                rows, images, size = [], [], 0

    write_part(location, groups())
    return unreadable


def encoded_bytes(record: Record) -> bytes | None:
    try:
        return bytes(record.load())
    except UnreadableImageError:
        return None
