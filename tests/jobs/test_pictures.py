"""Pictures as people have them give the results of a clean copy, with the default preset."""

import io

import numpy as np
import pillow_heif
import pytest
from PIL import Image

import distindex
from tests.helpers import PHOTOS, QUICK, encoded, photo, write_holidays

CLEAN = photo("chelsea")


def forms():
    exif, heic = Image.Exif(), io.BytesIO()
    exif[0x0112] = 6
    pillow_heif.from_pillow(CLEAN).save(heic, quality=95)
    grey = CLEAN.convert("L")
    deep = Image.fromarray(np.asarray(grey).astype(np.uint16) * 257)
    huge, palette = CLEAN.resize((8660, 5770), Image.Resampling.BICUBIC), CLEAN.quantize(dither=0)
    panorama = Image.fromarray(np.hstack([CLEAN] * 12))
    # name -> its bytes, and the clean picture that it shows
    return {
        "turned.jpg": (encoded(CLEAN.rotate(90, expand=True), exif=exif, quality=98), CLEAN),
        "cmyk.jpg": (encoded(CLEAN.convert("CMYK"), quality=98), CLEAN),
        "progressive.JPEG": (encoded(CLEAN, progressive=True, quality=98), CLEAN),
        "really png.jpg": (encoded(CLEAN.convert("RGBA"), "PNG"), CLEAN),
        "[猫] café.webp": (encoded(CLEAN, "WEBP", quality=98), CLEAN),
        "a.avif": (encoded(CLEAN, "AVIF", quality=95), CLEAN),
        "IMG_1.HEIC": (heic.getvalue(), CLEAN),
        "a.bmp": (encoded(CLEAN, "BMP"), CLEAN),
        "palette.gif": (encoded(palette, "GIF"), palette.convert("RGB")),
        "grey.png": (encoded(grey, "PNG"), grey.convert("RGB")),
        "deep.png": (encoded(deep, "PNG"), grey.convert("RGB")),
        "deep.tif": (encoded(deep, "TIFF"), grey.convert("RGB")),
        "50 megapixels.jpg": (encoded(huge, quality=95), huge),
        "panorama.jpg": (encoded(panorama, quality=98), panorama),
    }


def degenerate():
    noise = np.random.default_rng(0).integers(256, size=(3, 3000, 3), dtype=np.uint8)
    blanks = [
        Image.new("RGB", size, colour)
        for colour in ("white", "black")
        for size in ((1, 1), (320, 240))
    ]
    return [
        *blanks,
        Image.fromarray(noise),
        Image.fromarray(noise.swapaxes(0, 1)),
        *(photo(name, side) for name in ("camera", "text") for side in (4, 12, 28)),
    ]


@pytest.fixture(scope="module")
def indexed(tmp_path_factory, in_process, dinov2_weights):
    root, pictures = tmp_path_factory.mktemp("pictures"), forms()
    others = write_holidays(root / "others", [name for name in PHOTOS if name != "chelsea"])
    (root / "forms").mkdir()
    (root / "odd").mkdir()
    for name, (data, _) in pictures.items():
        (root / "forms" / name).write_bytes(data)
    for number, image in enumerate(degenerate()):
        image.save(root / f"odd/{number}.png")
    settings = QUICK | {"dinov2.weights": str(dinov2_weights)}
    built = distindex.build([root / "forms", root / "odd", others], root / "index", set=settings)
    assert built.skipped == 0
    with distindex.open(root / "index") as index:
        yield index, pictures


def test_each_form_matches_its_clean_copy_indexed_or_as_a_query(indexed):
    index, pictures = indexed
    for name, (data, clean) in pictures.items():
        by_clean, by_form = (dict(one.results) for one in index.search([clean, data], k=99))
        assert by_form[f"forms/{name}"] > 0.999
        assert by_clean[f"forms/{name}"] > 0.93, name
        assert by_form == pytest.approx(by_clean, abs=0.07), name


def test_tiny_thin_and_blank_images_do_not_crowd_unrelated_results(indexed):
    """They are a quarter of the index, and may take no more than that share of the top."""
    strangers = [
        photo(name)
        for name in (
            "moon",
            "grass",
            "gravel",
            "retina",
            "clock",
            "hubble_deep_field",
            "page",
            "immunohistochemistry",
        )
    ]
    answers = indexed[0].search(strangers, k=99)
    assert all(np.isfinite(hit.score) for one in answers for hit in one.results)
    assert (
        np.mean([hit.id.startswith("odd/") for one in answers for hit in one.results[:5]]) <= 0.25
    )
