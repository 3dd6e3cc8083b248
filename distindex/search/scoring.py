"""Queries, and how their cosines with a row become a score.

Stored channels and queries are float16 vectors of at most unit length. Their products are multiples
of 2^-48 and all partial sums stay below 2, so float64 holds them exactly, in any order of addition.
Exact scores are therefore the same to the last bit however rows and queries are batched.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from ..storage.vectors import Channels, unit_rows

Rows = np.ndarray | slice
Space = Mapping[str, float]  # a weight for each channel that counts


def take(channels: Channels, rows: Rows) -> Channels:
    return {name: values[rows] for name, values in channels.items()}


@dataclass(frozen=True)
class Rotation:
    """Puts a channel that is stored whole into PCA order, so that an analysis can cut it short."""

    key: str
    centre: np.ndarray
    axes: np.ndarray

    def __call__(self, values: np.ndarray) -> np.ndarray:
        return unit_rows((values - self.centre) @ self.axes.T * values.any(1, keepdims=True))


@dataclass(frozen=True)
class Queries:
    """A channel that is narrower than the stored one meets that many of its leading dimensions."""

    channels: Channels
    weights: Mapping[str, np.ndarray]  # [queries] for each channel that counts
    product: bool = False  # of (1 + cosine) / 2 to the power of the weights, not their weighted sum
    rotations: Mapping[str, Rotation] = field(default_factory=dict)  # for the stored channels

    @classmethod
    def in_space(cls, channels: Channels, space: Space) -> "Queries":
        weights = {name: np.full(len(channels[name]), float(space[name])) for name in sorted(space)}
        return cls({name: channels[name] for name in weights}, weights)

    def __len__(self) -> int:
        return len(next(iter(self.weights.values())))

    def __getitem__(self, rows: Rows) -> "Queries":
        return replace(self, channels=take(self.channels, rows), weights=take(self.weights, rows))

    @property
    def dims(self) -> dict[str, int]:
        return {name: self.channels[name].shape[1] for name in self.weights}

    @property
    def nbytes(self) -> int:
        return sum(values.nbytes for values in self.channels.values())

    def alone(self, channel: str) -> "Queries":
        return Queries.in_space(self.channels, {channel: 1})

    def are_blank(self) -> np.ndarray:
        return ~np.any([self.channels[name].any(1) for name in self.weights], 0)

    def are_in(self, space: Space) -> bool:
        return (
            not self.product
            and self.weights.keys() == space.keys()
            and all(np.allclose(self.weights[name], weight) for name, weight in space.items())
        )

    def weighted(self, power: float = 1) -> np.ndarray:
        """float32 [queries, all dims]: the channels side by side, times weight^power."""
        scaled = [
            self.channels[name].astype(np.float32) * (weights[:, None] ** power).astype(np.float32)
            for name, weights in self.weights.items()
        ]
        return np.hstack(scaled)

    def combine(self, cosines: Iterable[np.ndarray], askers: np.ndarray) -> np.ndarray:
        """Scores, from each channel's cosines and the number of the query that each belongs to."""
        total = np.zeros(())
        for weights, values in zip(self.weights.values(), cosines, strict=True):
            terms = np.log(np.maximum((1 + values) / 2, 1e-9)) if self.product else values
            total = total + weights[askers] * terms
        return np.exp(total) if self.product else total


def best_of(
    lists: Sequence[tuple[np.ndarray, np.ndarray]], k: int
) -> tuple[np.ndarray, np.ndarray]:
    """The k highest of several (scores, labels) pairs, each [queries, any] and in falling order."""
    if len(lists) == 1:
        return lists[0][0][:, :k], lists[0][1][:, :k]
    scores, labels = (np.hstack(arrays) for arrays in zip(*lists, strict=True))
    order = np.argsort(-scores, axis=1)[:, :k]
    return np.take_along_axis(scores, order, 1), np.take_along_axis(labels, order, 1)
