"""Decodes an image to upright 8-bit RGB. Indexed images and queries all come through here."""

import io
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import cv2
import numpy as np
import pi_heif
from PIL import ExifTags, Image

from ..config import ImageSettings
from ..errors import UnreadableImageError

# No format whose reader runs another program, as Pillow's EPS reader does.
FORMATS = ("JPEG", "PNG", "WEBP", "AVIF", "HEIF", "GIF", "BMP", "TIFF", "PPM", "JPEG2000")
# Despite their names, these flags only reduce; IMREAD_COLOR_RGB sets the colours.
JPEG_REDUCTIONS = {
    8: cv2.IMREAD_REDUCED_GRAYSCALE_8,
    4: cv2.IMREAD_REDUCED_GRAYSCALE_4,
    2: cv2.IMREAD_REDUCED_GRAYSCALE_2,
    1: 0,
}

pi_heif.register_heif_opener()


def decode(data: bytes, settings: ImageSettings, long_side: int | None = None) -> np.ndarray:
    """[height, width, 3]. A JPEG may come back reduced, though not to less than `long_side`."""
    with _opened(data, settings) as image:
        pixels = _decode_plain_jpeg(data, image, long_side)
        return to_rgb(image, settings) if pixels is None else _upright(pixels, image, settings)


def upright_size(data: bytes, settings: ImageSettings) -> tuple[int, int]:
    """Height and width, from the header."""
    with _opened(data, settings) as image:
        sideways = (
            _orientation(image, settings) > 4 and image.format != "TIFF"
        )  # Pillow turns those
        return image.size if sideways else image.size[::-1]


def _orientation(image: Image.Image, settings: ImageSettings) -> int:
    """The EXIF tag, from 1 to 8. Broken metadata is no reason to lose a picture."""
    with suppress(Exception):
        if settings.exif and (tag := image.getexif().get(ExifTags.Base.Orientation, 1)) in range(
            1, 9
        ):
            return int(tag)
    return 1


def _upright(pixels: np.ndarray, image: Image.Image, settings: ImageSettings) -> np.ndarray:
    tag = _orientation(image, settings)
    if tag > 4:
        pixels = cv2.transpose(pixels)
    flip = (None, 1, -1, 0)[(tag - 1) % 4]  # none, left to right, both, top to bottom
    return pixels if flip is None else cv2.flip(pixels, flip)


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
    data: bytes, header: Image.Image, long_side: int | None
) -> np.ndarray | None:
    """OpenCV decodes in parallel, as Pillow does not. What it refuses, Pillow explains."""
    if header.format not in ("JPEG", "MPO") or header.mode == "CMYK":
        return None
    most = max(header.size) // long_side if long_side else 1
    flags = next(flag for factor, flag in JPEG_REDUCTIONS.items() if factor <= max(most, 1))
    flags |= cv2.IMREAD_IGNORE_ORIENTATION | cv2.IMREAD_COLOR_RGB
    return cv2.imdecode(np.frombuffer(data, np.uint8), flags)


def to_rgb(image: Image.Image, settings: ImageSettings) -> np.ndarray:
    """Transparent parts become white."""
    original = image
    if image.mode.startswith(("I", "F")):  # Pillow would clip these to white
        image = Image.fromarray(to_8_bit(np.asarray(image)))
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    return _upright(np.asarray(image.convert("RGB")), original, settings)


def to_8_bit(values: np.ndarray) -> np.ndarray:
    """White is 1, 255 or 65,535, by the largest value. Resampled floats overshoot a little."""
    values = np.nan_to_num(values)
    limits = {1: 2, 255: 510} if values.dtype.kind in "fb" else {255: 255}
    white = next((white for white, limit in limits.items() if values.max() <= limit), 65_535)
    return (values.astype(np.float32) * (255 / white)).round().clip(0, 255).astype(np.uint8)
