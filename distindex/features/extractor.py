"""The protocol that every extractor follows."""

from collections.abc import Sequence
from typing import Protocol

import numpy as np
import torch


class Extractor(Protocol):
    long_side: int  # the most that it uses of an image; the decoder may drop the rest

    def prepare(self, pixels: np.ndarray) -> np.ndarray:
        """Resize and convert one RGB image. Runs on the decoding threads."""

    def extract(self, images: Sequence[np.ndarray]) -> dict[str, torch.Tensor]:
        """Channels [images, width] of prepared images of any sizes. Rows are unit or zero."""
