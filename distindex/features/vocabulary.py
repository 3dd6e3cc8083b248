"""A sampler's visual vocabulary, and the Fisher vectors that it gives."""

import math
from dataclasses import dataclass
from functools import cached_property

import torch
from torch.nn.functional import normalize

from ..config import FisherPart
from .local.descriptors import Descriptors

# Smaller posteriors change nothing but turn into denormal numbers, which are slow on CPUs.
NEGLIGIBLE_POSTERIOR = 1e-12


@dataclass(frozen=True)
class Mixture:
    """Gaussians with diagonal covariances."""

    weights: torch.Tensor  # [components]
    means: torch.Tensor  # [components, dims]
    variances: torch.Tensor  # [components, dims]

    @cached_property
    def _linear_form(self) -> tuple[torch.Tensor, torch.Tensor]:
        slopes = torch.cat([self.means, torch.full_like(self.means, -0.5)], 1)
        constants = (2 * math.pi * self.variances).log() + self.means**2 / self.variances
        return slopes / self.variances.repeat(1, 2), self.weights.log() - 0.5 * constants.sum(1)

    def log_densities(self, moments: torch.Tensor) -> torch.Tensor:
        """log(weight x density) [..., components], from points and their squares [..., 2 dims]."""
        return torch.nn.functional.linear(moments, *self._linear_form)


def with_squares(points: torch.Tensor) -> torch.Tensor:
    return torch.cat([points, points * points], -1)


def posteriors(log_densities: torch.Tensor) -> torch.Tensor:
    return torch.threshold_(log_densities.softmax(-1), NEGLIGIBLE_POSTERIOR, 0)


@dataclass(frozen=True)
class Vocabulary:
    centre: torch.Tensor  # [128]
    basis: torch.Tensor  # [dims, 128]
    mixture: Mixture

    def project(self, descriptors: torch.Tensor) -> torch.Tensor:
        return torch.nn.functional.linear(descriptors, self.basis, -(self.basis @ self.centre))


def fisher_vectors(
    descriptors: Descriptors, vocabulary: Vocabulary, part: FisherPart
) -> torch.Tensor:
    """Power- and L2-normalised vectors [images, components x dims], twice as long for both parts.

    The factor 1/N of the textbook formula is left out, since normalisation cancels it.
    """
    mixture = vocabulary.mixture
    points = vocabulary.project(descriptors.values)
    moments = with_squares(points)
    shares = posteriors(mixture.log_densities(moments))
    shares *= descriptors.values.sum(-1, keepdim=True) > 0

    owners = descriptors.owners()
    mass = (owners @ shares.sum(1))[..., None]
    sums = torch.tensordot(owners, shares.mT @ (points if part == "mean" else moments), 1)
    means, variances, weights = mixture.means, mixture.variances, mixture.weights[:, None]
    first, second = sums.tensor_split([means.shape[1]], -1)
    parts = []
    if part != "variance":
        parts.append((first - means * mass) / (variances * weights).sqrt())
    if part != "mean":
        spread = second - 2 * means * first + (means**2 - variances) * mass
        parts.append(spread / (variances * (2 * weights).sqrt()))
    vectors = torch.cat(parts, 1).flatten(1)
    return normalize(vectors.sign() * vectors.abs().sqrt())
