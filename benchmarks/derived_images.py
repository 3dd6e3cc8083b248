"""Derives any number of distinct images from a folder of photographs, as Parquet.

    python benchmarks/derived_images.py PHOTOS OUT --images 1000000 --size 64x48

Each is a seeded crop of one photograph, turned, sheared and perhaps mirrored. They test scale, not
accuracy: hundreds show the same scene.
"""

import argparse
from pathlib import Path

import cv2
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

FILE_IMAGES = 50_000
GROUP_IMAGES = 128


def read_photos(folder, width):
    """At most 2.5 times as wide as a result, so that a warp hardly aliases."""
    photos = [cv2.imread(str(path)) for path in sorted(Path(folder).glob("*.jpg"))]
    zooms = [min(2.5 * width / photo.shape[1], 1) for photo in photos]
    return [
        cv2.resize(photo, None, fx=zoom, fy=zoom, interpolation=cv2.INTER_AREA)
        for photo, zoom in zip(photos, zooms, strict=True)
    ]


def derive(photo, size, random):
    extent = np.array(photo.shape[1::-1])
    share, angle = random.uniform(0.35, 0.85), random.uniform(-0.5, 0.5)
    turn = np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])
    skew = np.diag([random.choice([-1, 1]), 1]) + random.uniform(-0.15, 0.15, (2, 2))
    linear = turn @ skew * share * min(extent / size)
    centre = extent * random.uniform(share / 2, 1 - share / 2, 2)
    warp = np.column_stack([linear, centre - linear @ size / 2])
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    pixels = cv2.warpAffine(photo, warp, size, flags=flags, borderMode=cv2.BORDER_REFLECT)
    return cv2.imencode(".jpg", pixels, [cv2.IMWRITE_JPEG_QUALITY, 90])[1].tobytes()


def write_derived(photos_folder, out, images, size):
    """An image that repeats one before it, as crops of a blank wall do, is drawn again."""
    photos, seen = read_photos(photos_folder, size[0]), set()
    random = np.random.default_rng(0)
    out.mkdir(parents=True)
    for first in range(0, images, FILE_IMAGES):
        numbers, cells = range(first, min(first + FILE_IMAGES, images)), []
        while len(cells) < len(numbers):
            image = derive(photos[random.integers(len(photos))], size, random)
            if hash(image) not in seen:
                seen.add(hash(image))
                cells.append(image)
        pq.write_table(
            pa.table({"key": [f"{number:07d}" for number in numbers], "jpg": cells}),
            out / f"{first // FILE_IMAGES:05d}.parquet",
            row_group_size=GROUP_IMAGES,
            use_dictionary=False,
        )
    return out


def parse_size(text):
    return tuple(map(int, text.split("x")))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("photos", type=Path)
    parser.add_argument("out", type=Path)
    parser.add_argument("--images", type=int, default=1_000_000)
    parser.add_argument("--size", type=parse_size, default=(64, 48))
    arguments = parser.parse_args()
    write_derived(arguments.photos, arguments.out, arguments.images, arguments.size)
