"""Runs a network over images of mixed shapes, a shape at a time, so that nothing is padded."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence

import numpy as np
import torch

Forward = Callable[[torch.Tensor], Mapping[str, torch.Tensor]]


def fastest_dtype(device: torch.device) -> torch.dtype:
    if device.type == "cuda":
        return torch.float16
    return torch.bfloat16 if torch.cpu._is_avx512_bf16_supported() else torch.float32


class ShapeBatcher:
    """`forward` gets normalised, channels-last batches of up to about `pixels` pixels."""

    def __init__(
        self,
        forward: Forward,
        statistics: Mapping[str, Sequence[float]],
        device: torch.device,
        pixels: int,
        few_sizes: bool = False,
    ) -> None:
        """With `few_sizes`, batch sizes are powers of two: cuDNN spends 15 ms on each new one."""
        self._forward, self._device, self._pixels, self._few_sizes = (
            forward,
            device,
            pixels,
            few_sizes,
        )
        self._dtype = fastest_dtype(device)
        self._mean, self._deviation = (
            255 * torch.tensor(statistics[key], device=device) for key in ("mean", "std")
        )

    def __call__(self, images: Sequence[np.ndarray]) -> dict[str, torch.Tensor]:
        by_shape = defaultdict(list)
        for position, image in enumerate(images):
            by_shape[image.shape].append(position)
        outputs, order = [], []
        for (height, width, _), waiting in by_shape.items():
            order += waiting
            while waiting:
                size = min(max(self._pixels // (height * width), 1), len(waiting))
                size = 1 << (size.bit_length() - 1) if self._few_sizes else size
                outputs.append(self._run([images[position] for position in waiting[:size]]))
                waiting = waiting[size:]
        restore = torch.from_numpy(np.argsort(order)).to(self._device)
        return {
            name: torch.cat([output[name] for output in outputs])[restore].float()
            for name in outputs[0]
        }

    def _run(self, images: Sequence[np.ndarray]) -> Mapping[str, torch.Tensor]:
        batch = torch.empty(
            len(images), *images[0].shape, dtype=torch.uint8, pin_memory=self._device.type == "cuda"
        )
        np.stack(images, out=batch.numpy())
        inputs = (batch.to(self._device, non_blocking=True) - self._mean) / self._deviation
        return self._forward(inputs.to(self._dtype).permute(0, 3, 1, 2))
