"""Decodes an image to upright 8-bit RGB. Indexed images and queries all come through here."""

import io
from collections.abc import Iterator
from contextlib import contextmanager

import cv2
import numpy as np
from PIL import ExifTags, Image, ImageOps

from ..config import ImageSettings
from ..errors import UnreadableImageError

# No format whose reader runs another program, as Pillow's EPS reader does.
FORMATS = ("JPEG", "PNG", "WEBP", "AVIF", "GIF", "BMP", "TIFF", "PPM", "JPEG2000")
# Despite their names, these flags only reduce; IMREAD_COLOR_RGB sets the colours.
JPEG_REDUCTIONS = {
    8: cv2.IMREAD_REDUCED_GRAYSCALE_8,
    4: cv2.IMREAD_REDUCED_GRAYSCALE_4,
    2: cv2.IMREAD_REDUCED_GRAYSCALE_2,
    1: 0,
}


def decode(data: bytes, settings: ImageSettings, long_side: int | None = None) -> np.ndarray:
    """[height, width, 3]. A JPEG may come back reduced, though not to less than `long_side`."""
    with _opened(data, settings) as image:
        pixels = _decode_plain_jpeg(data, image, settings, long_side)
        return to_rgb(image, settings) if pixels is None else pixels


def upright_size(data: bytes, settings: ImageSettings) -> tuple[int, int]:
    """Height and width, from the header."""
    with _opened(data, settings) as image:
        sideways = settings.exif and image.getexif().get(ExifTags.Base.Orientation) in (5, 6, 7, 8)
        return image.size if sideways else image.size[::-1]


@contextmanager
def _opened(data: bytes, settings: ImageSettings) -> Iterator[Image.Image]:
    if not data:
        raise UnreadableImageError("the file is empty")
    try:
        image = Image.open(io.BytesIO(data), formats=FORMATS)
        if image.width * image.height > settings.max_pixels:
            raise UnreadableImageError(
                f"{image.width} x {image.height} pixels is more than images.max_pixels, "
                f"{settings.max_pixels:,}"
            )
        yield image
    except (UnreadableImageError, MemoryError):
        raise
    except Image.DecompressionBombError as error:
        raise UnreadableImageError("far more pixels than images.max_pixels") from error
    except Image.UnidentifiedImageError as error:
        raise UnreadableImageError("not an image in a known format") from error
    except Exception as error:  # decoders raise all kinds, and no I/O happens here
        raise UnreadableImageError(f"damaged image: {error}") from error


def _decode_plain_jpeg(
    data: bytes, header: Image.Image, settings: ImageSettings, long_side: int | None
) -> np.ndarray | None:
    """OpenCV decodes in parallel, as Pillow does not. What it refuses, Pillow explains."""
    if header.format not in ("JPEG", "MPO") or header.mode == "CMYK":
        return None
    most = max(header.size) // long_side if long_side else 1
    flags = next(flag for factor, flag in JPEG_REDUCTIONS.items() if factor <= max(most, 1))
    flags |= 0 if settings.exif else cv2.IMREAD_IGNORE_ORIENTATION
    return cv2.imdecode(np.frombuffer(data, np.uint8), flags | cv2.IMREAD_COLOR_RGB)


def to_rgb(image: Image.Image, settings: ImageSettings) -> np.ndarray:
    """Transparent parts become white."""
    if settings.exif:
        image = ImageOps.exif_transpose(image)
    if image.mode.startswith(("I", "F")):  # Pillow would clip these to white
        image = Image.fromarray(to_8_bit(np.asarray(image)))
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    return np.asarray(image.convert("RGB"))


def to_8_bit(values: np.ndarray) -> np.ndarray:
    """White is the first of 1 (for floats), 255 and 65,535 that no value exceeds."""
    values = np.nan_to_num(values)
    whites = (1, 255) if values.dtype.kind in "fb" else (255,)
    white = next((white for white in whites if values.max() <= white), 65_535)
    return (values.astype(np.float32) * (255 / white)).round().clip(0, 255).astype(np.uint8)
