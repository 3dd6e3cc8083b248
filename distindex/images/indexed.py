"""Rows of another index, whose vectors are reused."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa

from ..keys import key_of
from ..storage.manifest import Segment
from ..storage.segments import read_records, read_vectors
from ..storage.store import Store
from ..storage.vectors import Vectors, as_rows
from .precomputed import Precomputed


@dataclass(frozen=True)
class IndexedUnit(Precomputed):
    store: Store
    segment: Segment
    numbers: np.ndarray
    is_reduced = True

    def __len__(self) -> int:
        return len(self.numbers)

    @property
    def key(self) -> str:
        return key_of(self.segment.key, self.numbers.tolist())

    def select(self, positions: Sequence[int]) -> "IndexedUnit":
        return replace(self, numbers=self.numbers[list(positions)])

    def ids(self) -> list[str]:
        return self.rows()["id"].to_pylist()

    def rows(self) -> pa.Table:
        return as_rows(read_records(self.store, self.segment).take(self.numbers))

    def vectors(self, widths: dict[str, int] | None = None) -> Vectors:
        return read_vectors(self.store, self.segment, self.numbers)
