"""Finds where each query's positives rank in the whole index, by counting, at any depth."""

from collections.abc import Sequence

import numpy as np

from ..search.ranking import NO_ROW, padded
from ..search.shard_group import ShardGroup
from ..search.stages import Ranked
from .metrics import Ranks
from .truth.judgement import Judgement


class Judged:
    """A batch of queries, with the indexed rows that any of several protocols names for them."""

    def __init__(self, protocols: Sequence[Sequence[Judgement]]) -> None:
        named = [
            np.unique(
                np.concatenate([part for one in same for part in (one.positives, one.ignored)])
            ).astype(int)
            for same in zip(*protocols, strict=True)
        ]
        self.addresses = padded([rows[rows >= 0] for rows in named])
        self._roles = [self._roles_in(judgements) for judgements in protocols]

    def places(self, shards: ShardGroup, ranked: Ranked) -> np.ndarray:
        """A row in the head has its place there. Any other comes after the whole head."""
        head, width = ranked.head.addresses, self.addresses.shape[1]
        by_score = shards.places(ranked.queries, np.hstack([self.addresses, head]))[..., 0]
        places = by_score[:, :width].copy()
        for own, of_head in zip(places, by_score[:, width:], strict=True) if head.size else ():
            order = np.argsort(of_head)
            passed = np.searchsorted(of_head[order], own)
            slot = order[np.minimum(passed, len(order) - 1)]
            own[:] = np.where(of_head[slot] == own, slot, own + len(order) - passed)
        return places

    def ranks(self, places: np.ndarray, protocol: int = 0) -> Ranks:
        """From the places of `addresses`, once the ignored rows are taken out."""
        order = np.argsort(places, axis=1)
        is_positive, is_ignored, positives = self._roles[protocol]
        places, is_positive, is_ignored = (
            np.take_along_axis(one, order, 1) for one in (places, is_positive, is_ignored)
        )
        found = np.sort(np.where(is_positive, places - is_ignored.cumsum(1), np.inf))
        return Ranks(found[:, : is_positive.sum(1).max()], positives)

    def _roles_in(
        self, judgements: Sequence[Judgement]
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        is_positive, is_ignored = np.zeros((2, *self.addresses.shape), bool)
        positives = np.zeros(len(judgements), int)
        for query, (rows, judgement) in enumerate(zip(self.addresses, judgements, strict=True)):
            rows, relevant, ignored = (
                rows[rows != NO_ROW],
                judgement.relevant,
                np.asarray(judgement.ignored, int),
            )
            is_positive[query, np.searchsorted(rows, relevant[relevant >= 0])] = True
            is_ignored[query, np.searchsorted(rows, ignored[ignored >= 0])] = True
            positives[query] = len(relevant)
        return is_positive, is_ignored, positives
