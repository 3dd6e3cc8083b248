"""A shard's three operations: the top k in a space, scores of given rows, and counts above a score.

Rows are named by their address in the whole index. A shard answers for those that it holds.
"""

from functools import cached_property

import numpy as np
import pyarrow as pa
from threadpoolctl import threadpool_limits

from ..storage.manifest import Manifest
from ..storage.store import Store
from ..storage.vectors import Channels
from .faiss_index import FaissIndex
from .rows import ShardRows
from .scoring import Space, all_scores, best_of, count_of, take


class Shard:
    def __init__(
        self, store: Store, manifest: Manifest, number: int, gpu: bool, threads: int
    ) -> None:
        threadpool_limits(threads)
        self._rows, self._gpu = ShardRows(store, manifest, number), gpu

    @cached_property
    def _index(self) -> FaissIndex:
        return FaissIndex(self._rows, self._gpu)

    def top(self, queries: Channels, space: Space, k: int) -> tuple[np.ndarray, np.ndarray]:
        """Upper bounds of scores, and addresses, [queries, at most k]. No other row is above."""
        k = min(k, len(self._rows))
        if 0 < k <= self._index.max_k:
            scores, positions = self._index.search(queries, space, k)
            return scores + self._index.error, self._rows.addresses[positions]
        scores, positions = np.empty((count_of(queries), 0)), np.empty((count_of(queries), 0), int)
        for block, channels in self._rows.blocks():
            scores, positions = best_of(
                [
                    (scores, positions),
                    (all_scores(queries, channels, space), np.tile(block, (len(scores), 1))),
                ],
                k,
            )
        return scores, self._rows.addresses[positions]

    def score(self, queries: Channels, space: Space, addresses: np.ndarray) -> np.ndarray:
        """Exact scores for `addresses` [queries, n], and -inf for rows that are not here."""
        here, positions = self._rows.find(addresses)
        scores = np.full(addresses.shape, -np.inf)
        for query in np.flatnonzero(here.any(1)):
            rows = self._rows.channels(positions[query, here[query]])
            scores[query, here[query]] = all_scores(
                take(queries, slice(query, query + 1)), rows, space
            )[0]
        return scores

    def count_above(
        self, queries: Channels, space: Space, scores: np.ndarray, ids: np.ndarray
    ) -> np.ndarray:
        """How many rows rank before each of `scores` [queries, n]. Ties go to smaller `ids`."""
        counts = np.zeros(scores.shape, np.int64)
        queries = {name: queries[name].astype(np.float64) for name in space}
        lowest = scores.min(1, keepdims=True)
        for block, channels in self._rows.blocks():
            found = all_scores(queries, channels, space)
            relevant = found >= lowest
            for query in np.flatnonzero(relevant.any(1)):
                columns = np.flatnonzero(relevant[query])
                rivals, limits = found[query, columns], scores[query, :, None]
                counts[query] += (rivals > limits).sum(1)
                for slot, rival in zip(*np.nonzero(rivals == limits), strict=True):
                    counts[query, slot] += (
                        self._rows.ids[block[columns[rival]]].as_py() < ids[query, slot]
                    )
        return counts

    def ids(self, addresses: np.ndarray) -> tuple[np.ndarray, pa.Array]:
        """Which of `addresses` [n] are here, and their ids."""
        here, positions = self._rows.find(addresses)
        return here, self._rows.ids.take(positions[here])

    def channels(self, addresses: np.ndarray) -> tuple[np.ndarray, Channels]:
        """Which of `addresses` [n] are here, and their stored channels."""
        here, positions = self._rows.find(addresses)
        return here, self._rows.channels(positions[here])
