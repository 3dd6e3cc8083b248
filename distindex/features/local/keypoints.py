"""Turns peaks into keypoints: a scale for each, sub-pixel positions, the cap, and no duplicates.

A keypoint is a float32 row (image, x, y, sigma) in image pixels. Rows are grouped by image,
strongest first.
"""

import math
from typing import Any

import torch

from .lanes import WARP, Array, Kernel, at, f32, kernel, lane_count, lane_sum, shared
from .launch import launch
from .peaks import Peaks, hessian_norm, response, unpack_peak
from .planes import interpolate
from .pyramid import Pyramid, find_level, level_sigma

IMAGE, X, Y, SIGMA = range(4)
_Field = tuple[Array, int]  # `Peaks.field` and `Peaks.stored`
EDGE_RATIO = 10
# Keypoints are duplicates within half a sigma of each other and this factor in scale.
DUPLICATE_SCALE_RATIO = 1.5
MOST_REPEATS = 3  # a blob can be found on that many levels, so weaker ones cannot make the cap


@shared
def parabola_peak(before: float, centre: float, after: float) -> float:
    """The offset from the centre of the top of a parabola through a strict maximum."""
    return f32(0.5) * (after - before) / (centre + centre - before - after)


@shared
def _response(field: _Field, tables: Array, peak: int, up: int, down: int, right: int) -> float:
    image, octave, level, y, x = unpack_peak(peak)
    (offset, _, width), _ = find_level(tables, image, octave, level + up)
    return response(field[0], field[1], offset + (y + down) * width + x + right, width)


@shared
def _write_keypoint(
    field: _Field, tables: Array, peak: int, rise: float, out: Array, row: int
) -> None:
    """Write the keypoint `rise` levels above a peak, unless the peak lies along an edge."""
    image, octave, level, y, x = unpack_peak(peak)
    centre = _response(field, tables, peak, 0, 0, 0)
    west, east = _response(field, tables, peak, 0, 0, -1), _response(field, tables, peak, 0, 0, 1)
    north, south = (
        _response(field, tables, peak, 0, -1, 0),
        _response(field, tables, peak, 0, 1, 0),
    )
    falling = _response(field, tables, peak, 0, 1, 1) + _response(field, tables, peak, 0, -1, -1)
    rising = _response(field, tables, peak, 0, 1, -1) + _response(field, tables, peak, 0, -1, 1)
    xx, yy = west + east - centre - centre, north + south - centre - centre
    xy = f32(0.25) * (falling - rising)
    determinant = xx * yy - xy * xy
    if (xx + yy) * (xx + yy) >= f32((EDGE_RATIO + 1) ** 2 / EDGE_RATIO) * determinant:
        return
    slope_x, slope_y = f32(0.5) * (east - west), f32(0.5) * (south - north)
    shift_x = (xy * slope_y - yy * slope_x) / determinant
    shift_y = (xy * slope_x - xx * slope_y) / determinant
    step = f32(1 << octave)
    out[row, IMAGE] = f32(image)
    out[row, X] = (f32(x) + min(max(shift_x, f32(-1)), f32(1))) * step
    out[row, Y] = (f32(y) + min(max(shift_y, f32(-1)), f32(1))) * step
    out[row, SIGMA] = level_sigma(f32(level) + rise) * step


@shared
def _highest_nearby(field: _Field, tables: Array, peak: int, up: int, sign: float) -> float:
    highest = f32(-1e30)
    for down in range(-1, 2):
        for right in range(-1, 2):
            highest = max(highest, sign * _response(field, tables, peak, up, down, right))
    return highest


@kernel()
def scale_by_hessian(item: int, lane: int, scratch: Array, args: Any) -> None:
    """Keep the peaks that are also extrema of the Hessian over scale."""
    _, measures, stored, tables, peaks, out = args
    field = measures, stored
    for row in range(item * WARP + lane, min((item + 1) * WARP, len(peaks)), lane_count()):
        peak = peaks[row]
        centre = _response(field, tables, peak, 0, 0, 0)
        sign = f32(1) if centre > f32(0) else f32(-1)
        growth = hessian_norm(1) / hessian_norm(0)
        if sign * centre <= _highest_nearby(field, tables, peak, 1, sign) * growth:
            continue
        if sign * centre <= _highest_nearby(field, tables, peak, -1, sign) / growth:
            continue
        finer = sign * _response(field, tables, peak, -1, 0, 0) / growth
        coarser = sign * _response(field, tables, peak, 1, 0, 0) * growth
        _write_keypoint(field, tables, peak, parabola_peak(finer, sign * centre, coarser), out, row)


@shared
def _laplacian(pixels: Array, tables: Array, peak: int, up: int) -> float:
    """|sigma^2 (Lxx + Lyy)| at a peak's position, `up` levels above it."""
    image, octave, level, row, column = unpack_peak(peak)
    plane, density = find_level(tables, image, octave, level + up)
    zoom = density * f32(1 << octave)
    x, y, one = f32(column) * zoom, f32(row) * zoom, f32(1)
    across = interpolate(pixels, plane, x - one, y) + interpolate(pixels, plane, x + one, y)
    along = interpolate(pixels, plane, x, y - one) + interpolate(pixels, plane, x, y + one)
    sigma = level_sigma(level + up) * zoom
    return sigma * sigma * abs(across + along - f32(4) * interpolate(pixels, plane, x, y))


@kernel()
def scale_by_laplacian(item: int, lane: int, scratch: Array, args: Any) -> None:
    """Keep the peaks where the Laplacian has a maximum within 1.5 levels, a factor of sqrt(2)."""
    pixels, measures, stored, tables, peaks, out = args
    field = measures, stored
    for row in range(item * WARP + lane, min((item + 1) * WARP, len(peaks)), lane_count()):
        peak = peaks[row]
        best, rise = f32(0), f32(0)
        finer, centre = _laplacian(pixels, tables, peak, -2), _laplacian(pixels, tables, peak, -1)
        for up in range(-1, 2):
            coarser = _laplacian(pixels, tables, peak, up + 1)
            if centre > max(finer, best) and centre >= coarser:
                best, rise = centre, f32(up) + parabola_peak(finer, centre, coarser)
            finer, centre = centre, coarser
        if best > f32(0):
            _write_keypoint(field, tables, peak, rise, out, row)


@kernel()
def mark_distinct(item: int, lane: int, scratch: Array, args: Any) -> None:
    """Mark a keypoint that is among the first `limit` of its image and repeats no stronger one."""
    xs, ys, sigmas, ranks, limit, distinct = args
    if ranks[item] >= limit:
        return
    x, y, sigma = xs[item], ys[item], sigmas[item]
    reach, ratio = f32(0.5) * sigma, f32(DUPLICATE_SCALE_RATIO)
    repeats = f32(0)
    for other in range(item - ranks[item] + lane, item, lane_count()):
        near = (abs(at(xs, other) - x) < reach) & (abs(at(ys, other) - y) < reach)
        alike = (at(sigmas, other) < sigma * ratio) & (sigma < at(sigmas, other) * ratio)
        repeats += f32(1) if near & alike else f32(0)
    if lane_sum(repeats) == f32(0) and lane == 0:
        distinct[item] = 1


def select_keypoints(pyramid: Pyramid, peaks: Peaks, scale: Kernel, cap: int) -> torch.Tensor:
    """At most `cap` keypoints an image, [n, 4], with scales chosen by the kernel `scale`."""
    keypoints = pyramid.pixels.new_zeros(len(peaks.packed), 4)
    args = pyramid.pixels, peaks.field, peaks.stored, pyramid.tables, peaks.packed, keypoints
    launch(scale, math.ceil(len(keypoints) / WARP), *args)
    keypoints = keypoints[keypoints[:, SIGMA] > 0]

    images, xs, ys, sigmas = keypoints.T.contiguous()
    distinct = torch.zeros_like(images, dtype=torch.int64)
    launch(mark_distinct, len(images), xs, ys, sigmas, _ranks(images), MOST_REPEATS * cap, distinct)
    keypoints = keypoints[distinct > 0]
    return keypoints[_ranks(keypoints[:, IMAGE].contiguous()) < cap]


def _ranks(images: torch.Tensor) -> torch.Tensor:
    """Each row's position among those of its image."""
    return torch.arange(len(images), device=images.device) - torch.searchsorted(images, images)
