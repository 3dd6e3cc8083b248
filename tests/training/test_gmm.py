import numpy as np
import pytest
import torch
from sklearn.mixture import GaussianMixture

from distindex.training.gmm import fit_mixture, refine_mixture, start_mixture


@pytest.fixture
def points():
    random = np.random.default_rng(0)
    centres, spreads = random.normal(size=(6, 10)), random.uniform(0.4, 1, (6, 10))
    labels = random.choice(6, 8000, p=[0.3, 0.2, 0.2, 0.1, 0.1, 0.1])
    return torch.tensor(random.normal(centres[labels], spreads[labels]), dtype=torch.float32)


def scikit_learn_from(mixture, **options):
    weights, means, variances = (
        one.double().numpy() for one in (mixture.weights, mixture.means, mixture.variances)
    )
    start = {
        "weights_init": weights / weights.sum(),
        "means_init": means,
        "precisions_init": 1 / variances,
    }
    return GaussianMixture(len(weights), covariance_type="diag", reg_covar=0, **start, **options)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_em_steps_match_scikit_learn(points):
    start = start_mixture(points, 6, seed=0)
    found = refine_mixture(points, start, max_steps=5, tolerance=-np.inf)
    expected = scikit_learn_from(start, max_iter=5, tol=0).fit(points.double().numpy())
    np.testing.assert_allclose(found.weights, expected.weights_, atol=1e-4)
    np.testing.assert_allclose(found.means, expected.means_, atol=1e-3)
    np.testing.assert_allclose(found.variances, expected.covariances_, atol=1e-3)


def test_a_whole_fit_is_as_likely_as_scikit_learns_and_repeats(points):
    found = fit_mixture(points, 6, seed=0)
    likelihood = found.log_densities(torch.cat([points, points**2], 1)).logsumexp(1).mean().item()
    expected = (
        GaussianMixture(6, covariance_type="diag", n_init=5, random_state=0)
        .fit(points)
        .score(points)
    )
    assert likelihood == pytest.approx(expected, abs=0.02)
    assert fit_mixture(points, 6, seed=0).means.equal(found.means)


@pytest.mark.filterwarnings("ignore")
def test_repeated_points_give_a_finite_mixture():
    found = fit_mixture(torch.eye(3).repeat(20, 1), 8, seed=0)
    assert found.means.isfinite().all()
    assert (found.variances > 0).all()
    assert (found.weights > 0).all()
