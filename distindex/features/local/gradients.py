"""Gradients, their orientation votes and RootSIFT normalisation, for patches and dense grids."""

import math

from .lanes import Array, at, f32, lane_count, lane_sum, put, shared, sync

ORIENTATIONS = 8
CELLS = 4
SIFT_DIMS = CELLS * CELLS * ORIENTATIONS
CLIP = 0.2
# Below this length a histogram is the rounding noise of a flat region, which no two devices share.
FLAT_HISTOGRAM = 0.05


@shared
def gradient(pixels: Array, index: int, width: int) -> tuple[float, float]:
    """Twice the gradient at the centre of the 2 x 2 block whose first pixel is `index`."""
    falling = at(pixels, index + width + 1) - at(pixels, index)
    rising = at(pixels, index + 1) - at(pixels, index + width)
    return falling + rising, falling - rising


@shared
def polar(x: float, y: float) -> tuple[float, float]:
    """A vector's length, and its angle in eighths of a turn, from 0 to 8, within 0.25 degrees."""
    tangent = min(abs(x), abs(y)) / (max(abs(x), abs(y)) + f32(1e-12))
    angle = tangent * (f32(1.3476) - f32(0.3476) * tangent)
    angle = f32(2) - angle if abs(y) > abs(x) else angle
    angle = f32(4) - angle if x < f32(0) else angle
    angle = f32(8) - angle if y < f32(0) else angle
    return f32(math.sqrt(x * x + y * y)), angle


@shared
def vote(length: float, angle: float, orientation: int) -> float:
    """The part of a gradient that falls to one of the eight orientation bins."""
    distance = abs(angle - f32(orientation))
    distance = min(distance, f32(ORIENTATIONS) - distance)
    return max(length - length * distance, f32(0))


@shared
def write_root_sift(lane: int, scratch: Array, histogram: int, out: Array, row: int) -> None:
    """L2, clip, L1 and square root of the histogram in `scratch`. A flat region gives zeros."""
    sync()
    energy = f32(0)
    for dim in range(lane, SIFT_DIMS, lane_count()):
        energy += at(scratch, histogram + dim) * at(scratch, histogram + dim)
    length = f32(math.sqrt(lane_sum(energy)))
    ceiling = f32(CLIP) * length
    total = f32(0)
    for dim in range(lane, SIFT_DIMS, lane_count()):
        total += min(at(scratch, histogram + dim), ceiling)
    total = lane_sum(total)
    scale = f32(1) / total if length > f32(FLAT_HISTOGRAM) else f32(0)
    for dim in range(lane, SIFT_DIMS, lane_count()):
        share = min(at(scratch, histogram + dim), ceiling) * scale
        put(out, row * SIFT_DIMS + dim, f32(math.sqrt(share)))
