"""Resizing that does not alias."""

import cv2
import numpy as np


def resize(pixels: np.ndarray, height: int, width: int) -> np.ndarray:
    if pixels.shape[:2] == (height, width):
        return pixels
    shrinking = height * width < pixels.shape[0] * pixels.shape[1]
    return cv2.resize(
        pixels, (width, height), interpolation=cv2.INTER_AREA if shrinking else cv2.INTER_CUBIC
    )


def shrink(pixels: np.ndarray, long_side: float, shortest_side: int = 1) -> np.ndarray:
    """Keep the aspect, and leave smaller images as they are."""
    scale = min(long_side / max(pixels.shape[:2]), 1)
    height, width = (max(round(side * scale), shortest_side) for side in pixels.shape[:2])
    return resize(pixels, height, width)
