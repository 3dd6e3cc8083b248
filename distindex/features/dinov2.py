"""The class token of DINOv2."""

import math
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from torch.nn.attention import SDPBackend, sdpa_kernel

from ..config import Dinov2Settings
from ..images.resize import resize
from .batching import ShapeBatcher, fastest_dtype
from .checkpoints import naming, read_state
from .transformer import PATCH, Transformer

STATISTICS = {"mean": (0.485, 0.456, 0.406), "std": (0.229, 0.224, 0.225)}  # of ImageNet
# Aspect ratios snap to powers of this, so that a batch holds few shapes and needs no padding.
ASPECT_STEP = 3 / 4
BATCH_PIXELS = {"cpu": 320_000, "cuda": 20_000_000}
# Not cuDNN's, which plans anew for every shape and batch size.
ATTENTION = [SDPBackend.FLASH_ATTENTION, SDPBackend.EFFICIENT_ATTENTION, SDPBackend.MATH]


class Dinov2Extractor:
    def __init__(self, settings: Dinov2Settings, weights: Path, device: torch.device) -> None:
        self.long_side = settings.long_side
        with naming(settings.model, weights):
            self._network = Transformer(read_state(weights), device, fastest_dtype(device))
            self._run = ShapeBatcher(
                self._class_token, STATISTICS, device, BATCH_PIXELS[device.type]
            )
            self._run([np.zeros((PATCH, PATCH, 3), np.uint8)])  # finds what the file lacks

    def prepare(self, pixels: np.ndarray, share: float) -> np.ndarray:
        height, width = pixels.shape[:2]
        steps = round(math.log(min(height, width) / max(height, width), ASPECT_STEP))
        short_side = PATCH * math.ceil(self.long_side / PATCH * ASPECT_STEP**steps - 0.5) or PATCH
        shape = (self.long_side, short_side) if height > width else (short_side, self.long_side)
        return resize(pixels, *shape)

    def extract(self, images: Sequence[np.ndarray]) -> dict[str, torch.Tensor]:
        return self._run(images)

    def _class_token(self, batch: torch.Tensor) -> dict[str, torch.Tensor]:
        with sdpa_kernel(ATTENTION):
            return {"dinov2": self._network(batch)}
