"""Writes and reads the files of a segment."""

from collections.abc import Container, Iterable, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..keys import key_of
from .blobs import write_array, write_table
from .manifest import Manifest, Segment, Slice
from .store import Store
from .vectors import ROW_SCHEMA, Vectors, as_rows

RECORD_COLUMNS = [name for name in ROW_SCHEMA.names if name != "reason"]
SKIPPED_COLUMNS = ["id", "location", "row", "reason", "stamp"]


def write_segment(store: Store, key: str, source: str, vectors: Vectors) -> Segment:
    readable = vectors.readable
    rows = vectors.rows.filter(readable).select(RECORD_COLUMNS)
    segment = Segment(
        key=key,
        source=source,
        length=len(rows),
        dims={name: values.shape[1] for name, values in vectors.channels.items()},
        rows=write_table(store, rows),
        channels={name: write_array(store, values) for name, values in vectors.channels.items()},
        id_range=tuple(pc.min_max(rows["id"]).as_py().values()) if len(rows) else None,
    )
    return with_skipped(store, segment, vectors.rows.filter(~readable)).model_copy(
        update={"key": key}
    )


def with_skipped(store: Store, segment: Segment, rows: pa.Table) -> Segment:
    file = write_table(store, rows.select(SKIPPED_COLUMNS)) if len(rows) else None
    changes = {"key": key_of(segment.key, file), "skipped": file, "skipped_count": len(rows)}
    return segment.model_copy(update=changes)


def without_rows(store: Store, segment: Segment, rows: Sequence[int] | np.ndarray) -> Segment:
    """Its key changes, so that no build takes it for the whole segment."""
    if not len(rows):
        return segment
    removed = np.union1d(segment.removed.array(store) if segment.removed else rows, rows)
    file = write_array(store, removed.astype(np.int64))
    changes = {"key": key_of(segment.key, file), "removed": file, "removed_count": len(removed)}
    return segment.model_copy(update=changes)


def live_rows(store: Store, segment: Segment, within: Slice | None = None) -> np.ndarray:
    """The rising numbers of the rows that have no tombstone."""
    rows = np.arange(within.start, within.stop) if within else np.arange(segment.length)
    return rows[~np.isin(rows, segment.removed.array(store))] if segment.removed else rows


def read_records(
    store: Store, segment: Segment, columns: Sequence[str] = RECORD_COLUMNS
) -> pa.Table:
    """All rows, those with tombstones too."""
    return as_rows(segment.rows.table(store, list({"id", *columns})), columns)


def live_records(
    store: Store, manifest: Manifest, numbers: Iterable[int], columns: Sequence[str]
) -> pa.Table:
    """The rows of these segments that have no tombstone, each with its `address`."""
    firsts = manifest.first_rows()
    tables = [
        ROW_SCHEMA.empty_table().select(columns).append_column("address", pa.array([], pa.int64()))
    ]
    for number in numbers:
        live = live_rows(store, manifest.segments[number])
        records = read_records(store, manifest.segments[number], columns).take(live)
        tables.append(records.append_column("address", pa.array(firsts[number] + live)))
    return pa.concat_tables(tables)


def sample_addresses(
    store: Store, manifest: Manifest, sources: Container[str], count: int, seed: int
) -> np.ndarray:
    """Up to `count` rows in random order: of these sources, or if they have none, of all."""
    filled = [
        (first, one)
        for first, one in zip(manifest.first_rows(), manifest.segments, strict=False)
        if one.images
    ]
    segments = [pair for pair in filled if pair[1].source in sources] or filled
    ends = np.cumsum([segment.images for _, segment in segments])
    picks = np.random.default_rng(seed).choice(ends[-1], min(count, ends[-1]), replace=False)
    owners = np.searchsorted(ends, picks, "right")
    for owner in np.unique(owners):
        (first, segment), own = segments[owner], owners == owner
        picks[own] = first + live_rows(store, segment)[picks[own] - ends[owner]]
    return picks


def read_vectors(store: Store, segment: Segment, rows: np.ndarray) -> Vectors:
    channels = {name: blob.array(store)[rows] for name, blob in segment.channels.items()}
    return Vectors(as_rows(read_records(store, segment).take(rows)), channels)


def skipped_rows(store: Store, segments: Iterable[Segment]) -> pa.Table:
    tables = [segment.skipped.table(store) for segment in segments if segment.skipped]
    return pa.concat_tables(
        [as_rows(one, SKIPPED_COLUMNS) for one in (ROW_SCHEMA.empty_table(), *tables)]
    )
