"""Streams chosen rows of a Parquet file, in memory that does not depend on its row groups."""

import threading
from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import accumulate

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from ..errors import DistindexError
from ..storage.files import Stamp, files_at, is_remote

IMAGE_BATCH = 32
SMALL_CELL_BATCH = 4096
BUFFER_BYTES, S3_BUFFER_BYTES = 1 << 20, 8 << 20
IDLE_CURSORS = 12


@contextmanager
def naming_damage(path: str) -> Iterator[None]:
    """Arrow reports bad bytes as ArrowInvalid, or as an OSError that has no error number."""
    try:
        yield
    except (pa.ArrowInvalid, OSError) as error:
        if getattr(error, "errno", None):
            raise
        raise DistindexError(
            f"{path} is not a readable Parquet file ({str(error).strip()}). Replace or remove it "
            "and run again: finished work is kept."
        ) from error


def open_parquet(path: str) -> pq.ParquetFile:
    remote = is_remote(path)
    return pq.ParquetFile(
        files_at(path).open(path) if remote else path,
        pre_buffer=False,
        buffer_size=S3_BUFFER_BYTES if remote else BUFFER_BYTES,
        page_checksum_verification=True,
    )


def group_starts(metadata: pq.FileMetaData) -> list[int]:
    """The first row of each row group, and then the number of rows."""
    sizes = (metadata.row_group(group).num_rows for group in range(metadata.num_row_groups))
    return list(accumulate(sizes, initial=0))


def leaf_values(batch: pa.RecordBatch, column: str) -> pa.Array:
    """A column by its dotted path, such as `image.bytes`. It is null where its parent is."""
    if column in batch.column_names:
        return batch[column]
    parent, _, child = column.rpartition(".")
    return pc.struct_field(batch[parent], child)


class _Cursor:
    """Arrow can enter a row group only at its start, so a cursor goes forward from where it is."""

    def __init__(self, path: str, stamp: Stamp, column: str, batch_rows: int) -> None:
        self.identity = path, stamp, column, batch_rows
        self.first = self.end = 0  # the rows that are in `values`
        self.values = pa.nulls(0)
        self._file, self._column, self._batch_rows = open_parquet(path), column, batch_rows
        self._starts = group_starts(self._file.metadata)
        self._group = -1
        self._batches: Iterator[pa.RecordBatch] = iter(())

    def seek(self, row: int) -> None:
        group = bisect_right(self._starts, row) - 1
        if group != self._group or row < self.first:
            self._batches = self._file.iter_batches(
                self._batch_rows, [group], [self._column], use_threads=False
            )
            self._group, self.end = group, self._starts[group]
            self.first = self.end
        while row >= self.end:
            if (batch := next(self._batches, None)) is None:
                raise pa.ArrowInvalid(f"row {row} is missing")
            self.first, self.end = self.end, self.end + len(batch)
            self.values = leaf_values(batch, self._column)


# A worker's next unit is usually further on in the same file. Resuming an idle cursor spares it
# parsing the footer again, and rereading a large row group from its start.
_idle: list[_Cursor] = []
_idle_lock = threading.Lock()


def read_rows(
    path: str, stamp: Stamp, column: str, rows: Sequence[int], batch_rows: int = SMALL_CELL_BATCH
) -> Iterator[pa.Array]:
    """The cells of the rising `rows`, a batch at a time."""
    if not len(rows):
        return
    identity = path, stamp, column, batch_rows
    with _idle_lock:
        same = [cursor for cursor in _idle if cursor.identity == identity]
        cursor = min(same, key=lambda idle: (idle.first > rows[0], -idle.first), default=None)
        if cursor:
            _idle.remove(cursor)
    with naming_damage(path):
        cursor, done = cursor or _Cursor(*identity), 0
        while done < len(rows):
            cursor.seek(rows[done])
            wanted = rows[done : (done := bisect_left(rows, cursor.end, done))]
            run = cursor.values.slice(wanted[0] - cursor.first, wanted[-1] - wanted[0] + 1)
            if len(run) > len(wanted) and run.type in (pa.binary_view(), pa.string_view()):
                run = run.cast(pa.binary() if run.type == pa.binary_view() else pa.string())
            yield run if len(run) == len(wanted) else run.take(np.subtract(wanted, wanted[0]))
    with _idle_lock:
        _idle.append(cursor)
        del _idle[:-IDLE_CURSORS]
