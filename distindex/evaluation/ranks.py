"""Finds where each query's positives rank in the whole index, by counting, at any depth."""

from collections.abc import Mapping, Sequence
from typing import Protocol

import numpy as np

from ..search.ranking import NO_ROW, padded
from ..search.scoring import Queries
from ..search.stages import Ranked
from .truth import Judgement


class Scorer(Protocol):
    def score(self, queries: Queries, addresses: np.ndarray) -> np.ndarray: ...

    def count_above(self, queries: Queries, scores: np.ndarray, ids: np.ndarray) -> np.ndarray: ...


def positive_ranks(
    scorer: Scorer, ranked: Ranked, judgements: Sequence[Judgement], addresses: Mapping[str, int]
) -> list[np.ndarray]:
    """For each query, the rising ranks of its positives once its ignored images are taken out."""
    judged = [
        [name for name in (*one.positives, *one.ignored) if name in addresses] for one in judgements
    ]
    rows = padded([[addresses[name] for name in names] for names in judged])
    ids = np.array([names + [""] * (rows.shape[1] - len(names)) for names in judged], object)
    scores = np.where(rows == NO_ROW, np.inf, scorer.score(ranked.queries, rows))
    places = scorer.count_above(ranked.queries, scores, ids)

    # A row in the head has its place there. Any other is also passed by the head's lower rows.
    head = ranked.head
    head_scores = scorer.score(ranked.queries, head.addresses)
    for slot in range(rows.shape[1] if head.addresses.size else 0):
        row, score, name = rows[:, slot, None], scores[:, slot, None], ids[:, slot, None]
        lifted = ((head_scores < score) | ((head_scores == score) & (head.ids > name))).sum(1)
        found = head.addresses == row
        places[:, slot] = np.where(found.any(1), found.argmax(1), places[:, slot] + lifted)
    return [
        _ranks(judgement, dict(zip(names, row.tolist(), strict=False)))
        for judgement, names, row in zip(judgements, judged, places, strict=True)
    ]


def _ranks(judgement: Judgement, found: Mapping[str, int]) -> np.ndarray:
    ranks = np.sort([found.get(name, np.inf) for name in judgement.positives])
    ignored = np.sort([found[name] for name in judgement.ignored if name in found])
    return ranks - np.searchsorted(ignored, ranks)
