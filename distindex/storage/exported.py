"""An index's ids and vectors as Parquet that other programs read."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np
import pyarrow as pa

from .kept import kept_columns
from .manifest import Segment
from .parts import write_part
from .segments import live_rows, read_vectors
from .store import Store

FIRST_COLUMNS = "id,vector,distractor,location,row"


def export_segments(
    location: str,
    store: Store,
    segments: Sequence[Segment],
    weights: Mapping[str, float],
    distractors: set[str],
    kept: pa.Schema,
) -> None:
    """Each channel is scaled by the root of its weight, so that a dot product is the score."""

    def groups() -> Iterator[pa.Table]:
        for segment in segments:
            vectors = read_vectors(store, segment, live_rows(store, segment))
            rows = vectors.rows
            values = np.hstack(
                [vectors.channels[name] * np.float32(weights[name] ** 0.5) for name in weights]
            )
            columns = [
                rows["id"],
                pa.FixedSizeListArray.from_arrays(values.ravel(), values.shape[1]),
                pa.repeat(segment.source in distractors, len(rows)),
                rows["location"],
                rows["row"],
            ]
            yield pa.table(
                dict(zip(FIRST_COLUMNS.split(","), columns, strict=True))
                | kept_columns(rows["kept"], kept)
            )

    write_part(location, groups())
