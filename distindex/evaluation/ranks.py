"""Finds where each query's positives rank in the whole index, by counting, at any depth."""

from collections.abc import Mapping, Sequence
from typing import Protocol

import numpy as np

from ..search.scoring import Space
from ..storage.vectors import Channels
from .truth import Judgement


class Scorer(Protocol):
    def score(self, queries: Channels, space: Space, addresses: np.ndarray) -> np.ndarray: ...

    def count_above(
        self, queries: Channels, space: Space, scores: np.ndarray, ids: np.ndarray
    ) -> np.ndarray: ...


def positive_ranks(
    scorer: Scorer,
    queries: Channels,
    space: Space,
    judgements: Sequence[Judgement],
    addresses: Mapping[str, int],
) -> list[np.ndarray]:
    """For each query, the rising ranks of its positives once its ignored images are taken out."""
    judged = [
        [name for name in (*one.positives, *one.ignored) if name in addresses] for one in judgements
    ]
    shape = len(judged), max(1, *map(len, judged))
    ids, rows = np.full(shape, "", object), np.full(shape, -1)
    for query, names in enumerate(judged):
        ids[query, : len(names)] = names
        rows[query, : len(names)] = [addresses[name] for name in names]
    scores = np.where(rows >= 0, scorer.score(queries, space, rows), np.inf)
    counts = scorer.count_above(queries, space, scores, ids)
    return [
        _ranks(judgement, dict(zip(names, row.tolist(), strict=False)))
        for judgement, names, row in zip(judgements, judged, counts, strict=True)
    ]


def _ranks(judgement: Judgement, found: Mapping[str, int]) -> np.ndarray:
    ranks = np.sort([found.get(name, np.inf) for name in judgement.positives])
    ignored = np.sort([found[name] for name in judgement.ignored if name in found])
    return ranks - np.searchsorted(ignored, ranks)
