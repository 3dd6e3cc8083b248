"""Retrieval metrics of one query, from the ranks of its positives.

Ranks count from 0 and rise. A positive that is not in the index has the rank infinity.
"""

import numpy as np

CUTOFFS = (1, 2, 5, 10, 25, 50, 100, 250, 500, 1000)


def average_precision(ranks: np.ndarray) -> float:
    """By the trapezoid rule of the official Holidays and Oxford evaluators."""
    earlier = np.arange(len(ranks))
    before = np.where(ranks == 0, 1, earlier / np.maximum(ranks, 1))
    return float(np.mean((before + (earlier + 1) / (ranks + 1)) / 2))


def recall_at(ranks: np.ndarray, k: int) -> float:
    return float(np.mean(ranks < k))


def hit_at(ranks: np.ndarray, k: int) -> float:
    return float(ranks[0] < k)
