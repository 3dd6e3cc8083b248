"""Pooled layers of a pretrained network, as in Zheng et al. (2016)."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from torch.nn.functional import normalize

from ..config import CnnSettings
from ..images.resize import resize
from .batching import ShapeBatcher, fastest_dtype
from .networks import load_network

SHORTEST_SIDE = 64  # AlexNet's last map would be empty below this
SIDE_STEP = 16  # short sides snap to multiples of it, so that a batch holds few shapes
BATCH_PIXELS = {"cpu": 400_000, "cuda": 12_000_000}


class CnnExtractor:
    def __init__(
        self, settings: CnnSettings, channels: Sequence[str], weights: Path, device: torch.device
    ) -> None:
        network = load_network(settings, weights, channels)
        self._network = network.to(device, fastest_dtype(device), memory_format=torch.channels_last)  # type: ignore[call-overload]
        self._settings, self._channels = settings, channels
        published = network.pretrained_cfg
        self._square = (
            published["input_size"][-1]
            if published.get("fixed_input_size")
            else settings.input_size
        )
        self._long_sides = [(settings.long_side or 0) * scale for scale in settings.scales]
        self.long_side = self._square or max(round(max(self._long_sides)), SHORTEST_SIDE)
        self._run = ShapeBatcher(
            self._pooled, published, device, BATCH_PIXELS[device.type], few_sizes=True
        )

    def prepare(self, pixels: np.ndarray, share: float) -> list[np.ndarray]:
        """The image at each scale. A box cut from a query keeps the scale of its image."""
        if self._square:
            return [resize(pixels, self._square, self._square)]
        return [
            resize(pixels, *_shape(pixels, long_side * share)) for long_side in self._long_sides
        ]

    def extract(self, images: Sequence[list[np.ndarray]]) -> dict[str, torch.Tensor]:
        scales = [self._run(one_scale) for one_scale in zip(*images, strict=True)]
        channels = {}
        for name in scales[0]:
            mean = torch.stack([normalize(pooled[name]) for pooled in scales]).mean(0)
            channels[name] = mean.sign() * mean.abs().sqrt() if self._settings.square_root else mean
        return channels

    def _pooled(self, batch: torch.Tensor) -> dict[str, torch.Tensor]:
        return {
            name: pool(maps, self._settings)
            for name, maps in self._network(batch)
            if name in self._channels
        }


def pool(maps: torch.Tensor, settings: CnnSettings) -> torch.Tensor:
    """[images, channels, height, width] to [images, width of the channel]."""
    if settings.pooling == "none" or maps.shape[2:] == (1, 1):
        return maps.flatten(1)
    if settings.pooling == "max":
        return maps.amax((2, 3))
    if settings.pooling == "average":
        return maps.mean((2, 3), dtype=torch.float32)
    return (
        maps.float().clamp(min=0).pow(settings.gem_power).mean((2, 3)).pow(1 / settings.gem_power)
    )


def _shape(pixels: np.ndarray, long_side: float) -> tuple[int, int]:
    height, width = pixels.shape[:2]
    long = max(round(long_side), SHORTEST_SIDE)
    snapped = SIDE_STEP * round(long_side * min(height, width) / max(height, width) / SIDE_STEP)
    short = min(max(snapped, SHORTEST_SIDE), long)
    return (long, short) if height > width else (short, long)
