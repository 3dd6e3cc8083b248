"""The Gaussian scale space of a batch of images, which all samplers share.

Level l of octave o has sigma 1.6 * 2^(o + l/3) in image pixels, and one pixel for every 2^o. Each
octave holds levels 0 to 4; the first also holds -2 and -1, for dense SIFT and small keypoints.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch

from .lanes import Array, f32, shared
from .planes import BLUR_ROWS, Plane, blur_band, gaussian_taps, launch_rows, lay_out, resample_row

BASE_SIGMA = 1.6
CAMERA_SIGMA = 0.5
LEVELS_PER_OCTAVE = 3
FINEST_LEVEL = -2
LAST_LEVEL = 4
SMALLEST_SEARCHED_SIDE = 24
_INPUT = 0


@shared
def plane_number(octave: int, level: int) -> int:
    return 1 - FINEST_LEVEL + octave * (LAST_LEVEL + 1) + level


@shared
def level_sigma(level: float) -> float:
    return f32(BASE_SIGMA) * f32(math.exp(f32(level) * f32(math.log(2) / LEVELS_PER_OCTAVE)))


@shared
def find_level(tables: Array, image: int, octave: int, level: int) -> tuple[Plane, float]:
    """A level's plane and its pixels per image pixel, from a neighbouring octave if need be."""
    if level > LAST_LEVEL:
        octave, level = octave + 1, level - LEVELS_PER_OCTAVE
    elif level < 0 and octave > 0:
        octave, level = octave - 1, level + LEVELS_PER_OCTAVE
    number = plane_number(octave, level)
    plane = tables[number, image, 0], tables[number, image, 1], tables[number, image, 2]
    return plane, f32(1) / f32(1 << octave)


@dataclass(frozen=True)
class Pyramid:
    pixels: torch.Tensor  # float32, 0 to 255
    tables: torch.Tensor  # [planes, images, 3]: offset, height, width
    sizes: np.ndarray  # [planes, images, 2]: height, width
    searched_octaves: int  # one more is stored, for the scales just above the last keypoints

    @property
    def images(self) -> int:
        return self.sizes.shape[1]

    def tallest(self, octave: int) -> int:
        return int(self.sizes[plane_number(octave, 0), :, 0].max())


def build_pyramid(images: Sequence[np.ndarray], device: torch.device) -> Pyramid:
    """`images` are uint8 [height, width], each at least 2 x 2."""
    octave_sizes = [np.array([image.shape for image in images])]
    while octave_sizes[-1].min(1).max() >= SMALLEST_SEARCHED_SIDE:
        octave_sizes.append(np.maximum((octave_sizes[-1] + 1) // 2, 2))
    plane_octaves = [0] * plane_number(0, 0) + [
        octave for octave in range(len(octave_sizes)) for _ in range(LAST_LEVEL + 1)
    ]
    sizes = np.stack(octave_sizes)[plane_octaves]
    tables, length = lay_out(sizes)
    pixels = torch.empty(length, device=device)
    pyramid = Pyramid(pixels, torch.from_numpy(tables).to(device), sizes, len(octave_sizes) - 1)

    grey = torch.empty(tables[1, 0, 0], dtype=torch.uint8, pin_memory=device.type == "cuda")
    np.concatenate([image.ravel() for image in images], out=grey.numpy())
    pixels[: len(grey)] = grey.to(device, non_blocking=True)
    for octave in range(len(octave_sizes)):
        _fill_octave(pyramid, octave)
    return pyramid


def _fill_octave(pyramid: Pyramid, octave: int) -> None:
    pixels, tables, sizes = pyramid.pixels, pyramid.tables, pyramid.sizes[plane_number(octave, 0)]
    if octave == 0:
        source, sigma, first_level = tables[_INPUT], CAMERA_SIGMA, FINEST_LEVEL
    else:
        source, sigma, first_level = tables[plane_number(octave, 0)], BASE_SIGMA, 1
        finer = tables[plane_number(octave - 1, LEVELS_PER_OCTAVE)]
        launch_rows(resample_row, sizes, pixels, finer, pixels, source, f32(2))
    for level in range(first_level, LAST_LEVEL + 1):
        target, wanted = tables[plane_number(octave, level)], float(level_sigma(level))
        taps = gaussian_taps(math.sqrt(wanted**2 - sigma**2), pixels.device)
        launch_rows(blur_band, sizes, pixels, source, target, taps, band=BLUR_ROWS)
        source, sigma = target, wanted
