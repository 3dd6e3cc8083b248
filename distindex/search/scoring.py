"""Exact scores, which are the same to the last bit however rows and queries are batched.

Stored channels and queries are float16 vectors of at most unit length. Their products are multiples
of 2^-48 and all partial sums stay below 2, so float64 holds them exactly, in any order of addition.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from ..storage.vectors import Channels

Rows = np.ndarray | slice


def take(channels: Channels, rows: Rows) -> Channels:
    return {name: values[rows] for name, values in channels.items()}


@dataclass(frozen=True)
class Queries:
    """Vectors and the space to score them in: the fused vector, or one channel with weight 1."""

    channels: Channels
    weights: Mapping[str, np.ndarray]  # [queries] for each channel that counts
    product: bool = False  # of (1 + cosine) / 2 to the power of the weights, not their weighted sum

    @classmethod
    def in_space(cls, channels: Channels, space: Mapping[str, float]) -> "Queries":
        weights = {name: np.full(len(channels[name]), float(space[name])) for name in sorted(space)}
        return cls({name: channels[name] for name in weights}, weights)

    def __len__(self) -> int:
        return len(next(iter(self.weights.values())))

    def __getitem__(self, rows: Rows) -> "Queries":
        return replace(self, channels=take(self.channels, rows), weights=take(self.weights, rows))

    def alone(self, channel: str) -> "Queries":
        return Queries.in_space(self.channels, {channel: 1})

    def scores(self, rows: Channels) -> np.ndarray:
        """[queries, rows]"""
        total = np.zeros(())
        for name, weights in self.weights.items():
            cosines = np.asarray(self.channels[name], np.float64) @ rows[name].astype(np.float64).T
            terms = np.log(np.maximum((1 + cosines) / 2, 1e-9)) if self.product else cosines
            total = total + weights[:, None] * terms
        return np.exp(total) if self.product else total


def best_of(
    lists: Sequence[tuple[np.ndarray, np.ndarray]], k: int
) -> tuple[np.ndarray, np.ndarray]:
    """The k highest of several (scores, labels) pairs, each [queries, any], in falling order."""
    scores, labels = (np.hstack(arrays) for arrays in zip(*lists, strict=True))
    order = np.argsort(-scores, axis=1)[:, :k]
    return np.take_along_axis(scores, order, 1), np.take_along_axis(labels, order, 1)
