"""Hashes a unit's images without decoding them."""

import hashlib

import pyarrow as pa

from ..errors import UnreadableImageError
from ..storage.vectors import ROW_SCHEMA
from .precomputed import Precomputed
from .records import Record, Row, Unit, read_ahead


def identify(unit: Unit) -> pa.Table:
    """Its rows, each with a sha256, or a reason why it cannot be read."""
    if isinstance(unit, Precomputed):
        return unit.vectors().rows
    return pa.Table.from_pylist(list(map(_hashed, read_ahead(unit.read()))), ROW_SCHEMA)


def _hashed(record: Record) -> Row:
    try:
        return record.row | {"sha256": hashlib.sha256(bytes(record.load())).digest()}
    except UnreadableImageError as error:
        return record.row | {"reason": str(error)}
