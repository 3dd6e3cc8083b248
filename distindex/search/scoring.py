"""Exact scores, which are the same to the last bit however rows and queries are batched.

Stored channels and queries are float16 vectors of at most unit length. Their products are multiples
of 2^-48 and all partial sums stay below 2, so float64 holds them exactly, in any order of addition.
"""

from collections.abc import Mapping, Sequence

import numpy as np

from ..storage.vectors import Channels

# Channel -> weight. The fused vector is a space, and so is one channel with weight 1.
Space = Mapping[str, float]


def all_scores(queries: Channels, rows: Channels, space: Space) -> np.ndarray:
    """[queries, rows]"""
    return sum(  # type: ignore[return-value]
        space[name] * (np.asarray(queries[name], np.float64) @ np.asarray(rows[name], np.float64).T)
        for name in sorted(space)
    )


def count_of(channels: Channels) -> int:
    return len(next(iter(channels.values())))


def take(channels: Channels, rows: np.ndarray | slice) -> Channels:
    return {name: values[rows] for name, values in channels.items()}


def best_of(
    lists: Sequence[tuple[np.ndarray, np.ndarray]], k: int
) -> tuple[np.ndarray, np.ndarray]:
    """The k highest of several (scores, labels) pairs, each [queries, any], in falling order."""
    scores, labels = (np.hstack(arrays) for arrays in zip(*lists, strict=True))
    order = np.argsort(-scores, axis=1)[:, :k]
    return np.take_along_axis(scores, order, 1), np.take_along_axis(labels, order, 1)
