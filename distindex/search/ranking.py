"""One ranking over all shards, which does not depend on how many there are."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..storage.vectors import Channels
from .scoring import Space, best_of, count_of, take

SHORTLIST_MARGIN = 16
SHORTLIST_GROWTH = 4
BATCH_CANDIDATES = 1 << 20


class Hit(NamedTuple):
    id: str
    score: float


@dataclass(frozen=True)
class ShardGroup:
    ask_all: Callable[..., list[Any]]  # (name of a `Shard` method, *args) -> each shard's answer
    images: int

    def search(self, queries: Channels, space: Space, k: int) -> list[list[Hit]]:
        """The exact top k, best first and ties by id.

        One global shortlist is re-scored from the stored values. Where a row outside it could still
        reach the k-th score, as among many duplicates, the query is repeated with a longer one.
        """
        k = min(k, self.images)
        rankings: list[list[Hit]] = [[] for _ in range(count_of(queries))]
        unsettled = np.arange(len(rankings) if k else 0)
        length = k + k // 8 + SHORTLIST_MARGIN
        while len(unsettled):
            repeat = []
            for batch in _batches(unsettled, length):
                batch_queries = take(queries, batch)
                bounds, addresses = best_of(
                    self.ask_all("top", batch_queries, space, length), length
                )
                scores = self.score(batch_queries, space, addresses)
                settled = (np.sort(scores, 1)[:, -k] > bounds[:, -1]) | (length >= self.images)
                for query, hits in zip(
                    batch[settled], self._best(scores[settled], addresses[settled], k), strict=True
                ):
                    rankings[query] = hits
                repeat.append(batch[~settled])
            unsettled, length = np.concatenate(repeat), length * SHORTLIST_GROWTH
        return rankings

    def score(self, queries: Channels, space: Space, addresses: np.ndarray) -> np.ndarray:
        return np.max(self.ask_all("score", queries, space, addresses), 0)

    def count_above(
        self, queries: Channels, space: Space, scores: np.ndarray, ids: np.ndarray
    ) -> np.ndarray:
        return np.sum(self.ask_all("count_above", queries, space, scores, ids), 0)

    def ids(self, addresses: np.ndarray) -> pa.Array:
        masks, ids = zip(*self.ask_all("ids", addresses), strict=True)
        return pa.concat_arrays(ids).take(_original_order(masks))

    def channels(self, addresses: np.ndarray) -> Channels:
        masks, parts = zip(*self.ask_all("channels", addresses), strict=True)
        order = _original_order(masks)
        return {name: np.concatenate([part[name] for part in parts])[order] for name in parts[0]}

    def _best(self, scores: np.ndarray, addresses: np.ndarray, k: int) -> Iterator[list[Hit]]:
        distinct, slots = np.unique(addresses, return_inverse=True)
        ids = self.ids(distinct)
        order = np.lexsort((pc.rank(ids).to_numpy()[slots], -scores))[:, :k]
        names = np.take_along_axis(ids.to_numpy(zero_copy_only=False)[slots], order, 1)
        for row_names, row_scores in zip(names, np.take_along_axis(scores, order, 1), strict=True):
            yield list(map(Hit, row_names, row_scores.tolist()))


def _batches(queries: np.ndarray, length: int) -> list[np.ndarray]:
    size = min(max(BATCH_CANDIDATES // length, 1), 4096)
    return [queries[start : start + size] for start in range(0, len(queries), size)]


def _original_order(masks: Sequence[np.ndarray]) -> np.ndarray:
    """The order that turns the shards' answers, laid end to end, into that of the question."""
    return np.argsort(np.concatenate([np.flatnonzero(mask) for mask in masks]))
