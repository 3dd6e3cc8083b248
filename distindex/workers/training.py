"""Fits the model to the samples that the extractors wrote, and classifiers to an index."""

import importlib
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

import numpy as np
import safetensors.torch
import torch

from ..config import Config
from ..errors import DistindexError
from ..features.projection import Projection
from ..features.vocabulary import Vocabulary
from ..storage.blobs import Blob, write_array
from ..storage.manifest import Manifest
from ..storage.store import Store
from ..storage.vectors import Channels, Vectors
from ..training.pca import fit_projection
from ..training.references import reference_curves
from ..training.tensors import read_projections, write_projections, write_vocabularies
from .device import use_device

Result = TypeVar("Result")


class TrainingWorker:
    def __init__(self, store: Store, config: Config, gpu: bool, threads: int) -> None:
        self._store, self._config, self._threads = store, config, threads
        self._device = use_device(gpu, threads)
        if config.samplers:  # scikit-learn takes a second, which passes while the extractors work
            importlib.import_module("sklearn.cluster")

    def fit_vocabularies(self, names: Sequence[str]) -> Blob:
        from ..training.vocabulary import fit_vocabulary

        samples = [safetensors.torch.load(self._store.read(name)) for name in names]

        def fit(sampler: str) -> Vocabulary:
            descriptors = (
                torch.cat([sample[sampler] for sample in samples]).to(self._device).float()
            )
            return fit_vocabulary(descriptors, self._config.fisher, self._config.training.seed)

        return write_vocabularies(self._store, self._for_each(self._config.samplers, fit))

    def fit_projections(self, names: Sequence[str]) -> Blob:
        sample, reductions = self._sample(names), self._config.reductions

        def fit(channel: str) -> Projection:
            vectors = torch.from_numpy(sample[channel]).to(self._device).float()
            return fit_projection(vectors, *reductions[channel], self._config.training.seed)

        return write_projections(self._store, self._for_each(list(reductions), fit))

    def fit_references(
        self, names: Sequence[str], projections: Blob | None, may_be_related: bool
    ) -> Blob:
        """float16 [channels in name order, curves, ranks]"""
        reduce = read_projections(self._store, projections, self._device) if projections else {}
        curves = []
        for channel, values in sorted(self._sample(names).items()):
            vectors = torch.from_numpy(values).to(self._device).float()
            vectors = reduce[channel](vectors) if channel in reduce else vectors
            curves.append(reference_curves(vectors, may_be_related, self._config.training.seed))
        return write_array(self._store, torch.stack(curves).half().cpu().numpy())

    def fit_rotation(self, vectors: np.ndarray, dims: int) -> tuple[np.ndarray, np.ndarray]:
        """The centre and the unwhitened axes of a channel's stored values."""
        values = torch.tensor(vectors, device=self._device).float()
        projection = fit_projection(values, dims, 0, self._config.training.seed)
        return projection.centre.cpu().numpy(), projection.axes.cpu().numpy()

    def score_classifier(
        self,
        manifest: Manifest,
        labels: Mapping[str, tuple[str, ...]],
        test: Sequence[str],
        multi_label: bool,
    ) -> list[float]:
        """The score on the images `test`, or if there are none, on each random split."""
        from sklearn.preprocessing import normalize

        from ..training.classifier import class_accuracy, label_map, random_splits

        store, settings = self._store, self._config.classification
        segments = [segment for segment in manifest.segments if segment.length]
        ids = [name for segment in segments for name in segment.rows.table(store)["id"].to_pylist()]
        blocks = [
            [
                weight**0.5 * segment.channels[name].array(store).astype(np.float64)
                for name, weight in self._config.weights.items()
            ]
            for segment in segments
        ]
        features, known = normalize(np.block(blocks), copy=False), [labels[name] for name in ids]
        splits = (
            [~np.isin(ids, test)]
            if test
            else random_splits(known, settings.train_per_class, settings.splits, settings.seed)
        )
        score = label_map if multi_label else class_accuracy
        return [score(features, known, train, settings.c) for train in splits]

    def _sample(self, names: Sequence[str]) -> Channels:
        sample = Vectors.join([Vectors.from_parquet(self._store.read(name)) for name in names])
        if not sample.channels:
            raise DistindexError(
                "No image of the training sample is readable. Check the source, or raise "
                "training.images."
            )
        return sample.channels

    def _for_each(self, channels: Sequence[str], fit: Callable[[str], Result]) -> dict[str, Result]:
        """On a CPU, channels side by side use the cores better than one small product does."""
        if self._device.type == "cuda":
            return {channel: fit(channel) for channel in channels}
        torch.set_num_threads(max(self._threads // len(channels), 1))
        with ThreadPoolExecutor(len(channels)) as threads:
            return dict(zip(channels, threads.map(fit, channels), strict=True))
