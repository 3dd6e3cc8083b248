"""Fits a sampler's vocabulary: the PCA of its descriptors, then a mixture over them."""

import torch
from torch.nn.functional import normalize

from ..config import FisherSettings
from ..features.vocabulary import Vocabulary
from .gmm import fit_mixture
from .pca import principal_axes

FEWEST_POINTS_PER_COMPONENT = 4


def fit_vocabulary(descriptors: torch.Tensor, settings: FisherSettings, seed: int) -> Vocabulary:
    """`descriptors` is float32 [n, 128]. Random ones top up a sample of blank or tiny images."""
    generator = torch.Generator().manual_seed(seed)
    missing = max(FEWEST_POINTS_PER_COMPONENT * settings.components - len(descriptors), 0)
    filler = normalize(torch.rand(missing, descriptors.shape[1], generator=generator))
    descriptors = torch.cat([descriptors, filler.to(descriptors)])
    descriptors = descriptors[torch.randperm(len(descriptors), generator=generator)]
    centre = descriptors.mean(0)
    centred = descriptors - centre
    basis, _ = principal_axes(centred, settings.descriptor_dims, seed)
    return Vocabulary(centre, basis, fit_mixture(centred @ basis.T, settings.components, seed))
