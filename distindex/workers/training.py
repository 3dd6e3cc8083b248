"""Fits the model from the samples that the extractors wrote."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

import safetensors.torch
import torch

from ..config import Config
from ..errors import DistindexError
from ..features.projection import Projection
from ..features.vocabulary import Vocabulary
from ..storage.blobs import Blob
from ..storage.store import Store
from ..storage.tensors import write_projections, write_vocabularies
from ..storage.vectors import Vectors
from ..training.pca import fit_projection
from ..training.vocabulary import fit_vocabulary
from .device import use_device

Result = TypeVar("Result")


class TrainingWorker:
    def __init__(self, store: Store, config: Config, gpu: bool, threads: int) -> None:
        self._store, self._config, self._threads = store, config, threads
        self._device = use_device(gpu, threads)

    def fit_vocabularies(self, names: Sequence[str]) -> Blob:
        samples = [safetensors.torch.load(self._store.read(name)) for name in names]

        def fit(sampler: str) -> Vocabulary:
            descriptors = (
                torch.cat([sample[sampler] for sample in samples]).to(self._device).float()
            )
            return fit_vocabulary(descriptors, self._config.fisher, self._config.training.seed)

        return write_vocabularies(self._store, self._for_each(self._config.samplers, fit))

    def fit_projections(self, names: Sequence[str]) -> Blob:
        sample = Vectors.join([Vectors.from_parquet(self._store.read(name)) for name in names])
        if not sample.channels:
            raise DistindexError(
                "No image of the training sample is readable. Check the source, or raise "
                "training.images."
            )
        reductions = self._config.reductions

        def fit(channel: str) -> Projection:
            vectors = torch.from_numpy(sample.channels[channel]).to(self._device).float()
            return fit_projection(vectors, *reductions[channel], self._config.training.seed)

        return write_projections(self._store, self._for_each(list(reductions), fit))

    def _for_each(self, channels: Sequence[str], fit: Callable[[str], Result]) -> dict[str, Result]:
        """On a CPU, channels side by side use the cores better than one small product does."""
        if self._device.type == "cuda":
            return {channel: fit(channel) for channel in channels}
        torch.set_num_threads(max(self._threads // len(channels), 1))
        with ThreadPoolExecutor(len(channels)) as threads:
            return dict(zip(channels, threads.map(fit, channels), strict=True))
