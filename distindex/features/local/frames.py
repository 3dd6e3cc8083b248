"""Gives keypoints an affine shape and up to four orientations.

Each outcome is a float32 row (image, x, y, a, b, c, d): see `patches`.
"""

import math
from typing import Any

import torch

from .gradients import ORIENTATIONS, gradient, polar
from .keypoints import IMAGE, SIGMA, X, Y, parabola_peak
from .lanes import (
    APART,
    Array,
    at,
    f32,
    fetch_add,
    i32,
    kernel,
    lane_count,
    lane_sum,
    put,
    shared,
    sync,
    u64,
)
from .launch import launch
from .patches import GRADIENTS, PATCH_WORDS, SIDE, Matrix, axes, gaussian_window, sample_patch
from .pyramid import Pyramid

A, B, C, D = range(3, 7)
MAX_ADAPTATIONS = 16
MAX_ELONGATION = 6
CONVERGED_ELONGATION = 1.15
WINDOW_SIGMA = 3
BINS = 36
MAX_ORIENTATIONS = 4
SECONDARY_PEAK = 0.8
_SMOOTHING_RADIUS = 3

_HISTOGRAM = PATCH_WORDS
_WRAPPED = _HISTOGRAM + BINS
_SMOOTHED = _WRAPPED + BINS + 2 * _SMOOTHING_RADIUS + 2
_WEIGHTS = APART + 2 * SIDE
_BINS = _WEIGHTS + GRADIENTS


@shared
def _multiply(left: Matrix, right: Matrix) -> Matrix:
    a, b, c, d = left
    e, f, g, h = right
    return a * e + b * g, a * f + b * h, c * e + d * g, c * f + d * h


@shared
def _isotropy_correction(lane: int, scratch: Array, window: Array) -> Matrix:
    """A multiple of the inverse square root of the patch's second-moment matrix."""
    xx, xy, yy = f32(0), f32(0), f32(0)
    for index in range(lane, GRADIENTS, lane_count()):
        x, y = gradient(scratch, index, SIDE)
        weight = at(window, index)
        xx += weight * x * x
        xy += weight * x * y
        yy += weight * y * y
    xx, xy, yy = lane_sum(xx), lane_sum(xy), lane_sum(yy)
    root = f32(math.sqrt(max(xx * yy - xy * xy, f32(1e-6))))
    return yy + root, -xy, -xy, xx + root


@shared
def _fill_histogram(lane: int, scratch: Array, window: Array) -> None:
    """Leave the smoothed orientation histogram in `scratch`, with one wrapped bin at each end."""
    for index in range(lane, BINS, lane_count()):
        put(scratch, _HISTOGRAM + index, f32(0))
    for index in range(lane, GRADIENTS, lane_count()):
        x, y = gradient(scratch, index, SIDE)
        length, angle = polar(x, y)
        # Whole numbers add up exactly, so the order of a GPU's atomic additions cannot matter.
        put(scratch, _WEIGHTS + index, f32(i32(length * at(window, index) * f32(256))))
        put(scratch, _BINS + index, angle * f32(BINS / ORIENTATIONS * 0.99999))
    sync()
    for index in range(lane, GRADIENTS, lane_count()):
        fetch_add(
            scratch,
            u64(_HISTOGRAM + i32(at(scratch, _BINS + index))),
            at(scratch, _WEIGHTS + index),
        )
    sync()
    for index in range(lane, BINS + 2 * _SMOOTHING_RADIUS + 2, lane_count()):
        source = index - _SMOOTHING_RADIUS - 1
        source += BINS if source < 0 else -BINS if source >= BINS else 0
        put(scratch, _WRAPPED + index, at(scratch, _HISTOGRAM + source))
    sync()
    for index in range(lane, BINS + 2, lane_count()):
        total = f32(0)
        for tap in range(2 * _SMOOTHING_RADIUS + 1):
            weight = f32(_SMOOTHING_RADIUS + 1 - abs(tap - _SMOOTHING_RADIUS))
            total += weight * at(scratch, _WRAPPED + index + tap)
        put(scratch, _SMOOTHED + index, total)
    sync()


@shared
def _write_frame(
    keypoints: Array, item: int, shape: Matrix, angle: float, out: Array, slot: int
) -> None:
    cos, sin = f32(math.cos(angle)), f32(math.sin(angle))
    a, b, c, d = _multiply(shape, (cos, -sin, sin, cos))
    for column in range(A):
        out[item, slot, column] = keypoints[item, column]
    out[item, slot, A], out[item, slot, B], out[item, slot, C], out[item, slot, D] = a, b, c, d


@shared
def _write_oriented_frames(
    scratch: Array, keypoints: Array, item: int, shape: Matrix, out: Array
) -> None:
    """One frame for each histogram peak near the highest, highest first."""
    floor, ceiling = f32(0), f32(1e30)
    for slot in range(MAX_ORIENTATIONS):
        best, height = -1, floor
        for index in range(_SMOOTHED + 1, _SMOOTHED + BINS + 1):
            value = at(scratch, index)
            is_peak = (value > at(scratch, index - 1)) & (value >= at(scratch, index + 1))
            if is_peak & (value > height) & (value < ceiling):
                best, height = index, value
        if best < 0:
            return
        offset = parabola_peak(at(scratch, best - 1), height, at(scratch, best + 1))
        angle = (f32(best - _SMOOTHED) - f32(0.5) + offset) * f32(2 * math.pi / BINS)
        _write_frame(keypoints, item, shape, angle, out, slot)
        floor, ceiling = max(floor, f32(SECONDARY_PEAK) * height), height


@kernel(scratch=_BINS + GRADIENTS)
def shape_keypoint(item: int, lane: int, scratch: Array, args: Any) -> None:
    """Baumberg's iteration, which stretches the patch until its gradients are isotropic."""
    pixels, tables, keypoints, window, adaptations, upright, out = args
    image, x, y = i32(keypoints[item, IMAGE]), keypoints[item, X], keypoints[item, Y]
    sigma = keypoints[item, SIGMA]
    shape = sigma, f32(0), f32(0), sigma
    for step in range(adaptations + 1):
        sample_patch(lane, scratch, pixels, tables, image, x, y, shape)
        if step == adaptations:
            break
        correction = _isotropy_correction(lane, scratch, window)
        short, long = axes(correction)
        if long < f32(CONVERGED_ELONGATION) * short:
            break
        shape = _multiply(shape, correction)
        short, long = axes(shape)
        if long > f32(MAX_ELONGATION) * short:
            return
        scale = sigma / short  # the short axis stays as detected, and so does the level sampled
        shape = _multiply(shape, (scale, f32(0), f32(0), scale))
    if not upright:
        _fill_histogram(lane, scratch, window)
    if lane == 0 and upright:  # turn the patch so that its vertical stays vertical in the image
        _write_frame(keypoints, item, shape, f32(math.atan2(shape[1], shape[0])), out, 0)
    elif lane == 0:
        _write_oriented_frames(scratch, keypoints, item, shape, out)


def shape_frames(
    pyramid: Pyramid, keypoints: torch.Tensor, affine: bool, upright: bool
) -> torch.Tensor:
    """Frames [n, 7] in the keypoints' order. Keypoints that grow too elongated are dropped."""
    frames = keypoints.new_full((len(keypoints), MAX_ORIENTATIONS, D + 1), -1)
    window = gaussian_window(WINDOW_SIGMA, keypoints.device)
    adaptations = MAX_ADAPTATIONS if affine else 0
    args = pyramid.pixels, pyramid.tables, keypoints, window, adaptations, int(upright), frames
    launch(shape_keypoint, len(keypoints), *args)
    return frames[frames[..., IMAGE] >= 0]
