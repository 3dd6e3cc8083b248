"""The first stage of a search, and the state that re-rankers pass from one to the next."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from ..config import Config
from ..images.records import Unit
from ..storage.vectors import Channels
from .fusion import fuse_adaptively
from .ranking import NO_ROW, Ranking
from .scoring import Queries
from .shard_group import ShardGroup

SAME_IMAGE = 0.99  # of a query's score with itself; a GPU's vectors differ a little from a CPU's

# For query images and each one's candidate records: the inliers, or None where a source is gone.
CountInliers = Callable[
    [Sequence[Unit], Sequence[Sequence[dict[str, Any]]]], list[list[int | None]]
]


@dataclass(frozen=True)
class Ranked:
    """Rows beyond `head` follow it in the order of their scores for `queries`."""

    queries: Queries
    head: Ranking


@dataclass
class Search:
    """One batch of queries on its way through an index."""

    shards: ShardGroup
    config: Config
    references: Mapping[str, np.ndarray]
    count_inliers: CountInliers
    channels: Channels
    images: Callable[[], Sequence[Unit]]  # a unit of one image for each query
    depth: int

    @cached_property
    def _queries(self) -> Queries:
        return Queries.in_space(self.channels, self.config.weights)

    @cached_property
    def _concatenated(self) -> Ranking:
        """The best by the weighted sum of the channels, and at least one."""
        return self.shards.search(self._queries, 1 if self._is_adaptive else max(self.depth, 1))

    @property
    def _is_adaptive(self) -> bool:
        return self.config.fusion.rule == "adaptive" and len(self.config.weights) > 1

    @cached_property
    def own(self) -> np.ndarray:
        """The address of the row that is each query itself, or NO_ROW."""
        queries, best = self._queries, self._concatenated
        ceiling = sum(
            weights * np.square(queries.channels[name], dtype=float).sum(1)
            for name, weights in queries.weights.items()
        )
        return np.where(
            (best.scores[:, 0] >= SAME_IMAGE * ceiling) & (ceiling > 0),
            best.addresses[:, 0],
            NO_ROW,
        )

    def first_stage(self, channels: Channels | None = None) -> Ranked:
        """Rank by the config's fusion rule, for these queries or for `channels` in their place."""
        queries = Queries.in_space(channels or self.channels, self.config.weights)
        if self._is_adaptive:
            return Ranked(
                *fuse_adaptively(self.shards, queries, self.own, self.references, self.depth)
            )
        if channels or not self.depth:
            return Ranked(queries, self.shards.search(queries, self.depth))
        return Ranked(queries, self._concatenated)
