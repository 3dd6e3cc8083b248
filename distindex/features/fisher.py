"""Fisher vectors of RootSIFT descriptors, a channel for each sampler."""

from collections.abc import Iterator, Mapping, Sequence

import cv2
import numpy as np
import torch

from ..config import Config
from ..images.resize import shrink
from .local.descriptors import Descriptors
from .local.gradients import SIFT_DIMS
from .local.samplers import describe
from .vocabulary import Vocabulary, fisher_vectors

MOST_BATCH_PIXELS = 100_000_000  # kernels address a pyramid, ten times this, with 32 bits
CPU_BATCH_PIXELS = 200_000  # about what stays in a core's cache
GPU_BYTES_PER_PIXEL = 300  # three times what photographs need, for fine textures and other tenants


class FisherExtractor:
    def __init__(self, config: Config, device: torch.device) -> None:
        self.long_side = config.fisher.max_side
        self.vocabularies: Mapping[str, Vocabulary] = {}  # set once they are fitted
        self._config, self._device = config, device

    def prepare(self, pixels: np.ndarray, share: float) -> np.ndarray:
        return shrink(
            cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY), self.long_side * share, shortest_side=2
        )

    def extract(self, images: Sequence[np.ndarray]) -> dict[str, torch.Tensor]:
        parts: dict[str, list[torch.Tensor]] = {sampler: [] for sampler in self._config.samplers}
        for sampler, descriptors in self._descriptors(images):
            part = self._config.fisher_part(sampler)
            parts[sampler].append(fisher_vectors(descriptors, self.vocabularies[sampler], part))
        return {sampler: torch.cat(vectors) for sampler, vectors in parts.items()}

    def sample_descriptors(
        self, images: Sequence[np.ndarray], per_image: int, seed: Sequence[int]
    ) -> dict[str, torch.Tensor]:
        """For each sampler, float16 [n, 128] on the CPU: up to `per_image` rows of each image."""
        random = np.random.default_rng(seed)
        empty = torch.empty(0, SIFT_DIMS, device=self._device)
        picks = {sampler: [empty] for sampler in self._config.samplers}
        for sampler, descriptors in self._descriptors(images):
            for image in range(len(descriptors.bounds) - 1):
                rows = descriptors.of_image(image)
                picks[sampler].append(rows[random.permutation(len(rows))[:per_image]])
        return {sampler: torch.cat(rows).half().cpu() for sampler, rows in picks.items()}

    def _descriptors(self, images: Sequence[np.ndarray]) -> Iterator[tuple[str, Descriptors]]:
        """Each sampler's descriptors for one batch of the images after another."""
        batch_numbers = np.cumsum([image.size for image in images]) // self._batch_pixels()
        for number in np.unique(batch_numbers):
            batch = [
                images[position] for position in np.flatnonzero(batch_numbers == number).tolist()
            ]
            yield from describe(batch, self._config.samplers, self._config.fisher, self._device)

    def _batch_pixels(self) -> int:
        if self._device.type != "cuda":
            return CPU_BATCH_PIXELS
        memory = torch.cuda.get_device_properties(self._device).total_memory
        share = memory // self._config.resources.extractors_per_gpu
        return min(share // GPU_BYTES_PER_PIXEL, MOST_BATCH_PIXELS)
