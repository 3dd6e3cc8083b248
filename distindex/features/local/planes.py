"""Grey planes of mixed sizes in one flat buffer, and the kernels that blur and resample them.

A table gives each plane as (offset in the buffer, height, width). Row kernels get as many items
for every image as the tallest needs, and that number as their last argument. The items past an
image's last row return at once.
"""

import functools
from typing import Any

import numpy as np
import torch

from .lanes import Array, Kernel, at, f32, i32, kernel, lane_count, put, shared, sync
from .launch import launch

BLUR_RADIUS = 6
BLUR_ROWS = 4
TILE = 512
_TAPS = 2 * BLUR_RADIUS + 1
_BLUR_STRIDE = TILE + 16

Plane = tuple[int, int, int]
_Sums = tuple[float, float, float, float]


def lay_out(sizes: np.ndarray, depth: int = 1) -> tuple[np.ndarray, int]:
    """The table [..., 3] of planes of `sizes` [..., 2] laid end to end, and their total length."""
    lengths = sizes.prod(-1) * depth
    ends = lengths.cumsum().reshape(lengths.shape)
    return np.concatenate([(ends - lengths)[..., None], sizes], -1), int(lengths.sum())


def launch_rows(body: Kernel, sizes: np.ndarray, *args: Any, band: int = 1) -> None:
    """Launch an item for each `band` rows of planes of `sizes` [images, 2]."""
    tallest = -(-int(sizes[:, 0].max()) // band)
    launch(body, len(sizes) * tallest, *args, tallest)


@functools.cache
def gaussian_taps(sigma: float, device: torch.device) -> torch.Tensor:
    taps = np.exp(-0.5 * (np.arange(-BLUR_RADIUS, BLUR_RADIUS + 1) / sigma) ** 2)
    return torch.tensor(taps / taps.sum(), dtype=torch.float32, device=device)


@shared
def image_and_row(item: int, tallest: int) -> tuple[int, int]:
    image = item // tallest
    return image, item - image * tallest


@shared
def plane_of(table: Array, image: int) -> Plane:
    return table[image, 0], table[image, 1], table[image, 2]


@shared
def interpolate(pixels: Array, plane: Plane, x: float, y: float) -> float:
    """The bilinear value at (x, y) of a plane of at least 2 x 2, whose edges extend outwards."""
    corner, right, down = locate(plane, x, y)
    return blend(pixels, corner, plane[2], right, down)


@shared
def locate(plane: Plane, x: float, y: float) -> tuple[int, float, float]:
    """The first pixel of the 2 x 2 block around (x, y), and the way from it, right and down."""
    offset, height, width = plane
    x = min(max(x, f32(0)), f32(width) - f32(1.001))
    y = min(max(y, f32(0)), f32(height) - f32(1.001))
    column, row = i32(x), i32(y)
    return i32(offset + row * width + column), x - f32(column), y - f32(row)


@shared
def blend(pixels: Array, corner: int, width: int, right: float, down: float) -> float:
    top, bottom = at(pixels, corner), at(pixels, corner + width)
    top += right * (at(pixels, corner + 1) - top)
    bottom += right * (at(pixels, corner + width + 1) - bottom)
    return top + down * (bottom - top)


@kernel(scratch=BLUR_ROWS * _BLUR_STRIDE)
def blur_band(item: int, lane: int, scratch: Array, args: Any) -> None:
    """Blur four rows, which share their reads, down the columns into scratch and then along."""
    pixels, sources, targets, taps, bands = args
    image, band = image_and_row(item, bands)
    source, height, width = plane_of(sources, image)
    top = band * BLUR_ROWS
    if top >= height:
        return
    for start in range(0, width, TILE):
        length = min(TILE, width - start)
        origin = start - BLUR_RADIUS  # the column that a scratch row starts with
        first, end = max(origin, 0), min(start + length + BLUR_RADIUS, width)
        for x in range(first + lane, end, lane_count()):
            _blur_column(pixels, (source + x, height, width), top, taps, scratch, x - origin)
        sync()
        for row in range(BLUR_ROWS):
            zero = row * _BLUR_STRIDE - origin
            for x in range(origin + lane, first, lane_count()):
                put(scratch, zero + x, at(scratch, zero + first))
            for x in range(end + lane, start + length + BLUR_RADIUS, lane_count()):
                put(scratch, zero + x, at(scratch, zero + end - 1))
        sync()
        for row in range(min(BLUR_ROWS, height - top)):
            target = targets[image, 0] + (top + row) * width + start
            for x in range(lane, length, lane_count()):
                total = f32(0)
                for tap in range(_TAPS):
                    total += taps[tap] * at(scratch, row * _BLUR_STRIDE + x + tap)
                put(pixels, target + x, total)
        sync()


@shared
def _blur_column(
    pixels: Array, column: Plane, top: int, taps: Array, out: Array, index: int
) -> None:
    # In four steps: LLVM vectorises the caller's loop only if it unrolls these, and they are short.
    sums = f32(0), f32(0), f32(0), f32(0)
    sums = _add_taps(pixels, column, top, taps, 0, sums)
    sums = _add_taps(pixels, column, top, taps, 4, sums)
    sums = _add_taps(pixels, column, top, taps, 8, sums)
    first, second, third, fourth = _add_taps(pixels, column, top, taps, 12, sums)
    put(out, index, first)
    put(out, index + _BLUR_STRIDE, second)
    put(out, index + 2 * _BLUR_STRIDE, third)
    put(out, index + 3 * _BLUR_STRIDE, fourth)


@shared
def _add_taps(
    pixels: Array, column: Plane, top: int, taps: Array, start: int, sums: _Sums
) -> _Sums:
    offset, height, width = column
    first, second, third, fourth = sums
    for step in range(4):
        tap = start + step
        value = at(pixels, offset + min(max(top + tap - BLUR_RADIUS, 0), height - 1) * width)
        first += _weigh(taps, tap, value)
        second += _weigh(taps, tap - 1, value)
        third += _weigh(taps, tap - 2, value)
        fourth += _weigh(taps, tap - 3, value)
    return first, second, third, fourth


@shared
def _weigh(taps: Array, tap: int, value: float) -> float:
    return at(taps, tap) * value if 0 <= tap < _TAPS else f32(0)


@kernel(scratch=TILE)
def resample_row(item: int, lane: int, scratch: Array, args: Any) -> None:
    """Target pixel (x, y) takes the source's value at (x, y) times `step`."""
    pixels, sources, resampled, targets, step, tallest = args
    image, y = image_and_row(item, tallest)
    target, height, width = plane_of(targets, image)
    if y >= height:
        return
    source = plane_of(sources, image)
    for start in range(0, width, TILE):
        length = min(TILE, width - start)
        for x in range(lane, length, lane_count()):
            value = interpolate(pixels, source, f32(i32(start + x)) * step, f32(y) * step)
            put(scratch, x, value)
        for x in range(lane, length, lane_count()):
            put(resampled, target + y * width + start + x, at(scratch, x))
