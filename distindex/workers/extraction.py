"""Turns units of images into vectors on one device.

Calls carry all that they need and may be repeated, so any worker can take over from a dead one.
They may overlap: one unit is read and decoded while another has the device.
"""

import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
import safetensors.torch
import torch
from torch.nn.functional import normalize

from ..config import VECTOR, Config
from ..errors import DistindexError
from ..features.assembly import network_extractors
from ..features.extractor import Extractor
from ..features.fisher import FisherExtractor
from ..features.projection import Projection
from ..images.identity import identify
from ..images.loader import Loader
from ..images.precomputed import Precomputed
from ..images.records import Unit
from ..storage.manifest import Model, Segment
from ..storage.segments import write_segment
from ..storage.store import Store
from ..storage.vectors import ROW_SCHEMA, Vectors
from ..training.sampling import Sampled
from ..training.tensors import read_projections, read_vocabularies
from .device import at_least, use_device
from .memory import MemoryGuard


class ExtractionWorker:
    def __init__(self, store: Store, config: Config, gpu: bool, threads: int) -> None:
        self._store, self._channels = store, sorted(config.channels)
        self._device = use_device(gpu, 1 if gpu else threads)
        torch.backends.cuda.matmul.allow_tf32 = True
        self._loader = Loader(config.images, threads)
        self._device_lock = threading.Lock()
        self._fisher = FisherExtractor(config, self._device)
        self._extractors: list[Extractor] = [self._fisher] if config.samplers else []
        self._extractors += network_extractors(config, self._device)
        self._vector_dims = {VECTOR: config.vectors.dims} if config.vectors.dims else None
        self._memory = MemoryGuard()
        self._model: Model | None = None
        self._projections: dict[str, Projection] = {}

    def unreadable(self, unit: Unit) -> list[str]:
        """The id of each image that cannot be read, with the reason."""
        if isinstance(unit, Precomputed):
            rows = unit.vectors().rows.to_pylist()
        else:
            rows = [image.row for image in self._loader.load(unit.read(), [], long_side=1)]
        return [f"{row['id']}: {row['reason']}" for row in rows if row.get("reason")]

    def identify(self, unit: Unit) -> pa.Table:
        return identify(unit)

    def rehearse(self, unit: Unit) -> None:
        """Do all that describing does and that needs no model, to see if this process survives."""
        for extractor, images in zip(self._extractors, self._load(unit)[1], strict=False):
            with self._device_lock, torch.inference_mode():
                if extractor is self._fisher:
                    self._fisher.sample_descriptors(images, 1, [0])
                else:
                    extractor.extract(images)

    def sample_descriptors(
        self, unit: Unit, per_image: int, seed: Sequence[int], name: str
    ) -> None:
        """Write up to `per_image` random descriptors of each image, for each sampler."""
        fisher = self._fisher
        loaded = self._loader.load(unit.read(), [fisher.prepare], fisher.long_side)
        images = [image.prepared[0] for image in loaded if image.prepared]
        with self._device_lock:
            sample = self._memory.in_batches(
                partial(fisher.sample_descriptors, per_image=per_image, seed=seed), images
            )
        self._store.create(name, safetensors.torch.save(dict(sample)))

    def describe(self, unit: Unit, model: Model, threads: int = 1) -> Vectors:
        if isinstance(unit, Precomputed):
            vectors = unit.vectors(self._vector_dims)
            return vectors if unit.is_reduced else self._projected(vectors, model)
        rows, prepared = self._load(unit)
        if not prepared:
            return Vectors(rows, {})
        channels: dict[str, torch.Tensor] = {}
        with self._using(model), at_least(threads):
            for extractor, images in zip(self._extractors, prepared, strict=True):
                channels |= self._memory.in_batches(extractor.extract, images)
            return Vectors(rows, self._reduced(self._normalised(channels, len(prepared[0]))))

    def write_vectors(
        self, unit: Unit, model: Model, name: str, sampled: Sampled | None = None
    ) -> None:
        """Images that were described for training are only reduced, not read again."""
        if sampled is None:
            self._store.create(name, self.describe(unit, model).to_parquet())
            return
        parts = [self._projected(Vectors.from_parquet(self._store.read(sampled.name)), model)]
        others = np.delete(np.arange(len(unit)), sampled.positions).tolist()
        if others:
            parts.append(self.describe(unit.select(others), model))
        vectors = Vectors.join(parts).take(np.argsort([*sampled.positions, *others]))
        self._store.create(name, vectors.to_parquet())

    def pack_segment(self, key: str, source: str, names: Sequence[str]) -> Segment:
        vectors = Vectors.join([Vectors.from_parquet(self._store.read(name)) for name in names])
        return write_segment(self._store, key, source, vectors)

    def _load(self, unit: Unit) -> tuple[pa.Table, list[Sequence[Any]]]:
        """All rows, and for each extractor the readable images, if there are any."""
        preparers = [extractor.prepare for extractor in self._extractors]
        long_side = max((extractor.long_side for extractor in self._extractors), default=1)
        loaded = list(self._loader.load(unit.read(), preparers, long_side))
        readable = [image.prepared for image in loaded if image.prepared]
        rows = pa.Table.from_pylist([image.row for image in loaded], ROW_SCHEMA)
        return rows, [list(images) for images in zip(*readable, strict=True)]

    def _projected(self, whole: Vectors, model: Model) -> Vectors:
        if not model.projections:
            return whole
        with self._using(model):
            channels = {
                name: torch.tensor(values, device=self._device)
                for name, values in whole.channels.items()
            }
            return Vectors(whole.rows, self._reduced(channels))

    @contextmanager
    def _using(self, model: Model) -> Iterator[None]:
        with self._device_lock, torch.inference_mode():
            if model != self._model:
                store, device = self._store, self._device
                if model.vocabularies:
                    self._fisher.vocabularies = read_vocabularies(
                        store, model.vocabularies.file, device
                    )
                self._projections = (
                    read_projections(store, model.projections.file, device)
                    if model.projections
                    else {}
                )
                self._model = model
            yield

    def _normalised(
        self, channels: dict[str, torch.Tensor], images: int
    ) -> dict[str, torch.Tensor]:
        """The config's channels as unit rows. A user's extractor may have returned anything."""
        unit_rows = {}
        for name in self._channels:
            if name not in channels:
                raise DistindexError(
                    f"The network has no channel {name}. It gave: "
                    f"{', '.join(channels) or 'none of them'}."
                )
            vectors = torch.as_tensor(channels[name], dtype=torch.float32, device=self._device)
            if vectors.ndim != 2 or len(vectors) != images or not vectors.isfinite().all():
                raise DistindexError(
                    f"The channel {name} must be finite numbers of shape [{images}, width]; its "
                    f"shape is {list(vectors.shape)}."
                )
            unit_rows[name] = normalize(vectors)
        return unit_rows

    def _reduced(self, channels: dict[str, torch.Tensor]) -> dict[str, np.ndarray]:
        """Rounded to float16 first, as the training sample is, so that both take one path."""
        reduced = {}
        for name, vectors in channels.items():
            vectors = vectors.half()
            if name in self._projections:
                vectors = self._projections[name](vectors.float()).half()
            reduced[name] = vectors.cpu().numpy()
        return reduced
