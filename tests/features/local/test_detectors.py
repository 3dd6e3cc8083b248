import cv2
import numpy as np
import pytest
from scipy.ndimage import gaussian_filter
from scipy.spatial import KDTree

from distindex.config import FisherSettings
from distindex.features.local import peaks as peak_search
from distindex.features.local.harris import harris_measures
from distindex.features.local.keypoints import scale_by_hessian, select_keypoints
from distindex.features.local.peaks import find_peaks
from distindex.features.local.pyramid import build_pyramid, plane_number
from distindex.features.local.samplers import DETECTORS, Sampling
from tests.helpers import CPU, grey, research_data


def frames_of(image, detector, **settings):
    """Centres [n, 2] and matrices [n, 2, 2]."""
    frames = Sampling([image], FisherSettings(**settings), CPU).frames(detector).numpy()
    return frames[:, 1:3], frames[:, 3:].reshape(-1, 2, 2)


def blob(centre, covariance, size=160):
    offsets = np.dstack(np.meshgrid(np.arange(size), np.arange(size))) - centre
    distances = np.einsum("yxi,ij,yxj->yx", offsets, np.linalg.inv(covariance), offsets)
    return np.round(20 + 200 * np.exp(-distances / 2)).astype(np.uint8)


@pytest.mark.parametrize(("octave", "level"), [(0, -2), (0, 0), (0, 3), (1, 1), (2, 2)])
def test_pyramid_levels_are_gaussian_blurs(octave, level):
    image = cv2.resize(grey("camera"), (700, 203))  # wider than a tile, and an odd height
    pyramid = build_pyramid([grey("coins"), image], CPU)
    offset, height, width = pyramid.tables[plane_number(octave, level), 1].tolist()
    plane = pyramid.pixels[offset : offset + height * width].view(height, width).numpy()
    sigma = np.sqrt((1.6 * 2 ** (octave + level / 3)) ** 2 - 0.5**2)
    expected = gaussian_filter(image.astype(float), sigma, mode="nearest")[
        :: 2**octave, :: 2**octave
    ]
    margin = 0 if level == -2 else 6  # edges extended once and extended at each step differ
    inside = np.s_[margin : height - margin, margin : width - margin]
    np.testing.assert_allclose(plane[inside], expected[inside], atol=0.25)


@pytest.mark.parametrize("detector", ["hessian_affine", "hessian_laplace"])
@pytest.mark.parametrize("sigma", [2.6, 4.5, 9.0])
def test_a_round_blob_is_found_at_its_place_and_scale(detector, sigma):
    centres, matrices = frames_of(blob((80.3, 71.6), sigma**2 * np.eye(2)), detector, upright=True)
    np.testing.assert_allclose(centres[0], (80.3, 71.6), atol=0.04 * sigma)
    np.testing.assert_allclose(matrices[0], sigma * np.eye(2), atol=0.08 * sigma)


@pytest.mark.parametrize("level", [1, 3])
def test_the_harris_measure_matches_a_direct_calculation(level):
    image, sigma = grey("astronaut"), 1.6 * 2 ** (level / 3)
    pyramid = build_pyramid([grey("coins"), image], CPU)
    offset = pyramid.tables[plane_number(0, level), 1, 0]
    found = harris_measures(pyramid)[offset : offset + image.size].view(image.shape).numpy()
    dy, dx = sigma * np.array(
        np.gradient(gaussian_filter(image.astype(float), np.sqrt(sigma**2 - 0.25)))
    )
    xx, xy, yy = (gaussian_filter(product, 1.4 * sigma) for product in (dx * dx, dx * dy, dy * dy))
    expected = np.maximum(xx * yy - xy**2 - 0.05 * (xx + yy) ** 2, 0)[30:-30, 30:-30]
    np.testing.assert_allclose(found[30:-30, 30:-30], expected, atol=0.02 * expected.max())


def test_affine_adaptation_follows_a_stretched_blob():
    turn = np.array([[np.cos(0.5), -np.sin(0.5)], [np.sin(0.5), np.cos(0.5)]])
    _, matrices = frames_of(blob((80, 80), turn @ np.diag([64, 16]) @ turn.T), "hessian_affine")
    directions, (long, short), _ = np.linalg.svd(matrices[0])
    assert abs(directions[:, 0] @ turn[:, 0]) > 0.995
    assert 1.5 < long / short < 2.2


def test_upright_frames_keep_the_vertical_and_oriented_ones_may_be_several():
    centres, matrices = frames_of(grey("astronaut"), "hessian_affine", upright=True)
    np.testing.assert_allclose(matrices[:, 0, 1], 0, atol=1e-3)
    assert (matrices[:, 1, 1] > 0).all()
    oriented, _ = frames_of(grey("astronaut"), "hessian_affine")
    counts = np.unique(oriented, axis=0, return_counts=True)[1]
    assert len(counts) == len(centres)
    assert 2 <= counts.max() <= 4


def test_the_cap_keeps_the_strongest():
    faint_first = [blob((40, 40), 16 * np.eye(2), 80) // weakening for weakening in (4, 3, 1, 2)]
    image = np.hstack([part - part.min() for part in faint_first])
    pyramid = build_pyramid([image], CPU)
    keypoints = select_keypoints(pyramid, find_peaks(pyramid, 28), scale_by_hessian, cap=2)
    np.testing.assert_allclose(keypoints[:, 1], [200, 280], atol=0.1)


def test_no_peak_is_lost_when_there_are_more_than_expected(monkeypatch):
    pyramid = build_pyramid([grey("astronaut")], CPU)
    expected = find_peaks(pyramid, 28).packed
    monkeypatch.setattr(peak_search, "PIXELS_PER_EXPECTED_PEAK", 10_000)
    assert len(expected) > 100
    assert find_peaks(pyramid, 28).packed.equal(expected)


def repeatability(first, second, homography, detector):
    """The share of regions seen in both images that overlap a partner by 60% or more.

    As in Mikolajczyk et al. (2005), but regions keep their measured size of 3 sigma.
    """
    (centres, shapes), (others, other_shapes) = (
        frames_of(image, detector, upright=True) for image in (first, second)
    )

    def move(points, matrix=homography):
        return cv2.perspectiveTransform(points[None].astype(float), matrix)[0]

    def inside(points, image):
        return ((points >= 0) & (points < image.shape[::-1])).all(1)

    moved = move(centres)
    jacobians = np.dstack([move(centres + step) - moved for step in np.eye(2)])
    visible = inside(moved, second)
    disc = np.dstack(np.meshgrid(*[np.linspace(-3, 3, 21)] * 2)).reshape(-1, 2)
    disc = disc[np.linalg.norm(disc, axis=1) <= 3]
    matched, tree = set(), KDTree(others)
    for centre, shape in zip(moved[visible], (jacobians @ shapes)[visible], strict=True):
        area = abs(np.linalg.det(shape))
        for other in set(tree.query_ball_point(centre, 2 * np.sqrt(area))) - matched:
            there = (centre + disc @ shape.T - others[other]) @ np.linalg.inv(other_shapes[other]).T
            common = area * np.mean(np.linalg.norm(there, axis=1) <= 3)
            if common / (area + abs(np.linalg.det(other_shapes[other])) - common) >= 0.6:
                matched.add(other)
                break
    return len(matched) / min(
        visible.sum(), inside(move(others, np.linalg.inv(homography)), first).sum()
    )


def sequence(name, number):
    folder = research_data("homographies") / name
    first, second = (
        cv2.imread(str(folder / f"img{n}.jpg"), cv2.IMREAD_GRAYSCALE) for n in (1, number)
    )
    return first, second, np.loadtxt(folder / f"H1to{number}p")


@pytest.mark.parametrize("detector", DETECTORS)
@pytest.mark.parametrize(
    ("name", "number", "least"), [("graf", 2, 0.45), ("boat", 2, 0.45), ("boat", 4, 0.3)]
)
def test_repeatability(detector, name, number, least):
    first, second, homography = sequence(name, number)
    found = repeatability(first, second, homography, detector)
    assert found >= least
    shifted = np.array([[1, 0, 25], [0, 1, 25], [0, 0, 1]]) @ homography
    assert repeatability(first, second, shifted, detector) < found / 3  # chance overlaps


@pytest.mark.parametrize("measure", ["hessian", "harris"])
def test_only_affine_regions_survive_a_steep_viewpoint(measure):
    assert repeatability(*sequence("graf", 5), f"{measure}_affine") > 0.15
    assert repeatability(*sequence("graf", 5), f"{measure}_laplace") < 0.05
