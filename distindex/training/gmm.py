"""Fits a Gaussian mixture by expectation-maximisation, as two matrix products a step."""

import torch
from sklearn.cluster import kmeans_plusplus

from ..features.vocabulary import Mixture, posteriors, with_squares

KMEANS_STEPS = 10
MAX_STEPS = 100
TOLERANCE = 3e-3  # gain in mean log-likelihood a step
VARIANCE_FLOOR = 1e-2  # of the data's variance in the same dimension
SEEDING_POINTS_PER_COMPONENT = 128
# A CPU is fastest when a chunk stays in its cache, a GPU when it gets few large ones.
CHUNK_ROWS = {"cpu": 1024, "cuda": 1 << 18}


def fit_mixture(points: torch.Tensor, components: int, seed: int) -> Mixture:
    """`points` is float32 [n, dims], in random order, with n at least `components`."""
    # A quarter of the points takes the mixture most of the way, for a quarter of the cost.
    some = points[: max(len(points) // 4, components * SEEDING_POINTS_PER_COMPONENT)]
    return refine_mixture(points, refine_mixture(some, start_mixture(some, components, seed)))


def start_mixture(points: torch.Tensor, components: int, seed: int) -> Mixture:
    """The clusters that k-means finds from a k-means++ seeding."""
    candidates = points[: components * SEEDING_POINTS_PER_COMPONENT].cpu().numpy()
    means = torch.from_numpy(kmeans_plusplus(candidates, components, random_state=seed)[0])
    means, moments, floor = means.to(points.device), with_squares(points), _variance_floor(points)
    for _ in range(KMEANS_STEPS):
        mass, sums = _empty_statistics(means)
        offsets = -0.5 * (means * means).sum(1)
        for chunk in moments.split(CHUNK_ROWS[points.device.type]):
            nearest = torch.addmm(offsets, chunk[:, : means.shape[1]], means.T).argmax(
                1, keepdim=True
            )
            shares = chunk.new_zeros(len(chunk), components).scatter_(1, nearest, 1)
            mass += shares.sum(0)
            sums.addmm_(shares.T, chunk)
        mixture = _maximise(mass, sums, floor)
        means = mixture.means
    return mixture


def refine_mixture(
    points: torch.Tensor, mixture: Mixture, max_steps: int = MAX_STEPS, tolerance: float = TOLERANCE
) -> Mixture:
    moments, floor = with_squares(points), _variance_floor(points)
    previous = -torch.inf
    for _ in range(max_steps):
        mass, sums = _empty_statistics(mixture.means)
        likelihood = points.new_zeros((), dtype=torch.float64)
        for chunk in moments.split(CHUNK_ROWS[points.device.type]):
            densities = mixture.log_densities(chunk)
            shares = posteriors(densities)
            likelihood += (densities.amax(1) - shares.amax(1).log()).sum()
            mass += shares.sum(0)
            sums.addmm_(shares.T, chunk)
        mixture = _maximise(mass, sums, floor)
        mean_likelihood = float(likelihood) / len(points)
        if mean_likelihood - previous < tolerance:
            break
        previous = mean_likelihood
    return mixture


def _variance_floor(points: torch.Tensor) -> torch.Tensor:
    return (VARIANCE_FLOOR * points.var(0, correction=0)).clamp(min=1e-6)


def _empty_statistics(means: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
    components, dims = means.shape
    return means.new_zeros(components), means.new_zeros(components, 2 * dims)


def _maximise(mass: torch.Tensor, sums: torch.Tensor, floor: torch.Tensor) -> Mixture:
    mass = mass.clamp(min=1e-3)  # a component that lost all its points must stay finite
    means, squares = (sums / mass[:, None]).chunk(2, 1)
    return Mixture(mass / mass.sum(), means.contiguous(), (squares - means**2).maximum(floor))
