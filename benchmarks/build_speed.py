"""Times `distindex build` from Parquet.

    python benchmarks/build_speed.py PHOTOS --config fisher --images 1200

The input repeats the JPEGs in PHOTOS. The steady rate is the difference between two whole commands,
one with a sixth of the images, so start-up and training cancel and everything else counts.
"""

import argparse
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import cv2
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from hardware import describe_hardware

TRAINING_IMAGES = 16


def read_photos(folder, long_side):
    photos = [path.read_bytes() for path in sorted(folder.glob("*.jpg"))]
    np.random.default_rng(0).shuffle(photos)
    return [resized(photo, long_side) for photo in photos] if long_side else photos


def resized(photo, long_side):
    pixels = cv2.imdecode(np.frombuffer(photo, np.uint8), cv2.IMREAD_COLOR)
    zoom = long_side / max(pixels.shape)
    pixels = cv2.resize(pixels, None, fx=zoom, fy=zoom, interpolation=cv2.INTER_CUBIC)
    return cv2.imencode(".jpg", pixels, [cv2.IMWRITE_JPEG_QUALITY, 90])[1].tobytes()


def write_parquet(path, photos, count, group=128):
    with pq.ParquetWriter(path, pa.schema({"jpg": pa.binary()}), use_dictionary=False) as writer:
        for start in range(0, count, group):
            rows = range(start, min(start + group, count))
            writer.write_table(pa.table({"jpg": [photos[row % len(photos)] for row in rows]}))
    return path


def time_build(folder, photos, count, options):
    source = write_parquet(folder / f"images{count}.parquet", photos, count)
    train = write_parquet(folder / "train.parquet", photos, TRAINING_IMAGES)
    index = tempfile.mkdtemp(dir=folder)
    started = time.perf_counter()
    command = [
        sys.executable,
        "-m",
        "distindex",
        "build",
        source,
        "--train",
        train,
        "--index",
        index,
    ]
    subprocess.run([*command, *options], check=True, capture_output=True)
    return time.perf_counter() - started


def steady_seconds(photos, count, options):
    """For each image."""
    with tempfile.TemporaryDirectory() as folder:
        time_build(Path(folder), photos, 2, options)  # fills the kernel cache
        short, long = (
            time_build(Path(folder), photos, one, options) for one in (count // 6, count)
        )
    return (long - short) / (count - count // 6)


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, epilog="Other options go to distindex build."
    )
    parser.add_argument("photos", type=Path)
    parser.add_argument("--images", type=int, default=1200)
    parser.add_argument("--long-side", type=int, help="resize the photos first")
    args, options = parser.parse_known_args()
    seconds = steady_seconds(read_photos(args.photos, args.long_side), args.images, options)
    print(f"{describe_hardware()}: {1 / seconds:,.1f} images/s, {seconds * 1e3:.2f} ms an image")


if __name__ == "__main__":
    main()
