"""Writes and reads the files of a segment."""

from collections.abc import Iterable

import numpy as np
import pyarrow as pa

from .blobs import write_array, write_table
from .manifest import Segment
from .store import Store
from .vectors import ROW_SCHEMA, Vectors

SKIPPED_COLUMNS = ["id", "location", "row", "reason"]


def write_segment(store: Store, key: str, source: str, vectors: Vectors) -> Segment:
    readable = vectors.readable
    rows = vectors.rows.filter(readable).drop_columns("reason")
    skipped = vectors.rows.filter(~readable).select(SKIPPED_COLUMNS)
    return Segment(
        key=key,
        source=source,
        length=len(rows),
        dims={name: values.shape[1] for name, values in vectors.channels.items()},
        rows=write_table(store, rows),
        channels={name: write_array(store, values) for name, values in vectors.channels.items()},
        skipped_count=len(skipped),
        skipped=write_table(store, skipped) if len(skipped) else None,
    )


def live_rows(store: Store, segment: Segment) -> np.ndarray:
    """The rising numbers of the rows that have no tombstone."""
    rows = np.arange(segment.length)
    return np.delete(rows, segment.removed.array(store)) if segment.removed else rows


def skipped_rows(store: Store, segments: Iterable[Segment]) -> pa.Table:
    tables = [segment.skipped.table(store) for segment in segments if segment.skipped]
    return pa.concat_tables([ROW_SCHEMA.empty_table().select(SKIPPED_COLUMNS), *tables])
