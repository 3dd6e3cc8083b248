"""Carries on in smaller batches when a GPU runs out of memory."""

import errno
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import torch

Compute = Callable[[Sequence[Any]], Mapping[str, torch.Tensor]]
CALLS_BEFORE_GROWING = 32


class MemoryGuard:
    def __init__(self) -> None:
        self._most: int | None = None  # images in a batch
        self._calm_calls = 0

    def in_batches(self, compute: Compute, images: Sequence[Any]) -> Mapping[str, torch.Tensor]:
        """`compute` on all the images, whose results are joined if it takes several batches."""
        self._calm_calls += 1
        if self._most and self._calm_calls % CALLS_BEFORE_GROWING == 0:
            self._most *= 2  # the other tenant, or the large images, may be gone
        parts: list[Mapping[str, torch.Tensor]] = []
        while images or not parts:
            batch = images[: self._most]
            try:
                parts.append(compute(batch))
                images = images[len(batch) :]
                continue
            except torch.OutOfMemoryError:
                self._most, self._calm_calls = max(len(batch) // 2, 1), 0
            torch.cuda.empty_cache()  # only now has the exception let go of its tensors
            if len(batch) <= 1:
                raise OSError(
                    errno.ENOMEM,
                    "the GPU has no memory left for one image; lower resources.extractors_per_gpu",
                )
        if len(parts) == 1:
            return parts[0]
        return {
            name: torch.cat([torch.as_tensor(part[name]) for part in parts]) for name in parts[0]
        }
