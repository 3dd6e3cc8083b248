import numpy as np
import pytest
import torch
from skimage.feature import fisher_vector
from sklearn.mixture import GaussianMixture

from distindex.features.local.descriptors import Descriptors
from distindex.features.vocabulary import Mixture, Vocabulary, fisher_vectors
from tests.helpers import CPU

COMPONENTS, DIMS = 5, 12


@pytest.mark.parametrize("part", ["mean", "variance", "both"])
def test_fisher_vectors_match_scikit_image(part):
    random = np.random.default_rng(0)
    counts = np.array([300, 0, 128, 7])
    images = [random.random((count, 128)) for count in counts]
    centre, basis = np.full(128, 0.5), np.linalg.qr(random.normal(size=(128, DIMS)))[0].T
    oracle = GaussianMixture(COMPONENTS, covariance_type="diag", random_state=0).fit(
        (images[0] - centre) @ basis.T
    )
    tensors = [
        torch.tensor(one).float()
        for one in (centre, basis, oracle.weights_, oracle.means_, oracle.covariances_)
    ]
    descriptors = Descriptors.zeros(counts, CPU)
    for first, rows in zip(descriptors.first_rows, images, strict=True):
        descriptors.values.view(-1, 128)[first : first + len(rows)] = torch.tensor(rows)

    found = fisher_vectors(
        descriptors, Vocabulary(*tensors[:2], Mixture(*tensors[2:])), part
    ).numpy()

    assert not found[1].any()
    for image in (0, 2, 3):
        # scikit-image puts the weights' terms first, and gives the variance part the other sign.
        mean, variance = np.split(
            fisher_vector((images[image] - centre) @ basis.T, oracle)[COMPONENTS:], 2
        )
        raw = {"mean": mean, "variance": -variance, "both": np.append(mean, -variance)}[part]
        expected = np.sign(raw) * np.sqrt(np.abs(raw))
        np.testing.assert_allclose(found[image], expected / np.linalg.norm(expected), atol=3e-3)
