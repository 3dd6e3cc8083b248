"""Finds the 2-D peaks of the Hessian's determinant, or of a stored measure, on a pyramid's levels.

A peak is one integer that packs, from the top bit down, its image, weakness, octave, level, row
and column. Sorting them groups the images and puts the strongest first, whatever the order in
which a GPU found them.
"""

import math
from typing import Any, NamedTuple

import torch

from .lanes import Array, at, f32, fetch_add, i64, kernel, lane_count, put, shared, sync
from .launch import launch
from .planes import TILE, image_and_row
from .pyramid import (
    LEVELS_PER_OCTAVE,
    SMALLEST_SEARCHED_SIDE,
    Pyramid,
    level_sigma,
    plane_number,
)

BORDER = 5
ROW_BIT, LEVEL_BIT, OCTAVE_BIT, WEAKNESS_BIT, IMAGE_BIT = 12, 24, 26, 30, 50
PIXELS_PER_EXPECTED_PEAK = 8  # photographs have a peak every 20 to 50 pixels


class Peaks(NamedTuple):
    packed: torch.Tensor  # sorted
    field: torch.Tensor  # with `stored`, what `response` takes
    stored: int


@shared
def pack_peak(image: int, strength: float, octave: int, level: int, y: int, x: int) -> int:
    weakness = i64((f32(24) - f32(math.log(strength))) * f32(1 << 15))
    place = (octave << OCTAVE_BIT) | (level << LEVEL_BIT) | (y << ROW_BIT) | x
    return (i64(image) << IMAGE_BIT) | (weakness << WEAKNESS_BIT) | place


@shared
def unpack_peak(peak: int) -> tuple[int, int, int, int, int]:
    """Image, octave, level, row and column."""
    octave, level = (peak >> OCTAVE_BIT) & 15, (peak >> LEVEL_BIT) & 3
    return peak >> IMAGE_BIT, octave, level, (peak >> ROW_BIT) & 4095, peak & 4095


@shared
def hessian(pixels: Array, index: int, width: int) -> float:
    """The determinant of the second derivatives at a pixel, not yet normalised for scale."""
    twice = f32(2) * at(pixels, index)
    xx = at(pixels, index - 1) + at(pixels, index + 1) - twice
    yy = at(pixels, index - width) + at(pixels, index + width) - twice
    below = at(pixels, index + width + 1) - at(pixels, index + width - 1)
    above = at(pixels, index - width + 1) - at(pixels, index - width - 1)
    xy = f32(0.25) * (below - above)
    return xx * yy - xy * xy


@shared
def response(field: Array, stored: int, index: int, width: int) -> float:
    """`field` holds a measure if `stored`, else the pixels to take the Hessian of."""
    return at(field, index) if stored else hessian(field, index, width)


@shared
def hessian_norm(level: int) -> float:
    sigma = level_sigma(level)
    return sigma * sigma * sigma * sigma


_STRIDE = TILE + 16
BAND = 16


@kernel(scratch=4 * _STRIDE)
def find_band_peaks(item: int, lane: int, scratch: Array, args: Any) -> None:
    """Walk down a band of rows, holding the last three rows of responses."""
    field, stored, tables, octave, bands, threshold, peaks, found = args
    image_level, band = image_and_row(item, bands)
    image, level = image_and_row(image_level, LEVELS_PER_OCTAVE)
    level += 1
    number = plane_number(octave, level)
    offset, height, width = (
        tables[number, image, 0],
        tables[number, image, 1],
        tables[number, image, 2],
    )
    top = BORDER + band * BAND
    if top >= height - BORDER or min(height, width) < SMALLEST_SEARCHED_SIDE:
        return
    norm = f32(1) if stored else hessian_norm(level)
    for start in range(BORDER, width - BORDER, TILE):
        length = min(TILE, width - BORDER - start)
        above, middle, below = _STRIDE, 2 * _STRIDE, 3 * _STRIDE
        for y in range(top - 2, min(top + BAND, height - BORDER)):
            above, middle, below = middle, below, above
            sync()
            for x in range(lane, length + 2, lane_count()):
                index = offset + (y + 1) * width + start - 1 + x
                put(scratch, below + x, norm * response(field, stored, index, width))
            sync()
            if y < top:
                continue
            for x in range(lane, length, lane_count()):
                put(scratch, x, _peak_strength(scratch, above + x, middle + x, below + x))
            for x in range(lane, length, lane_count()):
                strength = at(scratch, x)
                if strength >= threshold:
                    slot = fetch_add(found, 0, 1)
                    if slot < len(peaks):
                        put(peaks, slot, pack_peak(image, strength, octave, level, y, start + x))


@shared
def _peak_strength(rows: Array, above: int, middle: int, below: int) -> float:
    """The size of the response at the centre of a 3 x 3 block if it is an extremum, else 0."""
    centre = at(rows, middle + 1)
    sign = f32(1) if centre > f32(0) else f32(-1)
    earlier = max(
        max(sign * at(rows, above), sign * at(rows, above + 1)),
        max(sign * at(rows, above + 2), sign * at(rows, middle)),
    )
    later = max(
        max(sign * at(rows, middle + 2), sign * at(rows, below)),
        max(sign * at(rows, below + 1), sign * at(rows, below + 2)),
    )
    strength = sign * centre
    return strength if (strength > earlier) & (strength >= later) else f32(0)


def find_peaks(pyramid: Pyramid, threshold: float, measures: torch.Tensor | None = None) -> Peaks:
    """The peaks that reach `threshold` in `measures`, or else in |sigma^4 det H|."""
    field, stored = (pyramid.pixels, 0) if measures is None else (measures, 1)

    def scan(room: int) -> tuple[torch.Tensor, int]:
        peaks, found = pyramid.tables.new_empty(room), pyramid.tables.new_zeros(1)
        for octave in range(pyramid.searched_octaves):
            bands = math.ceil((pyramid.tallest(octave) - 2 * BORDER) / BAND)
            args = field, stored, pyramid.tables, octave, bands, f32(threshold), peaks, found
            launch(find_band_peaks, pyramid.images * LEVELS_PER_OCTAVE * bands, *args)
        return peaks, int(found)

    peaks, found = scan(pyramid.sizes[0].prod(1).sum() // PIXELS_PER_EXPECTED_PEAK + 1)
    if found > len(peaks):
        peaks, found = scan(found)
    return Peaks(peaks[:found].sort().values, field, stored)
