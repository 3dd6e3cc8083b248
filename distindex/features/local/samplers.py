"""The samplers by name, over one pyramid and one search for peaks."""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np
import torch

from ...config import FisherSettings
from .dense import describe_dense
from .descriptors import Descriptors
from .frames import shape_frames
from .keypoints import scale_by_hessian, scale_by_laplacian, select_keypoints
from .peaks import find_peaks
from .pyramid import Pyramid, build_pyramid
from .sift import describe_frames

DENSE_SCALES = {"dense3": 3}
# How each detector chooses scales, and whether it adapts their shape.
DETECTORS = {
    "hessian_affine": (scale_by_hessian, True),
    "hessian_laplace": (scale_by_laplacian, False),
}


def detect(
    pyramid: Pyramid, peaks: torch.Tensor, detector: str, settings: FisherSettings
) -> torch.Tensor:
    scale, affine = DETECTORS[detector]
    keypoints = select_keypoints(pyramid, peaks, scale, settings.max_keypoints)
    return shape_frames(pyramid, keypoints, affine, settings.upright)


def describe(
    images: Sequence[np.ndarray],
    samplers: Iterable[str],
    settings: FisherSettings,
    device: torch.device,
) -> Iterator[tuple[str, Descriptors]]:
    """Each sampler's RootSIFT descriptors of grey uint8 images, one sampler at a time."""
    pyramid = build_pyramid(images, device)
    peaks = None
    for sampler in samplers:
        if sampler in DENSE_SCALES:
            yield sampler, describe_dense(pyramid, DENSE_SCALES[sampler])
            continue
        if peaks is None:
            peaks = find_peaks(pyramid, settings.threshold)
        yield sampler, describe_frames(pyramid, detect(pyramid, peaks, sampler, settings))
