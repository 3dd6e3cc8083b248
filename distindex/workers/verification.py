"""Matches queries to their shortlists by local features, computed from the source images."""

import threading
from collections import OrderedDict
from collections.abc import Sequence
from typing import Any

import torch

from ..config import Config
from ..features.fisher import FisherExtractor
from ..features.local.matching import LocalFeatures, count_inliers, strongest_features
from ..images.loader import Loader
from ..images.records import Unit
from ..images.stored import StoredUnit
from ..storage.store import Store
from .device import use_device

CACHED_DESCRIPTORS = 800_000  # 400 MB


class VerificationWorker:
    def __init__(self, store: Store, config: Config, gpu: bool, threads: int) -> None:
        self._config, self._device = config, use_device(gpu, 1 if gpu else threads)
        self._loader, self._fisher = (
            Loader(config.images, threads),
            FisherExtractor(config, self._device),
        )
        self._cache: OrderedDict[bytes, LocalFeatures] = OrderedDict()  # by the image's SHA-256
        self._lock = threading.Lock()

    def count_inliers(
        self, queries: Sequence[Unit], candidates: Sequence[Sequence[dict[str, Any]]]
    ) -> list[list[int | None]]:
        """For each query, a unit of one image, and each candidate. None if either is gone."""
        with self._lock, torch.inference_mode():
            return [
                self._match(query, rows) for query, rows in zip(queries, candidates, strict=True)
            ]

    def _match(self, query: Unit, rows: Sequence[dict[str, Any]]) -> list[int | None]:
        [own] = self._features(query)
        new = [row for row in rows if row["sha256"] not in self._cache]
        for row, features in zip(
            new, self._features(StoredUnit(new, self._config.images)), strict=True
        ):
            if features:
                self._cache[row["sha256"]] = features
        counts: list[int | None] = []
        for row in rows:
            if features := self._cache.get(row["sha256"]):
                self._cache.move_to_end(row["sha256"])
            counts.append(count_inliers(own, features) if own and features else None)
        while len(self._cache) * self._config.geometric.keypoints > CACHED_DESCRIPTORS:
            self._cache.popitem(last=False)
        return counts

    def _features(self, unit: Unit) -> list[LocalFeatures | None]:
        config = self._config
        loaded = self._loader.load(unit.read(), [self._fisher.prepare], self._fisher.long_side)
        return [
            strongest_features(
                image.prepared[0], config.geometric.keypoints, config.fisher, self._device
            )
            if image.prepared
            else None
            for image in loaded
        ]
