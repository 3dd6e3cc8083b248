"""Scans lists of one-byte codes for many queries at once, so that each list is read only once.

Scores are integers here, in a unit of each query's own. A key is a score's 32 bits followed by a
row's or a list's number, so no two keys are equal.
"""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from .kernels import kernel
from .ranking import NO_ROW
from .tiles import LANES, ROWS, STEP, multiply_tile

LEAST_UNIT = 2.0**-28  # so that scores fit 32 bits when the codes span almost nothing
LOWEST = -(1 << 30)
NO_KEY, NUMBER = LOWEST << 32, (1 << 32) - 1
BLOCK_SCORES = 1 << 19
LEAST_QUERIES_FOR_A_THREAD = 2 * LANES


@dataclass(frozen=True)
class ByteLists:
    """A row is its list's centre + `origin` + `spacing` * its code. It has at least STEP values."""

    centres: np.ndarray
    origin: np.ndarray
    spacing: np.ndarray
    pointers: np.ndarray  # to each list's codes, which the caller keeps alive
    starts: np.ndarray  # [lists + 1]: where each list begins in `labels`
    labels: np.ndarray  # rows labelled NO_ROW are passed over

    def top(
        self, queries: np.ndarray, k: int, probes: int, threads: int
    ) -> tuple[np.ndarray, np.ndarray]:
        """Rough scores and labels [queries, k] from each query's `probes` nearest lists.

        The best come first; -inf and NO_ROW follow where the rows run out.
        """
        weights = queries * self.spacing
        units = np.maximum(np.abs(weights).max(1) / 127, LEAST_UNIT)
        rounded = np.rint(weights / units[:, None]).astype(np.int8)
        scaled = queries / units[:, None]
        nearest = self._nearest_lists(scaled, min(probes, len(self.centres)))
        # Measured from the middle of the codes' range, the errors of rounding have no common part.
        offsets = (scaled @ (self.origin + 128 * self.spacing)).astype(np.int64)
        offsets -= 128 * rounded.sum(1)
        steps, keys = _in_steps(rounded), np.full((len(queries), 2 * k), NO_KEY)

        def scan(part: slice) -> None:
            visits = _by_list(nearest[part], offsets[part], len(self.centres))
            lists = self.pointers, self.starts, self.labels, len(self.origin)
            _scan(*lists, steps[part], *visits, keys[part])
            keys[part].sort()

        size = max(-(-len(queries) // threads), LEAST_QUERIES_FOR_A_THREAD)
        with ThreadPoolExecutor(threads) as pool:
            parts = (slice(at, at + size) for at in range(size, len(queries), size))
            others = pool.map(scan, parts)
            scan(slice(size))
            list(others)
        best = keys[:, : k - 1 : -1]
        found = best != NO_KEY
        return (
            np.where(found, (best >> 32).astype(np.float32) * units[:, None], -np.inf),
            np.where(found, self.labels[best & NUMBER], NO_ROW),
        )

    def _nearest_lists(self, queries: np.ndarray, count: int) -> np.ndarray:
        keys = np.empty((len(queries), count), np.int64)
        size = max(BLOCK_SCORES // len(self.centres), 64)
        for at in range(0, len(queries), size):
            _best_columns(queries[at : at + size] @ self.centres.T, keys[at : at + size])
        return keys


def _in_steps(queries: np.ndarray) -> np.ndarray:
    """int32 [queries, steps]. The last step is zero where it overlaps the one before."""
    width = queries.shape[1]
    padded = np.insert(queries, [width - width % STEP] * (-width % STEP), 0, axis=1)
    return np.ascontiguousarray(padded).view(np.int32)


@kernel
def _keep_best(keys: np.ndarray, k: int) -> int:
    """Move the k highest to the front, and return a key that only they reach.

    Bisection is several times faster than a heap or quickselect here, since counting vectorises.
    """
    low = high = keys[0]
    for number in range(len(keys)):
        low, high = min(low, keys[number]), max(high, keys[number])
    reaching = len(keys)
    while reaching > k:
        middle, count = high - (high - low) // 2, 0
        for number in range(len(keys)):
            count += keys[number] >= middle
        if count >= k:
            low, reaching = middle, count
        else:
            high = middle - 1
    kept = np.uint64(0)
    for number in range(len(keys)):
        key = keys[kept] = keys[number]
        kept += np.uint64(key >= low)
    return low


@kernel
def _best_columns(scores: np.ndarray, best: np.ndarray) -> None:
    keys = np.empty(scores.shape[1], np.int64)
    for query in range(len(scores)):
        for column in range(len(keys)):
            keys[column] = np.int64(np.int32(scores[query, column])) << 32 | column
        _keep_best(keys, best.shape[1])
        for column in range(best.shape[1]):
            best[query, column] = keys[column]


@kernel
def _by_list(nearest: np.ndarray, offsets: np.ndarray, lists: int) -> tuple[np.ndarray, np.ndarray]:
    """[visits, 2]: a query and what it adds to that list's products; and where each list's end."""
    ends, visits = np.zeros(lists + 1, np.int64), np.empty((nearest.size, 2), np.int32)
    for key in nearest.flat:
        ends[(key & NUMBER) + 1] += 1
    for number in range(lists):
        ends[number + 1] += ends[number]
    for query in range(len(nearest)):
        for key in nearest[query]:
            visit = ends[key & NUMBER]
            visits[visit, 0], visits[visit, 1] = query, (key >> 32) + offsets[query]
            ends[key & NUMBER] += 1
    return visits, ends[:lists]


@kernel
def _scan(
    pointers: np.ndarray,
    starts: np.ndarray,
    labels: np.ndarray,
    width: int,
    queries: np.ndarray,
    visits: np.ndarray,
    ends: np.ndarray,
    keys: np.ndarray,
) -> None:
    """Collects in each row of `keys` what beats its floor, and keeps the better half when full."""
    k, filled = keys.shape[1] // 2, np.zeros(len(keys), np.int32)
    floors, lane_floors = np.full(len(keys), LOWEST, np.int32), np.zeros(LANES, np.int32)
    packed, bases = np.zeros((queries.shape[1], LANES), np.int32), np.zeros(LANES, np.int32)
    sums, above = np.zeros(ROWS * LANES, np.int32), np.zeros(ROWS * LANES // 64, np.uint64)
    for number in range(len(pointers)):
        start, stop = starts[number], starts[number + 1]
        for first in range(ends[number - 1] if number else 0, ends[number], LANES):
            lane_floors[:] = np.iinfo(np.int32).max
            for lane in range(min(LANES, ends[number] - first)):
                query, bases[lane] = visits[first + lane, 0], visits[first + lane, 1]
                lane_floors[lane] = floors[query]
                for step in range(len(packed)):
                    packed[step, lane] = queries[query, step]
            for row in range(start, stop, ROWS):
                address = pointers[number] + (row - start) * width
                multiply_tile(address, stop - row, width, packed, bases, lane_floors, sums, above)
                for word in range(len(above)):
                    bits = above[word]
                    while bits:
                        cell = 64 * word + int(np.int64(trailing_zeros(bits)))
                        bits &= bits - np.uint64(1)
                        place, lane = row + cell // LANES, cell % LANES
                        if place >= stop or labels[place] == NO_ROW:
                            continue
                        query = visits[first + lane, 0]
                        keys[query, filled[query]] = np.int64(sums[cell]) << 32 | place
                        filled[query] += 1
                        if filled[query] == 2 * k:
                            floors[query] = lane_floors[lane] = _keep_best(keys[query], k) >> 32
                            filled[query] = k
    for query in range(len(keys)):
        keys[query, filled[query] :] = NO_KEY
