"""Samples the normalised patch of a frame from the pyramid.

A frame is a centre and a 2 x 2 matrix (a, b, c, d), which maps a step of one sigma in the patch to
image pixels. A patch holds SIDE x SIDE samples one sigma apart, so its radius is 7.5 sigma.
"""

import functools
import math

import numpy as np
import torch

from .lanes import Array, f32, i32, lane_count, put, shared, sync
from .planes import interpolate
from .pyramid import BASE_SIGMA, FINEST_LEVEL, LEVELS_PER_OCTAVE, find_level

SIDE = 16
AREA = SIDE * SIDE
# Gradients lie between the samples: one row fewer, and a last column that windows weigh by zero.
GRADIENTS = AREA - SIDE
PATCH_WORDS = AREA + SIDE  # with zeros after it, which that last column reads
SMOOTHING = 0.5  # in samples; interpolation and the 2 x 2 gradient add blur of their own
Matrix = tuple[float, float, float, float]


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
    a, b, c, d = matrix
    sync()
    for index in range(lane, AREA, lane_count()):
        u = f32(i32(index & (SIDE - 1))) - f32((SIDE - 1) / 2)
        v = f32(i32(index >> 4)) - f32((SIDE - 1) / 2)
        value = interpolate(
            pixels, plane, (x + a * u + b * v) * density, (y + c * u + d * v) * density
        )
        put(scratch, index, value)
    for index in range(AREA + lane, PATCH_WORDS, lane_count()):
        put(scratch, index, f32(0))
    sync()
