"""Small JPEGs of images, for pages."""

import cv2
import numpy as np

from ..config import ImageSettings
from ..errors import DistindexError
from .loader import load_image
from .records import Unit
from .resize import shrink

QUALITY = 80


def thumbnail(image: Unit, settings: ImageSettings, long_side: int) -> bytes | None:
    """Of a unit of one image. None if it cannot be read."""

    def encode(pixels: np.ndarray, share: float) -> bytes:
        small = cv2.cvtColor(shrink(pixels, long_side), cv2.COLOR_RGB2BGR)
        return cv2.imencode(".jpg", small, [cv2.IMWRITE_JPEG_QUALITY, QUALITY])[1].tobytes()

    try:
        [record] = image.read()
        return next(iter(load_image(record, settings, [encode], long_side).prepared), None)
    except (DistindexError, OSError):
        return None
