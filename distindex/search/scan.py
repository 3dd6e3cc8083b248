"""Scores every row of a shard in float32, a block at a time, to find the best or to count."""

from collections.abc import Iterator
from contextlib import contextmanager

import faiss
import numpy as np

from .counting import Limits
from .kernels import tally_clear, tally_exact
from .rows import ShardRows
from .scoring import Queries

ERROR = 2e-5  # well above what float32 loses in a product of unit vectors
BLOCK_SCORES = 1 << 20


def scan_top(
    rows: ShardRows, queries: Queries, k: int, first: int = 0
) -> tuple[np.ndarray, np.ndarray]:
    """Scores and positions [queries, at most k] of the best rows from position `first` on."""
    k = min(k, len(rows) - first)
    if k == 0:
        return np.empty((len(queries), 0), np.float32), np.empty((len(queries), 0), int)
    heap = faiss.ResultHeap(len(queries), k, keep_max=True)
    with _one_faiss_thread():
        for start, scores in _scored_blocks(rows, queries, first):
            heap.heaps.addn(scores.shape[1], faiss.swig_ptr(scores), int(start))
        heap.finalize()
    return heap.D, heap.I


@contextmanager
def _one_faiss_thread() -> Iterator[None]:
    """Its threads and NumPy's spin while they wait, so taking turns slows both several times."""
    threads = faiss.omp_get_max_threads()
    faiss.omp_set_num_threads(1)
    try:
        yield
    finally:
        faiss.omp_set_num_threads(threads)


def count_above(
    rows: ShardRows, queries: Queries, limits: Limits, tiers: np.ndarray, tier_count: int
) -> np.ndarray:
    """[queries, n, tiers]: the rows that rank before each limit. `tiers` is by position.

    Only rows that come close to a limit are scored exactly.
    """
    passed = np.zeros((len(queries), limits.scores.shape[1] + 1, tier_count), np.int32)
    limit_scores = np.unique(np.append(limits.scores, np.inf))
    for start, scores in _scored_blocks(rows, queries):
        own_tiers = tiers[start : start + scores.shape[1]]
        close = tally_clear(scores, limits.scores, ERROR, own_tiers, passed)
        if not len(close):
            continue
        askers, columns = np.divmod(close, scores.shape[1])
        exact = rows.scores(queries, askers, start + columns)
        tied = limit_scores[np.searchsorted(limit_scores, exact)] == exact
        id_places = np.zeros(scores.shape[1], int)  # they matter only in a tie
        if len(named := np.flatnonzero(np.bincount(columns[tied]))):
            ids = rows.records(start + named, ["id"])["id"].to_numpy()
            id_places[named] = np.searchsorted(limits.ids, ids, "right")
        rows_met = exact, id_places[columns], own_tiers[columns]
        tally_exact(askers, *rows_met, limits.scores, limits.id_numbers, passed)
    return passed[:, :0:-1].cumsum(1, dtype=np.int32)[:, ::-1]


def _scored_blocks(
    rows: ShardRows, queries: Queries, first: int = 0
) -> Iterator[tuple[int, np.ndarray]]:
    dims, askers = queries.dims, np.arange(len(queries))[:, None]
    matrix = queries.weighted(0 if queries.product else 1)
    cuts = np.cumsum(list(dims.values()))[:-1]
    for start, block in rows.blocks(dims, queries.rotations, first, BLOCK_SCORES // len(queries)):
        if not queries.product:
            yield start, matrix @ block.T
            continue
        pairs = zip(np.split(matrix, cuts, 1), np.split(block, cuts, 1), strict=True)
        yield (
            start,
            queries.combine((ours @ theirs.T for ours, theirs in pairs), askers).astype(np.float32),
        )
