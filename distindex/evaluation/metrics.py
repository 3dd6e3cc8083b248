"""Retrieval metrics of many queries at once, from the ranks of their positives."""

from dataclasses import dataclass

import numpy as np

CUTOFFS = (1, 2, 5, 10, 25, 50, 100, 250, 500, 1000)
PRECISION_CUTOFFS = (1, 5, 10, 25, 50, 100)
NS_CUTOFF = 4

Measures = dict[str, np.ndarray]  # [queries] by name, such as `ap` or `recall@10`


@dataclass(frozen=True)
class Ranks:
    """A query without positives has NaN for every metric."""

    found: np.ndarray  # [queries, any]: from 0 and rising, then infinity
    positives: np.ndarray  # [queries], with those that are not in the index

    def average_precision(self) -> np.ndarray:
        """By the trapezoid rule of the official Holidays and Oxford evaluators."""
        earlier = np.arange(self.found.shape[1])
        before = np.where(self.found == 0, 1, earlier / np.maximum(self.found, 1))
        return self._per_positive(((before + (earlier + 1) / (self.found + 1)) / 2).sum(1))

    def recall(self, k: int) -> np.ndarray:
        return self._per_positive((self.found < k).sum(1))

    def precision(self, k: int, capped: bool) -> np.ndarray:
        """`capped` lowers k to the rank of the last positive, as the revisited protocols do."""
        within = (self.found < k).sum(1)
        last = np.where(self.found < k, self.found, 0).max(1, initial=0) + 1
        depth = np.where(capped & (within == self.positives), last, k)
        return np.where(self.positives > 0, within / depth, np.nan)

    def recall_curve(self) -> np.ndarray:
        """The sum of the queries' recall, for each K from 1 to the last cut-off."""
        queries, slots = np.nonzero(self.found < CUTOFFS[-1])
        ranks = self.found[queries, slots].astype(int)
        return np.bincount(ranks, 1 / self.positives[queries], CUTOFFS[-1]).cumsum()

    def headline(self) -> Measures:
        return {"ap": self.average_precision(), "ns": NS_CUTOFF * self.recall(NS_CUTOFF)}

    def measures(self, caps_precision: bool) -> Measures:
        recalls = {k: self.recall(k) for k in CUTOFFS}
        return {
            **self.headline(),
            **{f"recall@{k}": recall for k, recall in recalls.items()},
            **{f"hit@{k}": np.sign(recall) for k, recall in recalls.items()},
            **{f"precision@{k}": self.precision(k, caps_precision) for k in PRECISION_CUTOFFS},
        }

    def _per_positive(self, totals: np.ndarray) -> np.ndarray:
        return totals / np.where(self.positives > 0, self.positives, np.nan)
