"""The protocol that every extractor follows, a user's own included."""

from collections.abc import Mapping, Sequence
from typing import Any, Protocol

import numpy as np
import torch


class Extractor(Protocol):
    long_side: int  # the most that it uses of an image; the decoder may drop the rest

    def prepare(self, pixels: np.ndarray, share: float) -> Any:
        """Resize and convert one RGB image. Runs on the decoding threads.

        `share` is 1, or for a box cut from a query, its long side over the whole image's.
        """

    def extract(self, images: Sequence[Any]) -> Mapping[str, torch.Tensor]:
        """Channels [images, width] of prepared images of any sizes. The caller normalises them."""
