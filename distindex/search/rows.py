"""The rows of one shard: memory-mapped channels and records, found by address."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa

from ..storage.manifest import Manifest, Segment, Slice
from ..storage.segments import live_rows, read_records
from ..storage.store import Store
from ..storage.vectors import ROW_SCHEMA, Channels
from .kernels import bits_of, pair_cosines, widen
from .scoring import Queries, Rotation

BLOCK_VALUES = 1 << 19  # what stays in a core's cache
LEAST_BLOCK_ROWS = 256


@dataclass(frozen=True)
class _Part:
    segment: Segment
    live: np.ndarray
    channels: dict[str, np.ndarray]
    records: dict[str, pa.ChunkedArray] = field(default_factory=dict)  # read when first asked for

    def bits(self, name: str, rotation: Rotation | None) -> np.ndarray:
        if rotation and rotation.key not in self.channels:
            self.channels[rotation.key] = rotation(self.channels[name])
        return bits_of(self.channels[rotation.key if rotation else name])


class ShardRows:
    """A position counts the rows that have no tombstone, in the order of their addresses."""

    def __init__(self, store: Store, manifest: Manifest, slices: Sequence[Slice]) -> None:
        self.dims, self._store = manifest.dims, store
        first_rows, addresses = manifest.first_rows(), [np.empty(0, np.int64)]
        self._parts = []
        for piece in slices:
            segment = manifest.segments[piece.segment]
            live = live_rows(store, segment, piece)
            channels = {
                name: np.asarray(blob.array(store)) for name, blob in segment.channels.items()
            }
            self._parts.append(_Part(segment, live, channels))
            addresses.append(first_rows[piece.segment] + live)
        self.addresses = np.concatenate(addresses)
        self._starts = np.cumsum([len(part) for part in addresses])

    def __len__(self) -> int:
        return len(self.addresses)

    def find(self, addresses: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Which of `addresses` are here, and at which positions."""
        if len(self) and self.addresses[-1] - self.addresses[0] + 1 == len(self):
            positions = addresses - self.addresses[0]
            return (positions >= 0) & (positions < len(self)), positions
        positions = np.searchsorted(self.addresses, addresses)
        here = positions < len(self)
        here[here] = self.addresses[positions[here]] == addresses[here]
        return here, positions

    def channels(self, positions: np.ndarray, names: Sequence[str]) -> Channels:
        values = {name: np.empty((len(positions), self.dims[name]), np.float16) for name in names}
        for part, slots, rows in self._by_part(positions):
            for name in names:
                values[name][slots] = part.channels[name][rows]
        return values

    def records(self, positions: np.ndarray, columns: Sequence[str]) -> pa.Table:
        tables, order = [ROW_SCHEMA.empty_table().select(columns)], np.empty(len(positions), int)
        for part, slots, rows in self._by_part(positions):
            if unread := [name for name in columns if name not in part.records]:
                table = read_records(self._store, part.segment, unread).combine_chunks()
                part.records.update(zip(unread, table.columns, strict=True))
            order[slots] = sum(map(len, tables)) + np.arange(len(rows))
            tables.append(pa.table({name: part.records[name].take(rows) for name in columns}))
        return pa.concat_tables(tables).take(order)

    def scores(self, queries: Queries, askers: np.ndarray, positions: np.ndarray) -> np.ndarray:
        """The exact score of each pair of a query's number and a position."""
        scores = np.empty(len(positions))
        asking = {name: bits_of(queries.channels[name]) for name in queries.weights}
        for part, slots, rows in self._by_part(positions):
            own, cosines = askers[slots], np.empty((len(asking), len(rows)))
            for (name, values), out in zip(asking.items(), cosines, strict=True):
                pair_cosines(values, own, part.bits(name, queries.rotations.get(name)), rows, out)
            scores[slots] = queries.combine(cosines, own)
        return scores

    def blocks(
        self,
        dims: Mapping[str, int],
        rotations: Mapping[str, Rotation] | None = None,
        first: int = 0,
        most_rows: int = 1 << 16,
    ) -> Iterator[tuple[int, np.ndarray]]:
        """From position `first` on: a block's own first position, and float32 [rows, all dims]."""
        width = sum(dims.values())
        size = max(min(BLOCK_VALUES // width, most_rows), LEAST_BLOCK_ROWS)
        for part, start in zip(self._parts, self._starts, strict=False):
            for offset in range(max(first - start, 0), len(part.live), size):
                rows = part.live[offset : offset + size]
                block, column = np.empty((len(rows), width), np.float32), 0
                for name, count in dims.items():
                    widen(part.bits(name, (rotations or {}).get(name)), rows, block, column, count)
                    column += count
                yield start + offset, block

    def _by_part(self, positions: np.ndarray) -> Iterator[tuple[_Part, np.ndarray, np.ndarray]]:
        """Each part that holds some of `positions`, which those are, and their rows in it."""
        if not len(positions):
            return
        first, last = np.searchsorted(self._starts, [positions.min(), positions.max()], "right") - 1
        if first == last:
            part = self._parts[first]
            yield part, np.arange(len(positions)), part.live[positions - self._starts[first]]
            return
        order = np.argsort(positions)  # reading memory in order is faster, too
        rising = positions[order]
        cuts = np.searchsorted(rising, self._starts)
        for number in np.flatnonzero(np.diff(cuts)):
            part, own = self._parts[number], slice(cuts[number], cuts[number + 1])
            yield part, order[own], part.live[rising[own] - self._starts[number]]
