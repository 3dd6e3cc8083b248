import io

import numpy as np
import pillow_heif
import pytest
from PIL import Image, ImageOps

from distindex.config import ImageSettings
from distindex.errors import UnreadableImageError
from distindex.images.decode import decode, to_8_bit, upright_size
from tests.helpers import encoded, photo

SETTINGS = ImageSettings()
PHOTO = photo("chelsea")


def difference(pixels, image):
    return np.abs(pixels.astype(int) - np.asarray(image.convert("RGB"))).mean()


@pytest.mark.parametrize(
    ("kind", "mode"),
    [
        ("JPEG", "RGB"),
        ("JPEG", "CMYK"),
        ("JPEG", "L"),
        ("PNG", "RGBA"),
        ("PNG", "P"),
        ("WEBP", "RGB"),
        ("TIFF", "RGB"),
        ("BMP", "RGB"),
        ("GIF", "P"),
        ("AVIF", "RGB"),
    ],
)
def test_formats_and_modes_give_the_picture(kind, mode):
    image = PHOTO.convert(mode)
    assert difference(decode(encoded(image, kind), SETTINGS), image) < 4


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "WEBP", "TIFF"])
@pytest.mark.parametrize("tag", range(1, 9))
def test_exif_turns_the_picture_unless_switched_off(kind, tag):
    exif = Image.Exif()
    exif[0x0112] = tag
    data = encoded(PHOTO, kind, exif=exif)
    expected = ImageOps.exif_transpose(Image.open(io.BytesIO(data)))
    assert difference(decode(data, SETTINGS), expected) < 1
    assert upright_size(data, SETTINGS) == expected.size[::-1]
    if kind != "TIFF":
        assert difference(decode(data, ImageSettings(exif=False)), PHOTO) < 4


@pytest.mark.parametrize("tag", [1, 3, 6])
def test_heic_is_turned_once(tag):
    exif = Image.Exif()
    exif[0x0112] = tag
    pillow_heif.from_pillow(PHOTO).save(file := io.BytesIO(), quality=90, exif=exif.tobytes())
    expected = PHOTO.rotate({1: 0, 3: 180, 6: -90}[tag], expand=True)
    assert difference(decode(file.getvalue(), SETTINGS), expected) < 4


def test_broken_exif_loses_no_picture():
    assert (
        difference(decode(encoded(PHOTO, "PNG", exif=b"Exif\0\0garbage!!"), SETTINGS), PHOTO) == 0
    )


def test_floats_that_overshoot_keep_their_tones():
    assert to_8_bit(np.array([-0.01, 0.2, 1.01])).tolist() == [0, 51, 255]
    assert to_8_bit(np.array([51, 256.5])).tolist() == [51, 255]


def test_sixteen_bit_grey_keeps_its_tones():
    deep = Image.fromarray(np.asarray(PHOTO.convert("L")).astype(np.uint16) * 257)
    assert difference(decode(encoded(deep, "PNG"), SETTINGS), PHOTO.convert("L")) == 0


def test_transparent_parts_are_white():
    assert (decode(encoded(Image.new("RGBA", (4, 4), (9, 9, 9, 0)), "PNG"), SETTINGS) == 255).all()


def test_a_large_jpeg_is_reduced_but_not_below_what_is_needed():
    data = encoded(PHOTO.resize((4032, 3024)))
    assert decode(data, SETTINGS, long_side=1000).shape == (756, 1008, 3)
    assert decode(data, SETTINGS, long_side=1009).shape == (1512, 2016, 3)


@pytest.mark.parametrize(
    ("data", "reason"),
    [
        (b"", "empty"),
        (b"<html>404</html>", "not an image"),
        (encoded(PHOTO)[:-3000], "truncated"),
        (encoded(PHOTO, progressive=True)[:-3000], "truncated"),
        (encoded(PHOTO, "PNG")[:-3000], "truncated"),
        (encoded(Image.new("1", (13_000, 13_000)), "PNG"), "max_pixels"),
        (encoded(Image.new("1", (14_000, 14_000)), "PNG"), "max_pixels"),
    ],
    ids=["empty", "html", "cut-jpeg", "cut-progressive", "cut-png", "huge", "bomb"],
)
def test_what_is_not_a_whole_image_has_a_reason(data, reason):
    with pytest.raises(UnreadableImageError, match=reason):
        decode(data, SETTINGS)
