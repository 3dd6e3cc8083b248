"""Times what users call, through the command line and the Python API, on small and large inputs.

    python benchmarks/interfaces.py DATA

DATA holds photos/, holidays/ and caltech10/. Each line is one whole call.
"""

import argparse
import io
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path

import cv2
import pyarrow as pa
import pyarrow.parquet as pq
from derived_images import write_derived
from hardware import describe_hardware, timed

import distindex

PRESETS = ("fisher-128", "fisher", "dinov2", "hybrid", "resnet50", "vgg16")
THUMBNAILS = 10_000


def show(title, function, *args, **options):
    print(f"{title:<64}{timed(function, *args, **options)[0]:9.3f} s", flush=True)


def command(title, *arguments):
    line = [sys.executable, "-m", "distindex", *map(str, arguments)]
    show(f"{arguments[0]}: {title}", subprocess.run, line, check=True, capture_output=True)


def in_each_form(parquet, work):
    """The same images as Parquet, one huge row group, loose files, a column of paths and a tar."""
    table = pq.read_table(parquet)
    pq.write_table(table, work / "huge.parquet", row_group_size=len(table))
    (work / "loose").mkdir()
    names = [f"loose/{key}.jpg" for key in table["key"].to_pylist()]
    with tarfile.open(work / "web.tar", "w") as tar:
        for name, data in zip(names, table["jpg"].to_pylist(), strict=True):
            (work / name).write_bytes(data)
            tar.addfile(tar.gettarinfo(work / name, name), io.BytesIO(data))
    pq.write_table(pa.table({"path": names}), work / "paths.parquet")
    return parquet, *(work / name for name in ("huge.parquet", "loose", "paths.parquet", "web.tar"))


def main(data, work):
    photos = sorted((data / "photos").iterdir())
    for preset in PRESETS:
        command(
            f"50 photos, {preset}",
            "build",
            *photos[:50],
            "--index",
            work / preset,
            "--config",
            preset,
        )
    (work / "large").mkdir()
    for path in photos[:50]:
        cv2.imwrite(
            str(work / "large" / path.name),
            cv2.resize(cv2.imread(str(path)), (4000, 3000), interpolation=cv2.INTER_CUBIC),
        )
    command("50 of 12 megapixels, hybrid", "build", work / "large", "--index", work / "large-index")
    command("50 more photos, refitting", "add", work / "hybrid", *photos[50:100])
    command("one more photo", "add", work / "hybrid", photos[100])
    command("nothing new", "add", work / "hybrid", *photos[:100])
    command("one image", "remove", work / "hybrid", f"photos/{photos[100].name}")

    thumbnails = write_derived(data / "photos", work / "thumbnails", THUMBNAILS, (64, 48))
    for number, source in enumerate(in_each_form(thumbnails, work)):
        command(
            f"{THUMBNAILS:,} thumbnails, {source.name}",
            "build",
            source,
            "--model",
            work / "fisher-128",
            "--index",
            work / f"form{number}",
        )
    command(f"{THUMBNAILS:,} loose thumbnails", "ingest", work / "loose", "--out", work / "packed")
    command(f"{THUMBNAILS:,} vectors", "export", work / "form0", "--out", work / "vectors.parquet")
    command(
        f"{THUMBNAILS:,} thumbnails",
        "search",
        work / "form0",
        thumbnails,
        "--out",
        work / "found.parquet",
    )
    command(
        "500 copies of thumbnails",
        "evaluate",
        work / "form0",
        "--truth",
        "copies",
        "--out",
        work / "report",
    )
    command(
        "478 photos, fisher-128",
        "classify",
        data / "caltech10",
        "--config",
        "fisher-128",
        "--out",
        work / "classes",
    )

    with distindex.open(work / "hybrid") as index:
        for rerank in ("none", "qe", "graph", "geometric"):
            index.search(photos[200:204], rerank=rerank)
            show(
                f"Index.search: one photo, hybrid, {rerank}",
                index.search,
                photos[204],
                rerank=rerank,
            )
            show(
                f"Index.search: 50 photos, hybrid, {rerank}",
                index.search,
                photos[210:260],
                rerank=rerank,
            )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("data", type=Path)
    print(describe_hardware())
    with tempfile.TemporaryDirectory() as folder:
        main(parser.parse_args().data, Path(folder))
