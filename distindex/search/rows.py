"""The rows of one shard: memory-mapped channels and records, found by address."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from ..storage.manifest import Manifest
from ..storage.segments import live_rows
from ..storage.store import Store
from ..storage.vectors import Channels

BLOCK_VALUES = 1 << 22
MOST_BLOCK_ROWS = 4096
# With 64-bit offsets, since a shard's ids can pass 2 GiB.
_RECORDS = pa.schema(
    {
        "id": pa.large_string(),
        "location": pa.large_string(),
        "row": pa.int64(),
        "sha256": pa.large_binary(),
    }
)


@dataclass(frozen=True)
class _Part:
    first_address: int
    channels: Channels
    live: np.ndarray


class ShardRows:
    def __init__(self, store: Store, manifest: Manifest, shard: int) -> None:
        self.dims = manifest.dims
        first_rows = manifest.first_rows()
        self._parts, records = [], [_RECORDS.empty_table()]
        for piece in sorted(manifest.shards[shard], key=lambda piece: (piece.segment, piece.start)):
            segment = manifest.segments[piece.segment]
            live = live_rows(store, segment)
            live = live[(piece.start <= live) & (live < piece.stop)]
            channels = {
                name: np.asarray(blob.array(store)) for name, blob in segment.channels.items()
            }
            self._parts.append(_Part(first_rows[piece.segment], channels, live))
            records.append(
                segment.rows.table(store).select(_RECORDS.names).take(live).cast(_RECORDS)
            )
        self.records = pa.concat_tables(records).combine_chunks()
        self.addresses = np.concatenate(
            [np.empty(0, np.int64), *(part.first_address + part.live for part in self._parts)]
        )
        self._starts = np.cumsum([0, *(len(part.live) for part in self._parts)])

    def __len__(self) -> int:
        return len(self.addresses)

    def find(self, addresses: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Which of `addresses` are here, and at which positions."""
        positions = np.searchsorted(self.addresses, addresses)
        here = positions < len(self)
        here[here] = self.addresses[positions[here]] == addresses[here]
        return here, positions

    def channels(self, positions: np.ndarray, names: Collection[str]) -> Channels:
        values = {name: np.empty((len(positions), self.dims[name]), np.float16) for name in names}
        owners = np.searchsorted(self._starts, positions, "right") - 1
        for number in np.unique(owners):
            part, chosen = self._parts[number], owners == number
            rows = part.live[positions[chosen] - self._starts[number]]
            for name in names:
                values[name][chosen] = part.channels[name][rows]
        return values

    def blocks(
        self, names: Collection[str], positions: np.ndarray | None = None
    ) -> Iterator[tuple[np.ndarray, Channels]]:
        """`positions`, or all, with their channels, a bounded number at a time."""
        positions = np.arange(len(self)) if positions is None else positions
        size = min(max(BLOCK_VALUES // sum(self.dims[name] for name in names), 1), MOST_BLOCK_ROWS)
        for start in range(0, len(positions), size):
            block = positions[start : start + size]
            yield block, self.channels(block, names)
