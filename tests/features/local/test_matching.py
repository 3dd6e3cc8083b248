import cv2
import numpy as np
import torch
from torch.nn.functional import normalize

from distindex.config import FisherSettings
from distindex.features.local.matching import (
    LocalFeatures,
    count_inliers,
    mutual_matches,
    strongest_features,
)
from tests.helpers import CPU, grey


def random_descriptors(count, seed):
    return normalize(torch.randn(count, 128, generator=torch.Generator().manual_seed(seed)))


def test_matches_are_opencvs_with_a_cross_check_and_a_ratio_test():
    first = random_descriptors(200, 0)
    second = normalize(first + torch.linspace(0.1, 4, 200)[:, None] * random_descriptors(200, 1))
    crossed = {
        (one.queryIdx, one.trainIdx)
        for one in cv2.BFMatcher(crossCheck=True).match(first.numpy(), second.numpy())
    }
    nearest = cv2.BFMatcher().knnMatch(first.numpy(), second.numpy(), k=2)
    clear = {
        (best.queryIdx, best.trainIdx)
        for best, other in nearest
        if best.distance < 0.85 * other.distance
    }
    assert 20 < len(crossed & clear) < 180
    assert set(zip(*mutual_matches(first, second), strict=True)) == crossed & clear


def test_inliers_are_the_points_that_follow_one_map():
    random, descriptors = np.random.default_rng(0), random_descriptors(40, 0)
    points = random.uniform(0, 900, (40, 2)).astype(np.float32)
    moved = points @ np.float32([[0.9, 0.3], [-0.2, 1.1]]) + 50
    moved[25:] += random.uniform(100, 400, (15, 2))
    assert (
        count_inliers(LocalFeatures(points, descriptors), LocalFeatures(moved, descriptors)) == 25
    )
    assert (
        count_inliers(LocalFeatures(points, descriptors), LocalFeatures(moved / 1000, descriptors))
        == 0
    )


def test_photographs_match_only_their_own_views():
    def features(image):
        return strongest_features(np.ascontiguousarray(image), 800, FisherSettings(), CPU)

    query = features(grey("astronaut"))
    assert len(query.points) == 800
    assert count_inliers(query, features(np.rot90(grey("astronaut", 220))[20:])) > 50
    assert count_inliers(query, features(grey("coffee"))) <= 8
    assert count_inliers(query, features(np.zeros((50, 50), np.uint8))) == 0
