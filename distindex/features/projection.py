"""Reduces a channel to the values that an index stores."""

from dataclasses import dataclass

import torch
from torch.nn.functional import normalize


@dataclass(frozen=True)
class Projection:
    centre: torch.Tensor  # [width]
    axes: torch.Tensor  # [dims, width], scaled by their whitening

    def __call__(self, vectors: torch.Tensor) -> torch.Tensor:
        """Unit rows. An empty channel stays zero, or all such images would match each other."""
        return normalize((vectors - self.centre) @ self.axes.T) * vectors.any(1, keepdim=True)
