"""The shards of an index as one, with exact results that do not depend on how many there are."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..storage.manifest import Approximation, Effort
from ..storage.segments import RECORD_COLUMNS
from ..storage.vectors import Channels
from .counting import Limits, Tiers
from .ranking import NO_ROW, Ranking
from .scoring import Queries, best_of

SHORTLIST_MARGIN = 16
SHORTLIST_GROWTH = 4
BATCH_CANDIDATES = 1 << 21
MOST_BATCH_QUERIES = 4096


@dataclass(frozen=True)
class ShardGroup:
    ask_all: Callable[..., list[Any]]  # (name of a `Shard` method, *args) -> each shard's answer
    images: int
    indexes: Sequence[Approximation] = ()
    exhaustive: bool = False  # use no FAISS index, but score every row

    def search(self, queries: Queries, k: int) -> Ranking:
        """The top k, best first and ties by id: one global shortlist, re-scored exactly.

        Without an approximate index, a query whose k-th score a row outside the shortlist could
        reach, as among many duplicates, is repeated with a longer one.
        """
        k = min(k, self.images)
        best = Ranking.empty(len(queries), k)
        unsettled = np.arange(len(queries) if k else 0)
        if k and (blank := queries.are_blank()).any():  # all rows tie, so no shortlist would do
            first = np.concatenate(self.ask_all("first_by_id", k))
            best.put(
                unsettled[blank], self.rank(queries[blank], np.tile(first, (blank.sum(), 1)), k)
            )
            unsettled = unsettled[~blank]
        if route := self._route(queries, k):
            number, effort = route
            for batch in _batches(unsettled, effort.shortlist):
                addresses = self.propose(
                    queries[batch], number, effort.parameters, effort.shortlist
                )
                full = (addresses != NO_ROW).sum(1) >= min(effort.k + 1, self.images)
                if full.any():
                    best.put(batch[full], self.rank(queries[batch[full]], addresses[full], k))
            unsettled = unsettled[best.addresses[unsettled, -1:].ravel() == NO_ROW]
        length = k + k // 8 + SHORTLIST_MARGIN
        while len(unsettled):
            repeat = []
            for batch in _batches(unsettled, length):
                found = self.ask_all("top", queries[batch], length, self.exhaustive)
                bounds, addresses = best_of(found, length)
                best.put(batch, self.rank(queries[batch], addresses, k))
                repeat.append(
                    batch[(best.scores[batch, -1] <= bounds[:, -1]) & (length < self.images)]
                )
            unsettled, length = np.concatenate(repeat), length * SHORTLIST_GROWTH
        return best

    def propose(self, queries: Queries, index: int, parameters: str, length: int) -> np.ndarray:
        """An approximate index's shortlist [queries, at most length], best first by its scores."""
        return best_of(self.ask_all("propose", queries, length, index, parameters), length)[1]

    def rank(self, queries: Queries, addresses: np.ndarray, k: int) -> Ranking:
        """The best k of each query's candidates, of which k or more are not NO_ROW."""
        scores = self.score(queries, addresses)
        order = np.argsort(-scores, axis=1)
        scores = np.take_along_axis(scores, order, 1)
        contenders = int((scores >= scores[:, k - 1 : k]).sum(1).max())  # only these need their ids
        addresses = np.take_along_axis(addresses, order[:, :contenders], 1)
        scores, (ids, slots) = scores[:, :contenders], self._ids(addresses)
        if (tied := (scores[:, 1:] == scores[:, :-1]).any(1)).any():
            order = np.lexsort((_in_order(ids, slots[tied])[1], -scores[tied]))
            for values in (addresses, slots):
                values[tied] = np.take_along_axis(values[tied], order, 1)
        return Ranking(addresses[:, :k], scores[:, :k], ids.to_numpy()[slots[:, :k]])

    def score(self, queries: Queries, addresses: np.ndarray) -> np.ndarray:
        return np.maximum.reduce(self.ask_all("score", queries, addresses))

    def places(self, queries: Queries, addresses: np.ndarray, tiers: Tiers = Tiers()) -> np.ndarray:
        """[queries, n, tiers]: how many rows rank before each of `addresses` [queries, n]."""
        if (addresses == NO_ROW).all():
            return np.zeros((*addresses.shape, tiers.count), int)
        scores = np.where(addresses == NO_ROW, np.inf, self.score(queries, addresses))
        ids, numbers = _in_order(*self._ids(addresses))
        order = np.lexsort((-numbers, scores))
        limits = Limits(
            np.take_along_axis(scores, order, 1),
            np.take_along_axis(numbers, order, 1),
            ids.to_numpy(),
        )
        counts = np.sum(self.ask_all("count_above", queries, limits, tiers), 0)
        return np.take_along_axis(counts, np.argsort(order)[..., None], 1)

    def ids(self, addresses: np.ndarray) -> np.ndarray:
        ids, slots = self._ids(addresses)
        return ids.to_numpy()[slots]

    def records(self, addresses: np.ndarray, columns: Sequence[str] = RECORD_COLUMNS) -> pa.Table:
        masks, tables = zip(*self.ask_all("records", addresses, columns), strict=True)
        table = pa.concat_tables(tables)
        return table.take(_original_order(masks)) if len(tables) > 1 else table

    def channels(self, addresses: np.ndarray, names: Sequence[str]) -> Channels:
        masks, parts = zip(*self.ask_all("channels", addresses, names), strict=True)
        order = _original_order(masks)
        return {name: np.concatenate([part[name] for part in parts])[order] for name in names}

    def _route(self, queries: Queries, k: int) -> tuple[int, Effort] | None:
        """An approximate index serves only the weights and the depths that it was tuned for."""
        for number, index in enumerate(() if self.exhaustive else self.indexes):
            for effort in index.efforts if queries.are_in(index.space) else ():
                if k <= effort.k:
                    return number, effort
        return None

    def _ids(self, addresses: np.ndarray) -> tuple[pa.ChunkedArray, np.ndarray]:
        """Some ids, and each address's slot in them. Padding gets some row's.

        Results are made fastest from ids in their own order, so repeats stay unless they abound.
        """
        wanted = np.where(addresses == NO_ROW, addresses.max(), addresses).ravel()
        slots = np.arange(len(wanted))
        if len(wanted) > self.images:
            wanted, slots = np.unique(wanted, return_inverse=True)
        return self.records(wanted, ["id"])["id"], slots.reshape(addresses.shape)


def _in_order(ids: pa.ChunkedArray, slots: np.ndarray) -> tuple[pa.ChunkedArray, np.ndarray]:
    """The ids in these slots, sorted, and each slot's number in them."""
    used, places = np.unique(slots, return_inverse=True)
    own = ids.take(used)
    ordered = pa.chunked_array([own.unique().sort()])
    return ordered, pc.index_in(own, ordered).to_numpy().astype(int)[places]


def _batches(queries: np.ndarray, length: int) -> Iterator[np.ndarray]:
    size = min(max(BATCH_CANDIDATES // length, 1), MOST_BATCH_QUERIES)
    return (queries[start : start + size] for start in range(0, len(queries), size))


def _original_order(masks: Sequence[np.ndarray]) -> np.ndarray:
    """The order that turns the shards' answers, laid end to end, into that of the question."""
    return np.argsort(np.concatenate([np.flatnonzero(mask) for mask in masks]))
