"""Fitting a Gaussian mixture to real descriptors, beside scikit-learn, on one core."""

import numpy as np
import torch
from build_speed import read_photos
from hardware import compare, timed
from local_speed import grey
from sklearn.mixture import GaussianMixture

from distindex.config import FisherSettings
from distindex.features.local.samplers import describe
from distindex.features.vocabulary import with_squares
from distindex.training.gmm import TOLERANCE, fit_mixture
from distindex.training.pca import principal_axes

POINTS, DIMS, COMPONENTS = 131_072, 64, 64


def mixture_speed(folder):
    """Both stop at the same gain a step. The likelihoods are of descriptors that neither saw."""
    torch.set_num_threads(1)
    images = [grey(photo).astype(np.uint8) for photo in read_photos(folder, None)[:250]]
    found = (
        next(describe([image], ["hessian_affine"], FisherSettings(), torch.device("cpu")))[1]
        for image in images
    )
    descriptors = torch.cat([one.of_image(0) for one in found])
    centred = (descriptors - descriptors.mean(0))[torch.randperm(len(descriptors))]
    points, unseen = (centred @ principal_axes(centred, DIMS, 0)[0].T).tensor_split([POINTS])
    seconds, mixture = timed(fit_mixture, points, COMPONENTS, 0)
    rates = {}
    for start in ("kmeans", "k-means++"):
        peer = GaussianMixture(
            COMPONENTS, covariance_type="diag", tol=TOLERANCE, init_params=start, random_state=0
        )
        taken, _ = timed(peer.fit, points.numpy())
        rates[f"scikit-learn from {start}, log-likelihood {peer.score(unseen.numpy()):.2f}"] = (
            POINTS / taken
        )
    likelihood = mixture.log_densities(with_squares(unseen)).logsumexp(1).mean()
    compare(
        f"GMM, K = {COMPONENTS}, log-likelihood {likelihood:.2f}",
        "points/s",
        POINTS / seconds,
        rates,
    )
