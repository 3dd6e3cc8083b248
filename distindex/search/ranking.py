"""The best rows for each of a batch of queries."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import repeat
from types import MappingProxyType
from typing import Any, NamedTuple

import numpy as np

NO_ROW = -1


class _Pair(NamedTuple):
    id: str
    score: float


class Hit(_Pair):
    """An id and a score. `columns` holds the kept columns of its row."""

    columns: Mapping[str, Any] = MappingProxyType({})


@dataclass(frozen=True)
class Ranking:
    """Arrays [queries, depth], best first."""

    addresses: np.ndarray
    scores: np.ndarray
    ids: np.ndarray

    @classmethod
    def empty(cls, queries: int, depth: int) -> "Ranking":
        shape = queries, depth
        return cls(np.full(shape, NO_ROW), np.zeros(shape), np.empty(shape, object))

    def put(self, queries: np.ndarray, found: "Ranking") -> None:
        self.addresses[queries], self.scores[queries] = found.addresses, found.scores
        self.ids[queries] = found.ids

    def reordered(self, order: np.ndarray) -> "Ranking":
        return Ranking(
            *(np.take_along_axis(one, order, 1) for one in (self.addresses, self.scores, self.ids))
        )

    def without(self, own: np.ndarray, depth: int) -> "Ranking":
        """The first `depth` once each query's row in `own` is out; one more must be here."""
        order = np.argsort(self.addresses == own[:, None], axis=1, kind="stable")
        return self.reordered(order[:, :depth])

    def hits(self, k: int) -> Iterator[list[Hit]]:
        for ids, scores in zip(self.ids[:, :k], self.scores[:, :k], strict=True):
            pairs = zip(ids.tolist(), scores.tolist(), strict=True)
            yield list(map(tuple.__new__, repeat(Hit), pairs))  # thrice as fast as Hit(...)


def padded(rows: Sequence[Sequence[int] | np.ndarray]) -> np.ndarray:
    """Lists of addresses as one array, at least one column wide."""
    addresses = np.full((len(rows), max([1, *map(len, rows)])), NO_ROW)
    for query, row in enumerate(rows):
        addresses[query, : len(row)] = row
    return addresses
