"""Principal components, and the projection that reduces and whitens a channel."""

import numpy as np
import torch
from torch.nn.functional import normalize

from ..features.projection import Projection
from .enough import WHITENING_RAMP

# The centre is drawn towards zero as if by this many more samples. Otherwise a lone image would
# be its own centre and vanish, and two would point in opposite directions.
CENTRE_PRIOR = 4
NEGLIGIBLE_VARIANCE = 1e-5  # of the largest


def principal_axes(
    centred: torch.Tensor, dims: int, seed: int
) -> tuple[torch.Tensor, torch.Tensor]:
    """Orthonormal axes [dims, width], by falling variance, and the variances of those learnt.

    Where the sample's rank is below `dims`, seeded random axes make up the number, so that unseen
    data keeps some of what sets it apart.
    """
    count, width = centred.shape
    wide = count < width
    energies, vectors = torch.linalg.eigh(centred @ centred.T if wide else centred.T @ centred)
    energies, vectors = energies.flip(0)[:dims], vectors.flip(1)[:, :dims].T
    rank = int((energies > NEGLIGIBLE_VARIANCE * energies[:1]).sum())
    axes = normalize(vectors[:rank] @ centred) if wide else vectors[:rank]
    if rank < dims:
        random = torch.randn(dims - rank, width, generator=torch.Generator().manual_seed(seed))
        axes = torch.linalg.qr(torch.cat([axes, random.to(axes)]).T).Q.T
    signs = axes.gather(1, axes.abs().argmax(1, keepdim=True)).sign()  # solvers pick them freely
    return (axes * signs).contiguous(), energies[:rank] / max(count, 1)


def fit_projection(vectors: torch.Tensor, dims: int, whitening: float, seed: int) -> Projection:
    """Scale axis i by variance_i^(-whitening / 2). Zero rows, from empty channels, are left out."""
    vectors = vectors[vectors.any(1)]
    count, dims = len(vectors), min(dims, vectors.shape[1])
    centre = vectors.sum(0) / (count + CENTRE_PRIOR)
    axes, variances = principal_axes(vectors - centre, dims, seed)
    if len(variances) == dims:
        power = whitening * float(np.interp(count / dims, WHITENING_RAMP, (0, 1)))
        axes *= (variances / variances[0])[:, None] ** (-power / 2)
    return Projection(centre, axes)
