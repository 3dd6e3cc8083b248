"""Samples the normalised patch of a frame from the pyramid.

A frame is a centre and a 2 x 2 matrix (a, b, c, d), which maps a step of one sigma in the patch to
image pixels. A patch holds SIDE x SIDE samples one sigma apart, so its radius is 7.5 sigma.
"""

import functools
import math

import numpy as np
import torch

from .cpu_memory import PAIRS, copy_pairs, stack_array
from .lanes import Array, f32, i32, lane_count, put, shared, sync
from .planes import Plane, blend, interpolate, locate
from .pyramid import BASE_SIGMA, FINEST_LEVEL, LEVELS_PER_OCTAVE, find_level

SIDE = 16
AREA = SIDE * SIDE
# Gradients lie between the samples: one row fewer, and a last column that windows weigh by zero.
GRADIENTS = AREA - SIDE
PATCH_WORDS = AREA + SIDE  # with zeros after it, which that last column reads
SMOOTHING = 0.5  # in samples; interpolation and the 2 x 2 gradient add blur of their own
_BLOCK_WORDS = 4 * AREA
Matrix = tuple[float, float, float, float]
_Frame = tuple[float, float, Matrix, float]  # x, y, matrix, and the plane's pixels per image pixel


@functools.cache
def gaussian_window(sigma: float, device: torch.device) -> torch.Tensor:
    """Weights [GRADIENTS] for a patch's gradients."""
    profile = np.exp(-0.5 * ((np.arange(SIDE - 1) - (SIDE - 2) / 2) / sigma) ** 2)
    window = np.outer(profile, np.append(profile, 0))
    return torch.tensor(window.ravel(), dtype=torch.float32, device=device)


@shared
def axes(matrix: Matrix) -> tuple[float, float]:
    """The singular values of a matrix with a positive determinant, smaller first."""
    a, b, c, d = matrix
    mean = f32(0.5) * f32(math.sqrt((a + d) * (a + d) + (b - c) * (b - c)))
    spread = f32(0.5) * f32(math.sqrt((a - d) * (a - d) + (b + c) * (b + c)))
    return mean - spread, mean + spread


@shared
def sample_patch(
    lane: int,
    scratch: Array,
    pixels: Array,
    tables: Array,
    image: int,
    x: float,
    y: float,
    matrix: Matrix,
) -> None:
    """Fill the start of `scratch`, from the level whose blur suits the ellipse's short axis."""
    blur = axes(matrix)[0] * f32(SMOOTHING / BASE_SIGMA)
    exact = f32(math.log(blur)) * f32(LEVELS_PER_OCTAVE / math.log(2))
    level = i32(max(exact + f32(0.5 - FINEST_LEVEL), f32(0))) + FINEST_LEVEL
    octave = i32(f32(max(level, 0)) * f32(1.001 / LEVELS_PER_OCTAVE))
    plane, density = find_level(tables, image, octave, level - octave * LEVELS_PER_OCTAVE)
    sync()
    fill_patch(lane, scratch, pixels, plane, (x, y, matrix, density))
    for index in range(AREA + lane, PATCH_WORDS, lane_count()):
        put(scratch, index, f32(0))
    sync()


@shared
def _position(frame: _Frame, index: int) -> tuple[float, float]:
    x, y, (a, b, c, d), density = frame
    u = f32(i32(index & (SIDE - 1))) - f32((SIDE - 1) / 2)
    v = f32(i32(index >> 4)) - f32((SIDE - 1) / 2)
    return (x + a * u + b * v) * density, (y + c * u + d * v) * density


@shared
def fill_patch(lane: int, scratch: Array, pixels: Array, plane: Plane, frame: _Frame) -> None:
    """A CPU's vector gathers are several times slower than copying the pixels out in pairs."""
    corners, rights, downs = stack_array(AREA, i32), stack_array(AREA, f32), stack_array(AREA, f32)
    blocks = stack_array(_BLOCK_WORDS, f32)  # as a plane of two rows
    for index in range(AREA):
        x, y = _position(frame, index)
        corners[index], rights[index], downs[index] = locate(plane, x, y)
    for index in range(0, AREA, PAIRS):
        copy_pairs(pixels, 0, corners, index, blocks, 2 * index)
        copy_pairs(pixels, plane[2], corners, index, blocks, 2 * (AREA + index))
    for index in range(AREA):
        put(scratch, index, blend(blocks, 2 * index, 2 * AREA, rights[index], downs[index]))


def fill_patch_on_gpu(
    lane: int, scratch: Array, pixels: Array, plane: Plane, frame: _Frame
) -> None:
    for index in range(lane, AREA, lane_count()):
        x, y = _position(frame, index)
        put(scratch, index, interpolate(pixels, plane, x, y))
