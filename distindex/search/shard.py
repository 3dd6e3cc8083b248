"""A shard's three operations: the top k in a space, scores of given rows, and counts above a score.

Rows are named by their address in the whole index. A shard answers for those that it holds.
"""

from collections.abc import Sequence

import faiss
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from threadpoolctl import threadpool_limits

from ..storage.manifest import Manifest
from ..storage.store import Store
from ..storage.vectors import Channels
from .approximate import ApproximateIndex
from .counting import Limits, Tiers
from .flat import FlatIndex, flat_index
from .rows import ShardRows
from .scan import ERROR, count_above, scan_top
from .scoring import Queries, best_of

Candidates = tuple[np.ndarray, np.ndarray]  # scores and addresses, [queries, at most k], best first


class Shard:
    def __init__(
        self, store: Store, manifest: Manifest, number: int, gpu: bool, threads: int
    ) -> None:
        threadpool_limits(threads)
        self._store, self._manifest, self._number = store, manifest, number
        self._rows = ShardRows(store, manifest, manifest.shards[number])
        self._gpu = gpu and faiss.get_num_gpus() > 0
        self._flat: dict[tuple[str, ...], FlatIndex | None] = {}
        self._first_by_id = np.empty(0, int)
        self._approximate: dict[int, ApproximateIndex] = {}

    def flat(self, names: tuple[str, ...]) -> FlatIndex | None:
        """Built on first use: on a GPU for any channels, on a CPU for the config's own spaces."""
        if names not in self._flat:
            own = names in map(tuple, self._manifest.config.spaces) and not self._manifest.indexes
            dims = {name: self._rows.dims[name] for name in names}
            self._flat[names] = (
                flat_index(self._rows, dims, self._gpu) if own or self._gpu else None
            )
        return self._flat[names]

    def top(self, queries: Queries, k: int, scan: bool) -> Candidates:
        """The scores are upper bounds, and no other row is above the last."""
        k = min(k, len(self._rows))
        index = None if scan or queries.product else self.flat(tuple(queries.weights))
        if index and 0 < k <= index.max_k:
            (scores, positions), error = index.search(queries, k), index.error
        else:
            (scores, positions), error = scan_top(self._rows, queries, k), ERROR
        return scores + error, self._rows.addresses[positions]

    def propose(self, queries: Queries, k: int, index: int, parameters: str) -> Candidates:
        """From the manifest's approximate index of that number, and the rows added since."""
        approximate = self._approximate_index(index)
        lists = [approximate.search(queries, k, parameters)] if approximate.covered else []
        if approximate.covered < len(self._rows) or not lists:
            scores, positions = scan_top(self._rows, queries, k, approximate.covered)
            lists.append((scores, self._rows.addresses[positions]))
        return best_of(lists, k)

    def first_by_id(self, k: int) -> np.ndarray:
        """The addresses of the k rows, at most, that have the smallest ids."""
        if len(self._first_by_id) < min(k, len(self._rows)):
            ids = self._rows.records(np.arange(len(self._rows)), ["id"])["id"]
            self._first_by_id = self._rows.addresses[pc.bottom_k_unstable(ids, k)]
        return self._first_by_id[:k]

    def ladder(self, index: int) -> list[str]:
        return self._approximate_index(index).ladder(self._manifest.indexes[index].factory)

    def score(self, queries: Queries, addresses: np.ndarray) -> np.ndarray:
        """Exact scores for `addresses` [queries, n], and -inf for rows that are not here."""
        here, positions = self._rows.find(addresses)
        scores = np.full(addresses.shape, -np.inf)
        scores[here] = self._rows.scores(queries, np.nonzero(here)[0], positions[here])
        return scores

    def count_above(self, queries: Queries, limits: Limits, tiers: Tiers) -> np.ndarray:
        return count_above(self._rows, queries, limits, tiers.of(self._rows.addresses), tiers.count)

    def records(self, addresses: np.ndarray, columns: Sequence[str]) -> tuple[np.ndarray, pa.Table]:
        """Which of `addresses` [n] are here, and these columns of their rows."""
        here, positions = self._rows.find(addresses)
        return here, self._rows.records(positions[here], columns)

    def channels(self, addresses: np.ndarray, names: Sequence[str]) -> tuple[np.ndarray, Channels]:
        """Which of `addresses` [n] are here, and their stored channels."""
        here, positions = self._rows.find(addresses)
        return here, self._rows.channels(positions[here], names)

    def _approximate_index(self, index: int) -> ApproximateIndex:
        if index not in self._approximate:
            stored = self._manifest.indexes[index].files[self._number]
            self._approximate[index] = ApproximateIndex(
                self._store, self._manifest, self._number, stored, self._rows
            )
        return self._approximate[index]
