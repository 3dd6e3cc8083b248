"""Measures how well a config's features classify a labelled source."""

from collections import Counter
from collections.abc import Mapping
from typing import Any

import numpy as np

from ..cluster.crew import Crew
from ..config import Config, Frozen
from ..config_files import DEFAULT_PRESET, Overrides, load_config
from ..errors import DistindexError
from ..images.labels import read_labels
from ..progress import step
from ..storage.commits import open_manifest
from ..storage.files import Location, absolute
from ..storage.outputs import json_output
from ..storage.store import open_store
from .build import build

FEATURES = "distindex-features"  # overwritten freely, so not a name that users give an index
Labels = Mapping[str, tuple[str, ...]]


class Classification(Frozen):
    """`accuracy` is the mean over classes, then over splits. Multi-label sets get `map` instead."""

    accuracy: float | None = None
    map: float | None = None
    splits: list[float]
    classes: int
    images: int
    skipped: int
    config: Config


def classify(
    source: Location,
    out: Location,
    *,
    config: Location = DEFAULT_PRESET,
    set: Overrides | None = None,
    test: Location | None = None,
    label_column: str | None = None,
    workers: int | None = None,
    address: str | None = None,
) -> Classification:
    """Train a linear SVM on `source` and score it on `test`, or else on random splits of `source`.

    The features stay in `out`, so that a run with other SVM settings reads no image.
    """
    settings = load_config(config, set)
    train_labels = read_labels(source, settings.images.column, label_column)
    test_labels = read_labels(test, settings.images.column, label_column) if test else {}
    labels = {**train_labels, **test_labels}
    multi_label = any(len(names) != 1 for names in labels.values())
    _check_labels(train_labels, test_labels, multi_label, settings)
    file = json_output(f"{absolute(out)}/report.json", "accuracy", "map")
    store = open_store(f"{absolute(out)}/{FEATURES}")

    with Crew(settings.resources, workers, address) as crew:
        trainer = crew.trainer(store, settings)  # which keeps Ray running through the build
        # The test images go in as distractors, so that they shape neither the model nor the scale.
        sources: dict[str, Any] = {"distractors": test, "train": source} if test else {}
        build(source, store.uri, config=config, set=set, overwrite=True, workers=workers, **sources)
        manifest = open_manifest(store)
        with step("Fitting classifiers"):
            scores = trainer.call(
                "score_classifier", manifest, labels, list(test_labels), multi_label
            )

    report = Classification.model_validate(
        {
            "map" if multi_label else "accuracy": np.mean(scores),
            "splits": scores,
            "classes": len({name for names in labels.values() for name in names}),
            "images": manifest.images,
            "skipped": manifest.skipped,
            "config": manifest.config,
        }
    )
    absent = {"accuracy" if multi_label else "map"}
    file.write(report.model_dump_json(indent=2, exclude=absent) + "\n")
    return report


def _check_labels(labels: Labels, test: Labels, multi_label: bool, config: Config) -> None:
    counts = Counter(name for names in labels.values() for name in names)
    if len(counts) < 2:
        raise DistindexError(
            "Classification needs two or more classes: a folder for each, or a label column."
        )
    unseen = {name for names in test.values() for name in names} - counts.keys()
    if unseen:
        raise DistindexError(
            f"Test images have labels that no training image has, such as {min(unseen)}."
        )
    if test:
        return
    if multi_label:
        raise DistindexError(
            "A multi-label set needs a given split. Name its test images with --test."
        )
    (smallest, count), wanted = counts.most_common()[-1], config.classification.train_per_class
    if count <= wanted:
        raise DistindexError(
            f"The class {smallest} has {count} images, which leaves none to test after {wanted} "
            "for training. Lower that with --set classification.train_per_class=N."
        )
