"""Ranks batches of queries in every way that a report shows, and keeps each query's metrics."""

from collections import defaultdict
from collections.abc import Hashable, Sequence

import numpy as np

from ..search.counting import Tiers
from ..search.shard_group import ShardGroup
from ..search.stages import Ranked
from ..storage.vectors import Channels
from .grid import Grid
from .metrics import CUTOFFS, Measures, Ranks
from .ranks import Judged
from .truth.judgement import Truth

FINAL = "final"
FIRST_STAGE = "first stage"
RECALL_DEPTH = 100
RECALL_QUERIES = 256


class Measurement:
    """A way to rank is FINAL, FIRST_STAGE, a protocol's name, a number of distractors, or a cut.

    A query that is never measured has found nothing.
    """

    def __init__(self, truth: Truth, grid: Grid, distractors: Sequence[int], tiers: Tiers) -> None:
        self.truth, self.grid, self.distractors, self._tiers = truth, grid, distractors, tiers
        self._protocols = {FINAL: truth.judgements, **truth.protocols}
        self._nothing = {
            way: Ranks(
                np.empty((len(judgements), 0)), np.array([len(one.relevant) for one in judgements])
            )
            for way, judgements in self._protocols.items()
        }
        self.positives = self._nothing[FINAL].positives
        self.measures: dict[Hashable, Measures] = defaultdict(self._nothing[FINAL].headline)
        self.measures |= {
            way: ranks.measures(truth.caps_precision) for way, ranks in self._nothing.items()
        }
        self.ranks: list[np.ndarray | None] = [None] * len(self.positives)  # FINAL, from 1
        self.recall_curve = np.zeros(CUTOFFS[-1])
        self._overlaps: list[float] = []

    def measure(
        self,
        shards: ShardGroup,
        numbers: np.ndarray,
        channels: Channels,
        first: Ranked,
        final: Ranked,
    ) -> None:
        """The queries of these numbers. `first` is exhaustive, and has no head."""
        judged = Judged(
            [[judgements[number] for number in numbers] for judgements in self._protocols.values()]
        )
        by_tier = shards.places(first.queries, judged.addresses, self._tiers).cumsum(2)
        places = by_tier[..., -1] if final is first else judged.places(shards, final)
        for protocol, way in enumerate(self._protocols):
            self._keep(
                way, numbers, judged.ranks(places, protocol).measures(self.truth.caps_precision)
            )
        ranks = judged.ranks(places)
        self.recall_curve += ranks.recall_curve()
        for number, found in zip(numbers, ranks.found, strict=True):
            self.ranks[number] = found[np.isfinite(found)].astype(np.int64) + 1

        self._keep(FIRST_STAGE, numbers, judged.ranks(by_tier[..., -1]).headline())
        for tier, count in enumerate(self.distractors):
            self._keep(count, numbers, judged.ranks(by_tier[..., tier]).headline())
        for cut in self.grid.cuts:
            queries = self.grid.queries(channels, cut)
            known = queries.dims == first.queries.dims and first.queries.are_in(
                {name: weights[0] for name, weights in queries.weights.items()}
            )
            places = by_tier[..., -1] if known else shards.places(queries, judged.addresses)[..., 0]
            self._keep(cut, numbers, judged.ranks(places).headline())

    def recall_sample(self, batch: int) -> int:
        """How many queries of a batch of this size should go to `compare`."""
        return min(-(-RECALL_QUERIES * batch // len(self.positives)), batch)

    def compare(self, fast: Ranked, exact: Ranked) -> None:
        """For the index's recall: the share of the exhaustive results that it also gives."""
        pairs = zip(fast.head.addresses, exact.head.addresses, strict=True)
        self._overlaps += [np.isin(wanted, found).mean() for found, wanted in pairs]

    @property
    def index_recall(self) -> float:
        return float(np.mean(self._overlaps))

    def _keep(self, way: Hashable, numbers: np.ndarray, measures: Measures) -> None:
        for name, values in measures.items():
            self.measures[way][name][numbers] = values
