"""Counts the local features that two images share under one affine map."""

from typing import NamedTuple

import cv2
import numpy as np
import torch

from ...config import FisherSettings
from .keypoints import X, Y
from .samplers import Sampling
from .sift import describe_frames

RATIO = 0.85
INLIER_PIXELS = 8
RANSAC_TRIALS = 1000
MOST_ZOOM = 12  # beyond it, a map gathers any points into one place


class LocalFeatures(NamedTuple):
    points: np.ndarray  # [n, 2]
    descriptors: torch.Tensor  # [n, 128]


def strongest_features(
    grey: np.ndarray, count: int, settings: FisherSettings, device: torch.device
) -> LocalFeatures:
    sampling = Sampling([grey], settings.model_copy(update={"max_keypoints": count}), device)
    # Adapted shapes help only at steep angles; elsewhere they halve the number of inliers.
    frames = sampling.frames("hessian_laplace")[:count]
    descriptors = describe_frames(sampling.pyramid, frames).values.flatten(0, 1)[: len(frames)]
    return LocalFeatures(frames[:, [X, Y]].cpu().numpy(), descriptors)


def mutual_matches(first: torch.Tensor, second: torch.Tensor) -> tuple[np.ndarray, np.ndarray]:
    """Rows that are each other's nearest, and clearly nearer than the runner-up in `second`."""
    cosines = first @ second.T
    best, partners = cosines.max(1)
    mutual = best >= cosines.amax(0)[partners]
    runner_up = cosines.scatter_(1, partners[:, None], -1).amax(1)
    rows = (mutual & (1 - best < RATIO**2 * (1 - runner_up))).nonzero()[:, 0]
    return rows.cpu().numpy(), partners[rows].cpu().numpy()


def count_inliers(first: LocalFeatures, second: LocalFeatures) -> int:
    """A place counts once, however many of its orientations match."""
    if min(len(first.points), len(second.points)) < 3:
        return 0
    rows, partners = mutual_matches(first.descriptors, second.descriptors)
    pairs = np.unique(np.hstack([first.points[rows], second.points[partners]]), axis=0)
    if len(pairs) < 3:
        return 0
    matrix, inliers = cv2.estimateAffine2D(
        pairs[:, :2].copy(),
        pairs[:, 2:].copy(),
        ransacReprojThreshold=INLIER_PIXELS,
        maxIters=RANSAC_TRIALS,
        refineIters=0,
    )
    if matrix is None or not np.isfinite(matrix).all():
        return 0
    return (
        int(inliers.sum())
        if np.linalg.svd(matrix[:, :2], compute_uv=False)[1] > 1 / MOST_ZOOM
        else 0
    )
