"""The rows of one shard: memory-mapped channels and ids, found by their address in the index."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from ..storage.manifest import Manifest
from ..storage.segments import live_rows
from ..storage.store import Store
from ..storage.vectors import Channels
from .scoring import take

BLOCK_VALUES = 1 << 22


@dataclass(frozen=True)
class _Part:
    first_address: int
    channels: Channels
    live: np.ndarray


class ShardRows:
    def __init__(self, store: Store, manifest: Manifest, shard: int) -> None:
        self.dims = manifest.dims
        first_rows = manifest.first_rows()
        self._parts, ids = [], []
        for piece in sorted(manifest.shards[shard], key=lambda piece: (piece.segment, piece.start)):
            segment = manifest.segments[piece.segment]
            live = live_rows(store, segment)
            live = live[(piece.start <= live) & (live < piece.stop)]
            channels = {
                name: np.asarray(blob.array(store)) for name, blob in segment.channels.items()
            }
            self._parts.append(_Part(first_rows[piece.segment], channels, live))
            ids += segment.rows.table(store)["id"].take(live).cast(pa.large_string()).chunks
        self.ids = pa.chunked_array(ids, pa.large_string()).combine_chunks()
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

    def channels(self, positions: np.ndarray) -> Channels:
        values = {
            name: np.empty((len(positions), dims), np.float16) for name, dims in self.dims.items()
        }
        owners = np.searchsorted(self._starts, positions, "right") - 1
        for number in np.unique(owners):
            part, chosen = self._parts[number], owners == number
            for name, rows in take(
                part.channels, part.live[positions[chosen] - self._starts[number]]
            ).items():
                values[name][chosen] = rows
        return values

    def blocks(self) -> Iterator[tuple[np.ndarray, Channels]]:
        """All positions and their channels, a bounded number at a time."""
        size = min(max(BLOCK_VALUES // sum(self.dims.values()), 1), 4096)
        for start in range(0, len(self), size):
            positions = np.arange(start, min(start + size, len(self)))
            yield positions, self.channels(positions)
