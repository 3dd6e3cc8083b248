"""The samplers by name, over one pyramid and one search for each kind of peak."""

from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property

import numpy as np
import torch

from ...config import FisherSettings
from .dense import describe_dense
from .descriptors import Descriptors
from .frames import shape_frames
from .harris import harris_measures
from .keypoints import scale_by_hessian, scale_by_laplacian, select_keypoints
from .peaks import Peaks, find_peaks
from .pyramid import build_pyramid
from .sift import describe_frames

DENSE_SCALES = {"dense1": 1, "dense2": 2, "dense3": 3}
# How each detector chooses scales, and whether it adapts their shape.
DETECTORS = {
    "hessian_affine": (scale_by_hessian, True),
    "hessian_laplace": (scale_by_laplacian, False),
    "harris_affine": (scale_by_laplacian, True),
    "harris_laplace": (scale_by_laplacian, False),
}


class Sampling:
    """A batch of grey uint8 images, and what its samplers share."""

    def __init__(
        self, images: Sequence[np.ndarray], settings: FisherSettings, device: torch.device
    ) -> None:
        self.pyramid, self._settings = build_pyramid(images, device), settings

    @cached_property
    def _hessian_peaks(self) -> Peaks:
        return find_peaks(self.pyramid, self._settings.hessian_threshold)

    @cached_property
    def _harris_peaks(self) -> Peaks:
        return find_peaks(
            self.pyramid, self._settings.harris_threshold, harris_measures(self.pyramid)
        )

    def frames(self, detector: str) -> torch.Tensor:
        scale, affine = DETECTORS[detector]
        peaks = self._harris_peaks if detector.startswith("harris") else self._hessian_peaks
        keypoints = select_keypoints(self.pyramid, peaks, scale, self._settings.max_keypoints)
        return shape_frames(self.pyramid, keypoints, affine, self._settings.upright)

    def descriptors(self, sampler: str) -> Descriptors:
        if sampler in DENSE_SCALES:
            return describe_dense(self.pyramid, DENSE_SCALES[sampler])
        return describe_frames(self.pyramid, self.frames(sampler))


def describe(
    images: Sequence[np.ndarray],
    samplers: Iterable[str],
    settings: FisherSettings,
    device: torch.device,
) -> Iterator[tuple[str, Descriptors]]:
    """Each sampler's RootSIFT descriptors, one sampler at a time."""
    sampling = Sampling(images, settings, device)
    return ((sampler, sampling.descriptors(sampler)) for sampler in samplers)
