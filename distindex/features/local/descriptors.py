"""The descriptors of a batch of images, in a layout that suits batched matrix products."""

from dataclasses import dataclass

import numpy as np
import torch

from .gradients import SIFT_DIMS

BLOCK = 128


@dataclass(frozen=True)
class Descriptors:
    """Each image owns whole blocks of rows. A row of zeros is padding or a flat region."""

    values: torch.Tensor  # [blocks, BLOCK, SIFT_DIMS]
    bounds: np.ndarray  # [images + 1]: image i owns the blocks bounds[i]:bounds[i + 1]

    @classmethod
    def zeros(cls, counts: np.ndarray, device: torch.device) -> "Descriptors":
        bounds = np.append(0, (-(-counts // BLOCK)).cumsum())
        return cls(torch.zeros(bounds[-1], BLOCK, SIFT_DIMS, device=device), bounds)

    @property
    def first_rows(self) -> np.ndarray:
        return self.bounds[:-1] * BLOCK

    def owners(self) -> torch.Tensor:
        """[images, blocks], 1 where the image owns the block: a product with it sums by image."""
        bounds = torch.from_numpy(self.bounds).to(self.values.device)[:, None]
        blocks = torch.arange(len(self.values), device=bounds.device)
        return ((bounds[:-1] <= blocks) & (blocks < bounds[1:])).float()

    def of_image(self, image: int) -> torch.Tensor:
        rows = self.values[self.bounds[image] : self.bounds[image + 1]].flatten(0, 1)
        return rows[rows.any(1)]
