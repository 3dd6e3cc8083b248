"""A shard's three operations: the top k in a space, scores of given rows, and counts above a score.

Rows are named by their address in the whole index. A shard answers for those that it holds.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa
from threadpoolctl import threadpool_limits

from ..storage.manifest import Manifest
from ..storage.store import Store
from ..storage.vectors import Channels
from .faiss_index import FaissIndex
from .rows import ShardRows
from .scoring import Queries, best_of

# Widening a row to float64 costs about as much as scoring it against this many queries.
SCORING_GROUP = 16


class Shard:
    def __init__(
        self, store: Store, manifest: Manifest, number: int, gpu: bool, threads: int
    ) -> None:
        threadpool_limits(threads)
        self._rows, self._gpu = ShardRows(store, manifest, number), gpu
        self._indexes: dict[tuple[str, ...], FaissIndex] = {}

    def index(self, channels: Sequence[str]) -> FaissIndex:
        """Each set of channels that is searched gets its own, on first use."""
        names = tuple(channels)
        if names not in self._indexes:
            self._indexes[names] = FaissIndex(self._rows, names, self._gpu)
        return self._indexes[names]

    def top(self, queries: Queries, k: int) -> tuple[np.ndarray, np.ndarray]:
        """Upper bounds of scores, and addresses, [queries, at most k]. No other row is above."""
        k, index = min(k, len(self._rows)), self.index(list(queries.weights))
        if 0 < k <= index.max_k and not queries.product:
            scores, positions = index.search(queries, k)
            return scores + index.error, self._rows.addresses[positions]
        scores, positions = np.empty((len(queries), 0)), np.empty((len(queries), 0), int)
        for block, channels in self._rows.blocks(queries.weights):
            found = queries.scores(channels), np.tile(block, (len(queries), 1))
            scores, positions = best_of([(scores, positions), found], k)
        return scores, self._rows.addresses[positions]

    def score(self, queries: Queries, addresses: np.ndarray) -> np.ndarray:
        """Exact scores for `addresses` [queries, n], and -inf for rows that are not here."""
        here, positions = self._rows.find(addresses)
        scores = np.full(addresses.shape, -np.inf)
        for start in range(0, len(queries), SCORING_GROUP):
            group = slice(start, start + SCORING_GROUP)
            distinct, slots = np.unique(positions[group][here[group]], return_inverse=True)
            if len(distinct):
                blocks = self._rows.blocks(queries.weights, distinct)
                table = np.hstack([queries[group].scores(channels) for _, channels in blocks])
                scores[group][here[group]] = table[np.nonzero(here[group])[0], slots]
        return scores

    def count_above(self, queries: Queries, scores: np.ndarray, ids: np.ndarray) -> np.ndarray:
        """How many rows rank before each of `scores` [queries, n]. Ties go to smaller `ids`."""
        counts, own_ids = np.zeros(scores.shape, np.int64), self._rows.records["id"]
        wide = {name: values.astype(np.float64) for name, values in queries.channels.items()}
        queries, lowest = replace(queries, channels=wide), scores.min(1, keepdims=True)
        for block, channels in self._rows.blocks(queries.weights):
            found = queries.scores(channels)
            relevant = found >= lowest
            for query in np.flatnonzero(relevant.any(1)):
                columns = np.flatnonzero(relevant[query])
                rivals, limits = found[query, columns], scores[query, :, None]
                counts[query] += (rivals > limits).sum(1)
                for slot, rival in zip(*np.nonzero(rivals == limits), strict=True):
                    counts[query, slot] += own_ids[block[columns[rival]]].as_py() < ids[query, slot]
        return counts

    def records(self, addresses: np.ndarray, columns: Sequence[str]) -> tuple[np.ndarray, pa.Table]:
        """Which of `addresses` [n] are here, and their id, location, row or sha256."""
        here, positions = self._rows.find(addresses)
        return here, self._rows.records.select(columns).take(positions[here])

    def channels(self, addresses: np.ndarray, names: Sequence[str]) -> tuple[np.ndarray, Channels]:
        """Which of `addresses` [n] are here, and their stored channels."""
        here, positions = self._rows.find(addresses)
        return here, self._rows.channels(positions[here], names)
