"""The Harris corner measure on every level of a pyramid.

A level's own sigma is the derivative scale, and the integration scale is 1.4 times that.
"""

import math
from typing import Any

import numpy as np
import torch

from .lanes import Array, at, f32, kernel, lane_count, put
from .planes import (
    BLUR_ROWS,
    blur_band,
    gaussian_taps,
    image_and_row,
    launch_rows,
    lay_out,
    plane_of,
)
from .pyramid import LEVELS_PER_OCTAVE, Pyramid, level_sigma, plane_number

INTEGRATION_RATIO = 1.4
TRACE_WEIGHT = 0.05
WIDEST_BLUR = 2.1  # that the taps hold whole; wider blurs take several passes


@kernel()
def multiply_gradients(item: int, lane: int, scratch: Array, args: Any) -> None:
    """Write xx, xy and yy of the scale-normalised gradient, to planes `stride` apart."""
    pixels, sources, products, targets, stride, sigma, tallest = args
    image, y = image_and_row(item, tallest)
    source, height, width = plane_of(sources, image)
    if y >= height:
        return
    row, target = source + y * width, targets[image, 0] + y * width
    above, below = source + max(y - 1, 0) * width, source + min(y + 1, height - 1) * width
    for x in range(lane, width, lane_count()):
        across = (
            f32(0.5)
            * sigma
            * (at(pixels, row + min(x + 1, width - 1)) - at(pixels, row + max(x - 1, 0)))
        )
        down = f32(0.5) * sigma * (at(pixels, below + x) - at(pixels, above + x))
        put(products, target + x, across * across)
        put(products, target + stride + x, across * down)
        put(products, target + 2 * stride + x, down * down)


@kernel()
def measure_corners(item: int, lane: int, scratch: Array, args: Any) -> None:
    """Edges have a negative measure, and get 0."""
    moments, sources, stride, measures, targets, tallest = args
    image, y = image_and_row(item, tallest)
    source, height, width = plane_of(sources, image)
    if y >= height:
        return
    row, target = source + y * width, targets[image, 0] + y * width
    for x in range(lane, width, lane_count()):
        xx, xy, yy = (
            at(moments, row + x),
            at(moments, row + stride + x),
            at(moments, row + 2 * stride + x),
        )
        put(
            measures,
            target + x,
            max(xx * yy - xy * xy - f32(TRACE_WEIGHT) * (xx + yy) * (xx + yy), f32(0)),
        )


def harris_measures(pyramid: Pyramid) -> torch.Tensor:
    """A buffer in the pyramid's layout, filled on the levels that are searched for peaks."""
    device, measures = pyramid.pixels.device, torch.empty_like(pyramid.pixels)
    for octave in range(pyramid.searched_octaves):
        sizes = pyramid.sizes[plane_number(octave, 0)]
        all_sizes = np.tile(sizes, (3, 1))
        layout, length = lay_out(np.stack([all_sizes, all_sizes]))
        stride, buffer = length // 6, torch.empty(length, device=device)
        current, spare = torch.from_numpy(layout).to(device)
        for level in range(1, LEVELS_PER_OCTAVE + 1):
            planes, sigma = pyramid.tables[plane_number(octave, level)], level_sigma(level)
            launch_rows(
                multiply_gradients, sizes, pyramid.pixels, planes, buffer, current, stride, sigma
            )
            passes = math.ceil((INTEGRATION_RATIO * sigma / WIDEST_BLUR) ** 2)
            taps = gaussian_taps(float(INTEGRATION_RATIO * sigma / math.sqrt(passes)), device)
            for _ in range(passes):
                launch_rows(blur_band, all_sizes, buffer, current, spare, taps, band=BLUR_ROWS)
                current, spare = spare, current
            launch_rows(measure_corners, sizes, buffer, current, stride, measures, planes)
    return measures
