"""RootSIFT of oriented frames: 4 x 4 cells, three sigma wide, of 8 orientations."""

from typing import Any

import numpy as np
import torch

from .descriptors import Descriptors
from .frames import A, B, C, D
from .gradients import CELLS, ORIENTATIONS, gradient, polar, vote, write_root_sift
from .keypoints import IMAGE, X, Y
from .lanes import APART, Array, at, f32, i32, kernel, lane_count, put, shared, sync
from .launch import launch
from .patches import GRADIENTS, PATCH_WORDS, SIDE, sample_patch
from .pyramid import Pyramid

CELL_WIDTH = 3

_STRIPS = CELLS * ORIENTATIONS
_COLUMNS = PATCH_WORDS  # [cell row, orientation, column], and zeros
_LENGTHS = _COLUMNS + APART + SIDE
_ANGLES = _LENGTHS + GRADIENTS
# Each over what is no longer needed by then:
_POOLED = _LENGTHS  # as _COLUMNS, for a cell that starts at each column
_HISTOGRAM = 0


@shared
def _tent(tap: int) -> float:
    """A cell's weights for the 2 * CELL_WIDTH gradients around its centre."""
    return f32(1) - abs(f32(tap) - f32(CELL_WIDTH - 0.5)) * f32(1 / CELL_WIDTH)


@shared
def _pool_column(scratch: Array, column: int, orientation: int) -> None:
    """Each run of CELL_WIDTH rows feeds the end of one cell and the start of the next."""
    carried = f32(0)
    for run in range(CELLS + 1):
        ending, starting = carried, f32(0)
        for tap in range(CELL_WIDTH):
            index = (run * CELL_WIDTH + tap) * SIDE + column
            part = vote(at(scratch, _LENGTHS + index), at(scratch, _ANGLES + index), orientation)
            ending += _tent(CELL_WIDTH + tap) * part
            starting += _tent(tap) * part
        if run > 0:
            put(
                scratch, _COLUMNS + ((run - 1) * ORIENTATIONS + orientation) * SIDE + column, ending
            )
        carried = starting


@kernel(scratch=_POOLED + _STRIPS * SIDE)
def describe_frame(item: int, lane: int, scratch: Array, args: Any) -> None:
    pixels, tables, frames, row_shifts, out = args
    image = i32(frames[item, IMAGE])
    matrix = frames[item, A], frames[item, B], frames[item, C], frames[item, D]
    sample_patch(lane, scratch, pixels, tables, image, frames[item, X], frames[item, Y], matrix)
    for index in range(lane, GRADIENTS, lane_count()):
        x, y = gradient(scratch, index, SIDE)
        length, angle = polar(x, y)
        put(scratch, _LENGTHS + index, length)
        put(scratch, _ANGLES + index, angle)
    sync()
    # A warp covers the columns twice, so its halves take alternate orientations.
    for orientation in range(lane >> 4, ORIENTATIONS, max(lane_count() >> 4, 1)):
        for column in range(lane & (SIDE - 1), SIDE, min(lane_count(), SIDE)):
            _pool_column(scratch, column, orientation)
    for index in range(lane, SIDE, lane_count()):
        put(scratch, _COLUMNS + _STRIPS * SIDE + index, f32(0))
    sync()
    # Only every third is a cell, but reading side by side is faster than reading just those.
    for index in range(lane, _STRIPS * SIDE, lane_count()):
        total = f32(0)
        for tap in range(2 * CELL_WIDTH):
            total += _tent(tap) * at(scratch, _COLUMNS + index + tap)
        put(scratch, _POOLED + index, total)
    sync()
    for strip in range(lane, _STRIPS, lane_count()):
        for cell in range(CELLS):
            value = at(scratch, _POOLED + strip * SIDE + cell * CELL_WIDTH)
            put(scratch, _HISTOGRAM + cell * _STRIPS + strip, value)
    write_root_sift(lane, scratch, _HISTOGRAM, out, item + row_shifts[image])


def describe_frames(pyramid: Pyramid, frames: torch.Tensor) -> Descriptors:
    """Descriptors ordered by cell column, cell row and orientation."""
    device = frames.device
    images = torch.arange(pyramid.images + 1, dtype=frames.dtype, device=device)
    starts = torch.searchsorted(frames[:, IMAGE].contiguous(), images).cpu().numpy()
    descriptors = Descriptors.zeros(np.diff(starts), device)
    row_shifts = torch.from_numpy(descriptors.first_rows - starts[:-1]).to(device)
    args = pyramid.pixels, pyramid.tables, frames, row_shifts, descriptors.values.view(-1)
    launch(describe_frame, len(frames), *args)
    return descriptors
