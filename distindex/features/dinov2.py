"""The class token of DINOv2, through timm."""

import math
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import timm
import torch
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.nn.functional import linear, normalize

from ..config import Dinov2Settings
from ..errors import DistindexError
from ..images.resize import resize

PATCH = 14
# Aspect ratios snap to powers of this, so that a batch holds few shapes and needs no padding.
ASPECT_STEP = 3 / 4
BATCH_TOKENS = {"cpu": 1_600, "cuda": 100_000}
# Not cuDNN's, which plans anew for every shape and batch size.
ATTENTION = [SDPBackend.FLASH_ATTENTION, SDPBackend.EFFICIENT_ATTENTION, SDPBackend.MATH]


class Dinov2Extractor:
    def __init__(self, settings: Dinov2Settings, weights: Path, device: torch.device) -> None:
        self.long_side = settings.long_side
        self._device, self._dtype = device, _fastest_dtype(device)
        network = _load(settings.model, weights)
        network.patch_embed.proj = _PatchProjection(network.patch_embed.proj)
        self._network = network.eval().to(device, self._dtype)
        self._mean, self._deviation = (
            255 * torch.tensor(network.pretrained_cfg[key], device=device)
            for key in ("mean", "std")
        )

    def prepare(self, pixels: np.ndarray) -> np.ndarray:
        height, width = pixels.shape[:2]
        steps = round(math.log(min(height, width) / max(height, width), ASPECT_STEP))
        short_side = PATCH * math.ceil(self.long_side / PATCH * ASPECT_STEP**steps - 0.5) or PATCH
        shape = (self.long_side, short_side) if height > width else (short_side, self.long_side)
        return resize(pixels, *shape)

    def extract(self, images: Sequence[np.ndarray]) -> dict[str, torch.Tensor]:
        by_shape = defaultdict(list)
        for position, image in enumerate(images):
            by_shape[image.shape].append(position)
        tokens, order = [], []
        for (height, width, _), positions in by_shape.items():
            size = max(BATCH_TOKENS[self._device.type] * PATCH**2 // (height * width), 1)
            for start in range(0, len(positions), size):
                tokens.append(
                    self._class_tokens([images[at] for at in positions[start : start + size]])
                )
            order += positions
        return {"dinov2": normalize(torch.cat(tokens).float())[np.argsort(order)]}

    def _class_tokens(self, images: Sequence[np.ndarray]) -> torch.Tensor:
        batch = torch.empty(
            len(images), *images[0].shape, dtype=torch.uint8, pin_memory=self._device.type == "cuda"
        )
        np.stack(images, out=batch.numpy())
        inputs = (batch.to(self._device, non_blocking=True) - self._mean) / self._deviation
        with sdpa_kernel(ATTENTION):
            return self._network(inputs.to(self._dtype).permute(0, 3, 1, 2))


class _PatchProjection(torch.nn.Module):
    """The patch convolution as a matrix product: cuDNN spends 15 ms on each new input shape."""

    def __init__(self, convolution: torch.nn.Conv2d) -> None:
        super().__init__()
        self.weight = torch.nn.Parameter(convolution.weight.permute(0, 2, 3, 1).flatten(1))
        self.bias = convolution.bias

    def forward(self, images: torch.Tensor) -> torch.Tensor:
        patches = images.unfold(2, PATCH, PATCH).unfold(3, PATCH, PATCH).permute(0, 2, 3, 4, 5, 1)
        return linear(patches.flatten(3), self.weight, self.bias).permute(0, 3, 1, 2)


def _load(model: str, weights: Path) -> Any:
    try:
        return timm.create_model(
            model,
            pretrained=True,
            pretrained_cfg_overlay={"file": str(weights)},
            num_classes=0,
            dynamic_img_size=True,
        )
    except Exception as error:  # each file format fails in its own way
        raise DistindexError(
            f"{weights} does not hold the weights of {model}: {str(error)[:300]}"
        ) from error


def _fastest_dtype(device: torch.device) -> torch.dtype:
    if device.type == "cuda":
        return torch.float16
    return torch.bfloat16 if torch.cpu._is_avx512_bf16_supported() else torch.float32
