"""Streams chosen rows of a Parquet file, in memory that does not depend on its row groups."""

import threading
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from itertools import accumulate
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from .parquet_columns import leaf_values

BATCH_ROWS = 32
BUFFER_BYTES = 1 << 20
IDLE_CURSORS = 8


def group_starts(metadata: pq.FileMetaData) -> list[int]:
    """The first row of each row group, and then the number of rows."""
    sizes = (metadata.row_group(group).num_rows for group in range(metadata.num_row_groups))
    return list(accumulate(sizes, initial=0))


class _Cursor:
    """Arrow can enter a row group only at its start, so a cursor goes forward from where it is."""

    def __init__(self, path: str, column: str, version: Any) -> None:
        self.identity = path, column, version
        self.first = self._end = 0  # the rows that are in `_values`
        self._file = pq.ParquetFile(path, pre_buffer=False, buffer_size=BUFFER_BYTES)
        self._column = column
        self._starts = group_starts(self._file.metadata)
        self._group = -1
        self._batches: Iterator[pa.RecordBatch] = iter(())
        self._values = pa.nulls(0)

    def cell(self, row: int) -> pa.Scalar:
        group = bisect_right(self._starts, row) - 1
        if group != self._group or row < self.first:
            self._batches = self._file.iter_batches(
                BATCH_ROWS, [group], [self._column], use_threads=False
            )
            self._group, self._end = group, self._starts[group]
            self.first = self._end
        while row >= self._end:
            batch = next(self._batches)
            self.first, self._end = self._end, self._end + len(batch)
            self._values = leaf_values(batch, self._column)
        return self._values[row - self.first]


# A worker's next unit is usually further on in the same file. Resuming an idle cursor spares it
# parsing the footer again, and rereading a large row group from its start.
_idle: list[_Cursor] = []
_idle_lock = threading.Lock()


def read_rows(path: str, column: str, rows: Sequence[int], version: Any) -> Iterator[pa.Scalar]:
    """The cell of each of the rising `rows`. `version` must change when the file does."""
    if not rows:
        return
    with _idle_lock:
        same_file = [cursor for cursor in _idle if cursor.identity == (path, column, version)]
        cursor = min(same_file, key=lambda idle: (idle.first > rows[0], -idle.first), default=None)
        if cursor:
            _idle.remove(cursor)
    cursor = cursor or _Cursor(path, column, version)
    for row in rows:
        yield cursor.cell(row)
    with _idle_lock:
        _idle.append(cursor)
        del _idle[:-IDLE_CURSORS]
