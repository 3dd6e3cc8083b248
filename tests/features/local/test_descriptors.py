import cv2
import numpy as np
import pytest
import torch
from scipy.ndimage import gaussian_filter, map_coordinates

from distindex.config import SAMPLERS, FisherSettings
from distindex.features.local.dense import describe_dense
from distindex.features.local.pyramid import build_pyramid
from distindex.features.local.samplers import DETECTORS, Sampling, describe
from distindex.features.local.sift import describe_frames
from tests.helpers import CPU, grey, needs_gpu


def descriptors_of(images, device=CPU):
    return dict(describe(images, SAMPLERS, FisherSettings(), device))


def mixed_sizes():
    noise = np.random.default_rng(0).integers(0, 256, (90, 70), np.uint8)
    panorama = cv2.resize(grey("coffee"), (1500, 60))
    return [
        grey("astronaut"),
        noise[:2, :2],
        panorama,
        noise,
        grey("chelsea", 451),
        panorama.T.copy(),
        noise[:3],
    ]


def orientation_planes(samples):
    """[8, height - 1, width - 1]: gradient magnitudes, shared between the two nearest bins."""
    dx = np.diff(samples[:-1] + samples[1:], axis=1)
    dy = np.diff(samples[:, :-1] + samples[:, 1:], axis=0)
    bins = np.arctan2(dy, dx) / (np.pi / 4)
    distances = np.abs((bins - np.arange(8)[:, None, None] + 4) % 8 - 4)
    return np.hypot(dx, dy) * np.maximum(1 - distances, 0)


def root_sift(planes, cell_centres):
    weights = np.maximum(1 - np.abs(np.arange(planes.shape[1]) - cell_centres[:, None]) / 3, 0)
    histogram = np.einsum("xj,yi,oij->xyo", weights, weights, planes).ravel()
    clipped = np.minimum(histogram / np.linalg.norm(histogram), 0.2)
    return np.sqrt(clipped / clipped.sum())


def blurred(image, sigma):
    return gaussian_filter(image.astype(float), np.sqrt(sigma**2 - 0.25), mode="nearest")


def test_a_frame_descriptor_matches_a_direct_calculation():
    image, centre = grey("astronaut"), np.array([150.3, 120.8])
    matrix = np.array([[0.8, -0.6], [0.6, 0.8]]) @ np.diag([5, 3.2])  # sampled at sigma 1.6
    frame = torch.tensor([[0, *centre, *matrix.ravel()]], dtype=torch.float32)
    [found] = describe_frames(build_pyramid([image], CPU), frame).of_image(0).numpy()
    x, y = (np.dstack(np.meshgrid(*[np.arange(16) - 7.5] * 2)) @ matrix.T + centre).transpose(
        2, 0, 1
    )
    patch = map_coordinates(blurred(image, 1.6), [y, x], order=1)
    np.testing.assert_allclose(
        found, root_sift(orientation_planes(patch), 2.5 + 3 * np.arange(4)), atol=0.01
    )


def test_dense_descriptors_match_a_direct_calculation():
    image = grey("astronaut")[:101, :190]
    found = describe_dense(build_pyramid([image], CPU), 1).of_image(0).numpy()
    planes = orientation_planes(blurred(image, 1.6 * 2 ** (-2 / 3)))
    blocks = planes[:, :100, :188].reshape(8, 50, 2, 94, 2).sum((2, 4))
    expected = [
        root_sift(blocks[:, y : y + 14, x : x + 14], 2 + 3 * np.arange(4))
        for y in range(0, 50 - 13, 4)
        for x in range(0, 94 - 13, 4)
    ]
    np.testing.assert_allclose(found, expected, atol=0.02)


def test_dense_scales_see_a_doubled_image_as_the_original():
    small = grey("astronaut", 160)
    doubled = cv2.warpAffine(
        small, np.float32([[2, 0, 0], [0, 2, 0]]), (319, 319), flags=cv2.INTER_CUBIC
    )
    fine = describe_dense(build_pyramid([small], CPU), 1).of_image(0)
    coarse = describe_dense(build_pyramid([doubled], CPU), 3).of_image(0)[-len(fine) :]
    assert (fine * coarse).sum(1).mean() > 0.99


@pytest.mark.parametrize("detector", DETECTORS)
def test_oriented_descriptors_find_their_partners_after_a_rotation(detector):
    image, turn = grey("astronaut"), cv2.getRotationMatrix2D((160, 160), 57, 1)

    def share_matched(upright):
        images = [image, cv2.warpAffine(image, turn, (320, 320))]
        sampling = Sampling(images, FisherSettings(upright=upright), CPU)
        frames, found = sampling.frames(detector), sampling.descriptors(detector)
        before, after = (frames[frames[:, 0] == number, 1:3].numpy() for number in (0, 1))
        partners = after[(found.of_image(0) @ found.of_image(1).T).argmax(1)]
        errors = np.linalg.norm(before @ turn[:, :2].T + turn[:, 2] - partners, axis=1)
        return np.mean(errors[np.linalg.norm(before - 160, axis=1) < 140] < 3)

    assert share_matched(upright=False) > 0.5
    assert share_matched(upright=True) < 0.1


def test_an_image_is_described_alike_alone_and_in_a_mixed_batch():
    images = mixed_sizes()
    together = descriptors_of(images)
    for number, image in enumerate(images):
        for sampler, alone in descriptors_of([image]).items():
            assert alone.of_image(0).equal(together[sampler].of_image(number))
            assert alone.values.isfinite().all()


def test_a_blank_image_has_no_descriptors():
    for found in descriptors_of([np.full((200, 300), 173, np.uint8)]).values():
        assert len(found.of_image(0)) == 0


@needs_gpu
def test_the_gpu_finds_the_descriptors_that_the_cpu_does():
    images = mixed_sizes()
    on_cpu, on_gpu = descriptors_of(images), descriptors_of(images, torch.device("cuda"))
    for sampler in SAMPLERS:
        for number in range(len(images)):
            expected, found = (
                on_cpu[sampler].of_image(number),
                on_gpu[sampler].of_image(number).cpu(),
            )
            assert len(found) == pytest.approx(len(expected), rel=0.01, abs=1)
            if len(expected):
                assert ((expected @ found.T).amax(1) > 0.999).float().mean() > 0.98


@needs_gpu
def test_the_gpu_repeats_itself_exactly():
    first, second = (descriptors_of(mixed_sizes(), torch.device("cuda")) for _ in range(2))
    assert all(first[sampler].values.equal(second[sampler].values) for sampler in SAMPLERS)
