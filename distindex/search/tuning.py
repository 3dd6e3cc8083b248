"""Finds the least effort at which an approximate index reaches a recall, on its own vectors."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from ..storage.manifest import Effort
from .scoring import Queries
from .shard_group import ShardGroup

# Each k with its number of queries. One query says more about a deep search than a shallow one.
DEPTHS = {10: 1000, 100: 400, 1000: 100}
QUERIES = 2 * max(DEPTHS.values())
FIRST_OVERSAMPLING, MOST_OVERSAMPLING = 4, 64
STEPS_PER_DOUBLING = 4  # of a ladder
STANDARD_ERRORS = 2  # by which the sample's recall must clear the target


class _Sample:
    """Indexed rows as queries. Each would find itself, so that result does not count."""

    def __init__(self, shards: ShardGroup, index: int, addresses: np.ndarray) -> None:
        space = shards.indexes[index].space
        self._shards, self._index, self._own = shards, index, addresses
        self._queries = Queries.in_space(shards.channels(addresses, list(space)), space)
        self._last_scores: dict[int, np.ndarray] = {}
        exact, known = replace(shards, exhaustive=True), 0
        for k in sorted(_depths(shards), reverse=True):  # a deep search serves the shallow ones too
            new = slice(known, DEPTHS[k])
            scores = exact.search(self._queries[new], k + 1).without(addresses[new], k).scores
            for depth in (depth for depth in DEPTHS if depth <= k):
                earlier = self._last_scores.get(depth, np.empty(0))
                self._last_scores[depth] = np.append(earlier, scores[:, depth - 1])
            known = DEPTHS[k]

    def recalls(self, k: int, parameters: str, length: int) -> np.ndarray:
        """[queries, length]: for each length of the shortlist. A tie with the k-th counts."""
        queries, own = self._queries[: DEPTHS[k]], self._own[: DEPTHS[k], None]
        addresses = self._shards.propose(queries, self._index, parameters, length)
        good = self._shards.score(queries, addresses) >= self._last_scores[k][:, None]
        return np.minimum((good & (addresses != own)).cumsum(1) / k, 1)


def _depths(shards: ShardGroup) -> list[int]:
    return [k for k in DEPTHS if k < shards.images - 1]


def tune(
    shards: ShardGroup, index: int, groups: Sequence[np.ndarray], target: float
) -> Iterator[Effort]:
    """An effort for each depth at which `target` is in reach, for each of the groups of rows.

    One half of a group chooses the effort, and the other measures the recall that is reported.
    """
    ladder, step = shards.ask_all("ladder", index)[0], 0
    choosing, measuring = (
        [_Sample(shards, index, rows[half::2]) for rows in groups] for half in (0, 1)
    )
    for k in _depths(shards) if groups else ():
        if not (found := _climb(choosing, ladder, max(step - 2, 0), k, target)):
            return
        step, length = found
        recall = min(one.recalls(k, ladder[step], length)[:, -1].mean() for one in measuring)
        if recall < target and (found := _climb(measuring, ladder, step, k, target, length)):
            step, length = found  # the first half was easier by chance
            recall = min(
                one.recalls(k, ladder[step], length)[:, -1].mean() for one in choosing + measuring
            )
        if recall < target:
            return
        yield Effort(k=k, parameters=ladder[step], shortlist=length, recall=recall)


def _climb(
    samples: Sequence[_Sample],
    ladder: Sequence[str],
    step: int,
    k: int,
    target: float,
    least: int = 0,
) -> tuple[int, int] | None:
    """The first step of the ladder from `step` on that is enough, and the shortlist it needs."""
    length = max(FIRST_OVERSAMPLING * k, least)
    while length <= MOST_OVERSAMPLING * k:
        curves = [sample.recalls(k, ladder[step], length) for sample in samples]
        assured = np.min(
            [one.mean(0) - STANDARD_ERRORS * one.std(0) / len(one) ** 0.5 for one in curves], 0
        )
        if assured[-1] >= target:
            enough = int(np.flatnonzero(assured < target).max(initial=-1)) + 2
            return step, max(enough, k + 1, least)
        late_gain = assured[-1] - assured[len(assured) // 2]
        if late_gain > (1 - assured[-1]) / 2 or step == len(ladder) - 1:
            length *= 2
        else:
            # Twice the effort leaves at best a sixth of the misses, so this does not overshoot.
            stride = STEPS_PER_DOUBLING * np.log2((1 - assured[-1]) / (1 - target)) / 2.5
            step = min(step + max(int(stride), 1), len(ladder) - 1)
    return None
