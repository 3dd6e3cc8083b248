"""The class token of DINOv2, through timm."""

import math
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.nn.functional import linear

from ..config import Dinov2Settings
from ..images.resize import resize
from .batching import ShapeBatcher, fastest_dtype
from .networks import load_timm

PATCH = 14
# Aspect ratios snap to powers of this, so that a batch holds few shapes and needs no padding.
ASPECT_STEP = 3 / 4
BATCH_PIXELS = {"cpu": 320_000, "cuda": 20_000_000}
# Not cuDNN's, which plans anew for every shape and batch size.
ATTENTION = [SDPBackend.FLASH_ATTENTION, SDPBackend.EFFICIENT_ATTENTION, SDPBackend.MATH]


class Dinov2Extractor:
    def __init__(self, settings: Dinov2Settings, weights: Path, device: torch.device) -> None:
        self.long_side = settings.long_side
        network = load_timm(settings.model, weights, dynamic_img_size=True)
        network.patch_embed.proj = _PatchProjection(network.patch_embed.proj)
        self._network = network.to(device, fastest_dtype(device))
        self._run = ShapeBatcher(
            self._class_token, network.pretrained_cfg, device, BATCH_PIXELS[device.type]
        )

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


class _PatchProjection(torch.nn.Module):
    """The patch convolution as a matrix product: cuDNN spends 15 ms on each new input shape."""

    def __init__(self, convolution: torch.nn.Conv2d) -> None:
        super().__init__()
        self.weight = torch.nn.Parameter(convolution.weight.permute(0, 2, 3, 1).flatten(1))
        self.bias = convolution.bias

    def forward(self, images: torch.Tensor) -> torch.Tensor:
        patches = images.unfold(2, PATCH, PATCH).unfold(3, PATCH, PATCH).permute(0, 2, 3, 4, 5, 1)
        return linear(patches.flatten(3), self.weight, self.bias).permute(0, 3, 1, 2)
