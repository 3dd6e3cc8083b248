"""Upright RootSIFT of 24-pixel regions every 8 pixels, at scales a factor sqrt(2) apart.

Overlapping regions share their gradients: each 2 x 2 block of them votes once, into a map of
orientation histograms at half the resolution, and regions pool their cells from that map.
"""

from typing import Any

import numpy as np
import torch

from .descriptors import Descriptors
from .gradients import CELLS, ORIENTATIONS, SIFT_DIMS, gradient, polar, vote, write_root_sift
from .lanes import Array, at, f32, kernel, lane_count, put, shared, sync
from .planes import image_and_row, launch_rows, lay_out, plane_of, resample_row
from .pyramid import Pyramid, plane_number

# The pyramid level for each scale, whose sigma is about one pixel once resampled.
LEVELS = (-2, -1, 1)
# In blocks of 2 x 2 pixels:
STEP = 4
CELL_WIDTH = 3
_TAPS = 2 * CELL_WIDTH - 1
_SPAN = (CELLS - 1) * CELL_WIDTH + _TAPS
_STRIP = _SPAN * ORIENTATIONS
_HISTOGRAM = CELLS * _STRIP
_TILE = 64
_LENGTHS = _TILE * ORIENTATIONS  # [2, 2 * _TILE], after the tile's votes
_ANGLES = _LENGTHS + 4 * _TILE


@kernel(scratch=_ANGLES + 4 * _TILE)
def vote_row(item: int, lane: int, scratch: Array, args: Any) -> None:
    """Fill a row of the map [row, column, orientation]."""
    pixels, planes, votes, maps, tallest = args
    image, row = image_and_row(item, tallest)
    target, rows, columns = plane_of(maps, image)
    if row >= rows:
        return
    source, _, width = plane_of(planes, image)
    for start in range(0, columns, _TILE):
        length = min(_TILE, columns - start)
        for half in range(2):
            corner = source + (2 * row + half) * width + 2 * start
            for column in range(lane, 2 * length, lane_count()):
                x, y = gradient(pixels, corner + column, width)
                size, angle = polar(x, y)
                put(scratch, _LENGTHS + half * 2 * _TILE + column, size)
                put(scratch, _ANGLES + half * 2 * _TILE + column, angle)
        sync()
        for column in range(lane, length, lane_count()):
            first, second = _polar_at(scratch, 2 * column), _polar_at(scratch, 2 * column + 1)
            third = _polar_at(scratch, 2 * (_TILE + column))
            fourth = _polar_at(scratch, 2 * (_TILE + column) + 1)
            for orientation in range(ORIENTATIONS):
                upper = _vote_of(first, orientation) + _vote_of(second, orientation)
                lower = _vote_of(third, orientation) + _vote_of(fourth, orientation)
                put(scratch, column * ORIENTATIONS + orientation, upper + lower)
        sync()
        for index in range(lane, length * ORIENTATIONS, lane_count()):
            put(votes, target + (row * columns + start) * ORIENTATIONS + index, at(scratch, index))
        sync()


@shared
def _polar_at(scratch: Array, index: int) -> tuple[float, float]:
    return at(scratch, _LENGTHS + index), at(scratch, _ANGLES + index)


@shared
def _vote_of(length_and_angle: tuple[float, float], orientation: int) -> float:
    return vote(length_and_angle[0], length_and_angle[1], orientation)


@shared
def _tent(tap: int) -> float:
    return f32(1) - f32(abs(tap - (CELL_WIDTH - 1))) * f32(1 / CELL_WIDTH)


@kernel(scratch=_HISTOGRAM + SIFT_DIMS)
def describe_grid_row(item: int, lane: int, scratch: Array, args: Any) -> None:
    votes, maps, grids, out, tallest = args
    image, grid_row = image_and_row(item, tallest)
    first_row, grid_rows, grid_columns = plane_of(grids, image)
    if grid_row >= grid_rows:
        return
    source, _, columns = plane_of(maps, image)
    for grid_column in range(grid_columns):
        corner = source + (grid_row * columns + grid_column) * STEP * ORIENTATIONS
        for cell_row in range(CELLS):
            for index in range(lane, _STRIP, lane_count()):
                total = f32(0)
                for tap in range(_TAPS):
                    row = cell_row * CELL_WIDTH + tap
                    total += _tent(tap) * at(votes, corner + row * columns * ORIENTATIONS + index)
                put(scratch, cell_row * _STRIP + index, total)
        sync()
        for cell in range(lane >> 3, CELLS * CELLS, max(lane_count() >> 3, 1)):
            strip = (cell & 3) * _STRIP + (cell >> 2) * CELL_WIDTH * ORIENTATIONS
            for orientation in range(lane & 7, ORIENTATIONS, min(lane_count(), ORIENTATIONS)):
                total = f32(0)
                for tap in range(_TAPS):
                    total += _tent(tap) * at(scratch, strip + tap * ORIENTATIONS + orientation)
                put(scratch, _HISTOGRAM + cell * ORIENTATIONS + orientation, total)
        write_root_sift(
            lane, scratch, _HISTOGRAM, out, first_row + grid_row * grid_columns + grid_column
        )


def describe_dense(pyramid: Pyramid, scales: int) -> Descriptors:
    """Each image's regions by scale, row and column, in the layout of `sift.describe_frames`."""
    device = pyramid.pixels.device
    steps = 2 ** (np.arange(scales) / 2)
    sizes = ((pyramid.sizes[0] - 1) / steps[:, None, None]).astype(np.int64) + 1
    map_sizes = (sizes - 1) // 2
    grid_sizes = np.maximum((map_sizes - _SPAN) // STEP + 1, 0)
    counts = grid_sizes.prod(-1)
    descriptors = Descriptors.zeros(counts.sum(0), device)
    first_rows = descriptors.first_rows + counts.cumsum(0) - counts
    grids = torch.from_numpy(np.dstack([first_rows, grid_sizes])).to(device)
    for scale in range(scales):
        pixels, planes = pyramid.pixels, pyramid.tables[plane_number(0, LEVELS[scale])]
        if scale > 0:
            resampled, targets = _allocate(sizes[scale], 1, device)
            launch_rows(
                resample_row, sizes[scale], pixels, planes, resampled, targets, f32(steps[scale])
            )
            pixels, planes = resampled, targets
        votes, maps = _allocate(map_sizes[scale], ORIENTATIONS, device)
        launch_rows(vote_row, map_sizes[scale], pixels, planes, votes, maps)
        launch_rows(
            describe_grid_row,
            grid_sizes[scale],
            votes,
            maps,
            grids[scale],
            descriptors.values.view(-1),
        )
    return descriptors


def _allocate(
    sizes: np.ndarray, depth: int, device: torch.device
) -> tuple[torch.Tensor, torch.Tensor]:
    table, length = lay_out(sizes, depth)
    return torch.empty(length, device=device), torch.from_numpy(table).to(device)
