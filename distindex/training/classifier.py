"""Scores features by a linear SVM, as Zheng et al. (2016) do."""

from collections.abc import Sequence

import numpy as np
from sklearn.metrics import average_precision_score, recall_score
from sklearn.preprocessing import MultiLabelBinarizer
from sklearn.svm import LinearSVC

from ..errors import DistindexError

Labels = Sequence[tuple[str, ...]]


def random_splits(labels: Labels, per_class: int, count: int, seed: int) -> list[np.ndarray]:
    """Masks that each mark `per_class` training images of every class."""
    random, classes = np.random.default_rng(seed), np.array([name for [name] in labels])
    names, counts = np.unique(classes, return_counts=True)
    if counts.min() <= per_class:
        raise DistindexError(
            f"Only {counts.min()} images of the class {names[counts.argmin()]} can be read, which "
            "leaves none to test. Mend them, or lower classification.train_per_class."
        )
    masks = np.zeros((count, len(labels)), bool)
    for mask in masks:
        for name in names:
            mask[random.permutation(np.flatnonzero(classes == name))[:per_class]] = True
    return list(masks)


def class_accuracy(features: np.ndarray, labels: Labels, train: np.ndarray, c: float) -> float:
    """The mean, over the classes, of the share of their test images that is classified right."""
    classes = np.array([name for [name] in labels])
    guesses = (
        LinearSVC(C=c, random_state=0)
        .fit(features[train], classes[train])
        .predict(features[~train])
    )
    return float(
        recall_score(classes[~train], guesses, labels=np.unique(classes[~train]), average="macro")
    )


def label_map(features: np.ndarray, labels: Labels, train: np.ndarray, c: float) -> float:
    """The mean AP of the labels that test images have. One never trained on ranks by chance."""
    precisions = []
    for present in MultiLabelBinarizer().fit_transform(labels).T.astype(bool):
        if present[~train].any():
            scores = np.zeros(np.count_nonzero(~train))
            if len(np.unique(present[train])) == 2:
                scores = (
                    LinearSVC(C=c, random_state=0)
                    .fit(features[train], present[train])
                    .decision_function(features[~train])
                )
            precisions.append(average_precision_score(present[~train], scores))
    return float(np.mean(precisions))
