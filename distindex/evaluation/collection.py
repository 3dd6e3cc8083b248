"""The images of an index that ground truth can name: all but the distractors."""

from dataclasses import dataclass

import pyarrow as pa

from ..errors import DistindexError
from ..storage.manifest import Manifest
from ..storage.segments import live_rows, skipped_rows
from ..storage.store import Store


@dataclass(frozen=True)
class Collection:
    rows: pa.Table  # id, location, row, sha256, address
    skipped: list[str]


def addresses_by_id(rows: pa.Table) -> dict[str, int]:
    return dict(zip(rows["id"].to_pylist(), rows["address"].to_pylist(), strict=True))


def read_collection(store: Store, manifest: Manifest) -> Collection:
    names = {source.name for source in manifest.sources if not source.distractor}
    tables, segments = [], []
    for segment, first in zip(manifest.segments, manifest.first_rows(), strict=False):
        if segment.source in names:
            live = live_rows(store, segment)
            tables.append(
                segment.rows.table(store)
                .take(live)
                .append_column("address", pa.array(first + live))
            )
            segments.append(segment)
    if not tables:
        raise DistindexError("The index holds only distractors, so there is nothing to evaluate.")
    return Collection(pa.concat_tables(tables), skipped_rows(store, segments)["id"].to_pylist())
