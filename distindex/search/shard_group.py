"""The shards of an index as one, with results that do not depend on how many there are."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..storage.vectors import Channels
from .ranking import NO_ROW, Ranking
from .scoring import Queries, best_of

SHORTLIST_MARGIN = 16
SHORTLIST_GROWTH = 4
BATCH_CANDIDATES = 1 << 20
MOST_BATCH_QUERIES = 4096


@dataclass(frozen=True)
class ShardGroup:
    ask_all: Callable[..., list[Any]]  # (name of a `Shard` method, *args) -> each shard's answer
    images: int

    def search(self, queries: Queries, k: int) -> Ranking:
        """The exact top k, best first and ties by id.

        One global shortlist is re-scored from the stored values. Where a row outside it could still
        reach the k-th score, as among many duplicates, the query is repeated with a longer one.
        """
        k = min(k, self.images)
        best = Ranking.empty(len(queries), k)
        unsettled = np.arange(len(queries) if k else 0)
        length = k + k // 8 + SHORTLIST_MARGIN
        while len(unsettled):
            repeat = []
            for batch in _batches(unsettled, length):
                bounds, addresses = best_of(self.ask_all("top", queries[batch], length), length)
                found = self.rank(queries[batch], addresses, k)
                best.addresses[batch], best.scores[batch], best.ids[batch] = (
                    found.addresses,
                    found.scores,
                    found.ids,
                )
                repeat.append(
                    batch[(found.scores[:, -1] <= bounds[:, -1]) & (length < self.images)]
                )
            unsettled, length = np.concatenate(repeat), length * SHORTLIST_GROWTH
        return best

    def rank(self, queries: Queries, addresses: np.ndarray, k: int) -> Ranking:
        """The best k of each query's candidates, of which k or more are not NO_ROW."""
        scores = self.score(queries, addresses)
        ids, id_ranks = self._ids_and_ranks(addresses)
        return Ranking(addresses, scores, ids).reordered(np.lexsort((id_ranks, -scores))[:, :k])

    def score(self, queries: Queries, addresses: np.ndarray) -> np.ndarray:
        return np.max(self.ask_all("score", queries, addresses), 0)

    def count_above(self, queries: Queries, scores: np.ndarray, ids: np.ndarray) -> np.ndarray:
        return np.sum(self.ask_all("count_above", queries, scores, ids), 0)

    def ids(self, addresses: np.ndarray) -> np.ndarray:
        return self._ids_and_ranks(addresses)[0]

    def records(
        self, addresses: np.ndarray, columns: Sequence[str] = ("id", "location", "row", "sha256")
    ) -> pa.Table:
        masks, tables = zip(*self.ask_all("records", addresses, columns), strict=True)
        return pa.concat_tables(tables).take(_original_order(masks))

    def channels(self, addresses: np.ndarray, names: Sequence[str]) -> Channels:
        masks, parts = zip(*self.ask_all("channels", addresses, names), strict=True)
        order = _original_order(masks)
        return {name: np.concatenate([part[name] for part in parts])[order] for name in names}

    def _ids_and_ranks(self, addresses: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Ids, and numbers that sort as they do. Padding gets some row's."""
        distinct, slots = np.unique(
            np.where(addresses == NO_ROW, addresses.max(), addresses), return_inverse=True
        )
        ids = self.records(distinct, ["id"])["id"]
        return ids.to_numpy()[slots], pc.rank(ids).to_numpy()[slots]


def _batches(queries: np.ndarray, length: int) -> list[np.ndarray]:
    size = min(max(BATCH_CANDIDATES // length, 1), MOST_BATCH_QUERIES)
    return [queries[start : start + size] for start in range(0, len(queries), size)]


def _original_order(masks: Sequence[np.ndarray]) -> np.ndarray:
    """The order that turns the shards' answers, laid end to end, into that of the question."""
    return np.argsort(np.concatenate([np.flatnonzero(mask) for mask in masks]))
