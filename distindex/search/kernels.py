"""Numba loops over float16 rows, which NumPy would first copy and convert."""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import njit, types
from numba.extending import intrinsic

# Sums may be reordered: those that must be repeatable are exact in any order.
kernel = njit(cache=True, nogil=True, fastmath={"reassoc", "contract"})


def bits_of(values: np.ndarray) -> np.ndarray:
    """Numba has no float16. The view is read-only, so that mapped files need no second kernel."""
    bits = np.ascontiguousarray(values).view(np.uint16)
    bits.flags.writeable = False
    return bits


@intrinsic
def _widened(typing_context: Any, bits: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.fpext(builder.bitcast(args[0], ir.HalfType()), ir.FloatType())

    return types.float32(types.uint16), generate


@kernel
def _dot(first: np.ndarray, second: np.ndarray) -> float:
    total = 0.0
    for dim in range(len(first)):
        total += np.float64(_widened(first[dim]) * _widened(second[dim]))
    return total


@kernel
def widen(values: np.ndarray, rows: np.ndarray, out: np.ndarray, start: int, dims: int) -> None:
    """Write the rows' first `dims` values from column `start`, at unit length if that cuts them."""
    for number in range(len(rows)):
        row, target = values[rows[number], :dims], out[number, start : start + dims]
        energy = _dot(row, row) if dims < values.shape[1] else 1.0
        scale = np.float32(energy**-0.5 if energy else 0)
        for dim in range(dims):
            target[dim] = _widened(row[dim]) * scale


@kernel
def pair_cosines(
    queries: np.ndarray, askers: np.ndarray, values: np.ndarray, rows: np.ndarray, out: np.ndarray
) -> None:
    """Of queries[askers] with values[rows], which are cut to the queries' width as in `widen`."""
    dims = queries.shape[1]
    for pair in range(len(rows)):
        row = values[rows[pair], :dims]
        energy = _dot(row, row) if dims < values.shape[1] else 1.0
        out[pair] = _dot(queries[askers[pair]], row) / np.sqrt(energy) if energy else 0


@kernel
def tally_clear(
    scores: np.ndarray, limits: np.ndarray, error: float, tiers: np.ndarray, counts: np.ndarray
) -> np.ndarray:
    """Count each of `scores` [queries, rows] at the first of the rising `limits` that it is under.

    Scores under all limits are left out. So are those within `error` of one, whose flat positions
    are returned.
    """
    close, found = np.empty(scores.size, np.int64), 0
    for query in range(len(scores)):
        own, row = limits[query], scores[query]
        floor = np.float32(own[0] - 2 * error)
        for column in range(len(row)):
            if row[column] >= floor:
                passed = np.searchsorted(own, row[column] - error)
                if passed < len(own) and own[passed] <= row[column] + error:
                    close[found] = query * len(row) + column
                    found += 1
                else:
                    counts[query, passed, tiers[column]] += 1
    return close[:found]


@kernel
def tally_exact(
    askers: np.ndarray,
    scores: np.ndarray,
    id_places: np.ndarray,
    tiers: np.ndarray,
    limits: np.ndarray,
    limit_ids: np.ndarray,
    counts: np.ndarray,
) -> None:
    """As `tally_clear`. A row passes an equal limit if its id comes first: `id_places` of the
    limits' ids are not after it."""
    for pair in range(len(askers)):
        query = askers[pair]
        low, high = 0, limits.shape[1]
        while low < high:
            middle = (low + high) // 2
            limit, score = limits[query, middle], scores[pair]
            if score > limit or (score == limit and id_places[pair] <= limit_ids[query, middle]):
                low = middle + 1
            else:
                high = middle
        counts[query, low, tiers[pair]] += 1
