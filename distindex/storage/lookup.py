"""Finds what an index knows of given ids, reading only the segments that could hold them."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator, Sequence

import pyarrow as pa
import pyarrow.compute as pc

from .blobs import Blob, write_table
from .manifest import Manifest, Segment
from .segments import SKIPPED_COLUMNS, live_records, skipped_rows, with_skipped
from .store import Store
from .vectors import ROW_SCHEMA

REMOVAL_COLUMNS = ["id", "stamp", "sha256"]
MOST_REMOVAL_FILES = 16


class Lookup:
    def __init__(self, store: Store, manifest: Manifest, ids: Iterable[str]) -> None:
        self._store, self._manifest, self._sorted = store, manifest, sorted(set(ids))
        self._ids = pa.array(self._sorted, pa.string())

    def live(self, columns: Sequence[str]) -> pa.Table:
        """Also with their `address`."""
        tables = [live_records(self._store, self._manifest, [], columns)]
        for number, segment in enumerate(self._manifest.segments):
            if (
                len(ids := self._between(segment.id_range or _range_of_source(segment)))
                and segment.images
            ):
                tables.append(
                    _among(live_records(self._store, self._manifest, [number], columns), ids)
                )
        return pa.concat_tables(tables)

    def skipped(self) -> pa.Table:
        segments = [
            one for one in self._manifest.segments if len(self._between(_range_of_source(one)))
        ]
        return _among(skipped_rows(self._store, segments), self._ids)

    def removed(self) -> pa.Table:
        return _among(_removals(self._store, self._manifest.removals), self._ids)

    def no_longer_skipped(self, segments: Iterable[Segment]) -> Iterator[Segment]:
        """The segments, with these ids taken out of their lists of skipped rows."""
        for segment in segments:
            ids = self._between(_range_of_source(segment))
            rows = skipped_rows(self._store, [segment] if len(ids) else [])
            staying = rows.filter(pc.invert(pc.is_in(rows["id"], ids))).select(SKIPPED_COLUMNS)
            yield (
                with_skipped(self._store, segment, staying) if len(staying) < len(rows) else segment
            )

    def _between(self, bounds: tuple[str, str]) -> pa.Array:
        return self._ids[
            bisect_left(self._sorted, bounds[0]) : bisect_right(self._sorted, bounds[1])
        ]


def with_removals(store: Store, earlier: Sequence[Blob], rows: pa.Table) -> list[Blob]:
    kept = earlier if len(earlier) < MOST_REMOVAL_FILES else []
    merged = [_removals(store, earlier[len(kept) :]), rows.select(REMOVAL_COLUMNS)]
    return [*kept, write_table(store, pa.concat_tables(merged))]


def _removals(store: Store, files: Iterable[Blob]) -> pa.Table:
    return pa.concat_tables(
        [ROW_SCHEMA.empty_table().select(REMOVAL_COLUMNS), *(file.table(store) for file in files)]
    )


def _range_of_source(segment: Segment) -> tuple[str, str]:
    return f"{segment.source}/", f"{segment.source}0"  # the character after a slash


def _among(rows: pa.Table, ids: pa.Array) -> pa.Table:
    return rows.filter(pc.is_in(rows["id"], ids))
