"""Times `distindex build` from Parquet, and with --vlfeat, VLFeat on the same images and core.

    python benchmarks/build_speed.py PHOTOS --config fisher --images 1200 --vlfeat

The input repeats the JPEGs in PHOTOS. The steady rate is the difference between two whole commands,
one with a sixth of the images, so start-up and training cancel and everything else counts.
"""

import argparse
import os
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
from threadpoolctl import threadpool_limits

TRAINING_IMAGES = 64
PEER_IMAGES = 100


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
    subprocess.run([*command, *options], check=True, stdout=subprocess.DEVNULL)
    return time.perf_counter() - started


def time_vlfeat(photos):
    """Seconds an image for the descriptors alone, and with decoding and Fisher encoding."""
    import vlfeat
    from sklearn.decomposition import PCA
    from sklearn.mixture import GaussianMixture

    def grey(photo):
        return cv2.imdecode(np.frombuffer(photo, np.uint8), cv2.IMREAD_GRAYSCALE).astype(np.float32)

    cv2.setNumThreads(0)
    threadpool_limits(1)
    sample = np.concatenate(
        [rows[::4] for photo in photos[:5] for rows in vlfeat.root_sift(grey(photo))]
    )
    pca = PCA(vlfeat.DIMS).fit(sample)
    mixture = GaussianMixture(vlfeat.COMPONENTS, covariance_type="diag").fit(pca.transform(sample))
    describing, counts, started = 0, [], time.perf_counter()
    for photo in photos:
        pixels = grey(photo)
        before = time.perf_counter()
        samplers = vlfeat.root_sift(pixels)
        describing += time.perf_counter() - before
        counts.append([len(rows) for rows in samplers])
        for rows in samplers:
            vlfeat.fisher_vector((rows - pca.mean_) @ pca.components_.T, mixture)
    whole = time.perf_counter() - started
    print("VLFeat's descriptors an image (HA, HL, dense):", np.mean(counts, 0).round())
    return describing / len(photos), whole / len(photos)


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, epilog="Other options go to distindex build."
    )
    parser.add_argument("photos", type=Path)
    parser.add_argument("--images", type=int, default=1200)
    parser.add_argument("--long-side", type=int, help="resize the photos first")
    parser.add_argument(
        "--vlfeat", action="store_true", help="pin everything to one core and time VLFeat too"
    )
    args, options = parser.parse_known_args()
    if args.vlfeat:
        os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
        options += ["--workers", "1"]
    photos, fewer = read_photos(args.photos, args.long_side), args.images // 6
    with tempfile.TemporaryDirectory() as folder:
        time_build(Path(folder), photos, 8, options)  # fills the kernel cache
        short, long = (
            time_build(Path(folder), photos, count, options) for count in (fewer, args.images)
        )
    ours = (long - short) / (args.images - fewer)
    print(describe_hardware(), "(one core used)" * args.vlfeat)
    print(
        f"distindex build {' '.join(options)}: {fewer:,} images {short:.1f} s, {args.images:,} "
        f"images {long:.1f} s"
    )
    print(f"steady: {1 / ours:,.1f} images/s, {ours * 1e3:.2f} ms an image")
    if args.vlfeat:
        for what, seconds in zip(
            ("descriptors alone", "whole"), time_vlfeat(photos[:PEER_IMAGES]), strict=True
        ):
            print(
                f"VLFeat, {what}: {seconds * 1e3:.0f} ms an image; distindex is "
                f"{seconds / ours:.1f} times as fast"
            )


if __name__ == "__main__":
    main()
