import numpy as np
import pytest
import torch
from sklearn.decomposition import PCA
from torch.nn.functional import normalize

from distindex.training.pca import fit_projection, principal_axes


def sample(count, width, seed=0):
    values = torch.randn(count, width, generator=torch.Generator().manual_seed(seed))
    return normalize(values / torch.arange(1, width + 1).sqrt() + 0.05)


@pytest.mark.parametrize("count", [40, 500])
def test_axes_match_scikit_learn(count):
    vectors = sample(count, 100)
    axes, variances = principal_axes(vectors - vectors.mean(0), 8, seed=0)
    expected = PCA(8, svd_solver="full").fit(vectors.double())
    np.testing.assert_allclose(np.abs((axes.numpy() * expected.components_).sum(1)), 1, atol=1e-3)
    np.testing.assert_allclose(
        variances, expected.explained_variance_ * (count - 1) / count, rtol=1e-3
    )


@pytest.mark.parametrize("whitening", [0, 0.5, 1])
def test_whitening_flattens_the_variances_by_its_power(whitening):
    vectors = sample(2000, 50)
    projection = fit_projection(vectors, 10, whitening, seed=0)
    found = ((vectors - projection.centre) @ projection.axes.T).var(0).numpy()
    expected = PCA(10).fit(vectors).explained_variance_ ** (1 - whitening)
    np.testing.assert_allclose(found / found[0], expected / expected[0], rtol=0.01)


@pytest.mark.parametrize("count", [1, 2, 30])
def test_a_small_sample_keeps_its_similarities_despite_full_whitening(count):
    vectors = sample(count, 200)
    projection = fit_projection(vectors, 64, 1, seed=0)
    reduced, centred = projection(vectors), normalize(vectors - projection.centre)
    assert reduced.shape == (count, 64)
    np.testing.assert_allclose(reduced @ reduced.T, centred @ centred.T, atol=1e-4)
    assert (projection(sample(20, 200, seed=1)) @ reduced.T).max() < 0.9


def test_empty_channels_stay_zero():
    vectors = torch.cat([sample(50, 20), torch.zeros(5, 20)])
    assert not fit_projection(vectors, 4, 0.5, seed=0)(vectors)[50:].any()
    assert fit_projection(torch.zeros(3, 20), 4, 0.5, seed=0)(vectors).isfinite().all()
