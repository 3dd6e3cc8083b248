"""Confidence intervals and a paired test, by seeded resampling of the queries."""

from collections.abc import Iterator

import numpy as np

RESAMPLES = 2000
SIGN_FLIPS = 9999
CONFIDENCE = 0.95
BATCH_DRAWS = 1 << 21
MOST_RESAMPLED = 50_000  # for more queries, the mean is as good as normal
NORMAL_QUANTILE = 1.959964


def intervals(values: np.ndarray, seed: int) -> np.ndarray:
    """[metrics, 2]: percentile bootstrap intervals for the means of `values` [queries, metrics]."""
    count, random = len(values), np.random.default_rng(seed)
    if count > MOST_RESAMPLED:
        reach = NORMAL_QUANTILE * values.std(0) / count**0.5
        return values.mean(0)[:, None] + reach[:, None] * [-1, 1]
    means = []
    for size in _batch_sizes(RESAMPLES, count):
        draws = random.integers(count, size=(size, count)) + count * np.arange(size)[:, None]
        means.append(
            np.bincount(draws.ravel(), minlength=draws.size).reshape(size, count) @ values / count
        )
    return np.quantile(np.vstack(means), [(1 - CONFIDENCE) / 2, (1 + CONFIDENCE) / 2], axis=0).T


def paired_p_value(differences: np.ndarray, seed: int) -> float:
    """Two-sided: how often random signs give a sum as far from zero as that of `differences`."""
    differences, random = differences[differences != 0], np.random.default_rng(seed)
    observed, reached = abs(differences.sum()) - 1e-9, 0
    for size in _batch_sizes(SIGN_FLIPS, len(differences)):
        flipped = random.integers(2, size=(size, len(differences)), dtype=bool) @ differences
        reached += int((abs(differences.sum() - 2 * flipped) >= observed).sum())
    return (reached + 1) / (SIGN_FLIPS + 1)


def _batch_sizes(total: int, queries: int) -> Iterator[int]:
    size = max(BATCH_DRAWS // max(queries, 1), 1)
    return (min(size, total - start) for start in range(0, total, size))
