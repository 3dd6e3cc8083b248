"""Times what users call, through the command line and the Python API, on small and large inputs.

    python benchmarks/interfaces.py DATA

DATA holds photos/ and caltech10/. Each line is one whole call.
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

PRESETS = ("fisher-128", "fisher", "fisher-full", "dinov2", "hybrid", "resnet50", "vgg16")
THUMBNAILS, MANY_THUMBNAILS, THUMBNAIL_SIZE = 10_000, 50_000, (64, 48)


def show(title, function, *args, **options):
    print(f"{title:<64}{timed(function, *args, **options)[0]:9.3f} s", flush=True)


def command(title, *arguments, **options):
    flags = [part for name, value in options.items() for part in (f"--{name}", value)]
    line = [sys.executable, "-m", "distindex", *map(str, [*arguments, *flags])]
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


def few_photos(photos, work):
    distindex.build(photos[:2], work / "compiled", config="fisher")  # fills the kernel cache
    for preset in PRESETS:
        command(f"50 photos, {preset}", "build", *photos[:50], index=work / preset, config=preset)
    (work / "large").mkdir()
    for path in photos[:50]:
        large = cv2.resize(cv2.imread(str(path)), (4000, 3000), interpolation=cv2.INTER_CUBIC)
        cv2.imwrite(str(work / "large" / path.name), large)
    command("50 of 12 megapixels, hybrid", "build", work / "large", index=work / "large-index")
    command("50 more photos, refitting", "add", work / "hybrid", *photos[50:100])
    command("one more photo", "add", work / "hybrid", photos[100])
    command("nothing new", "add", work / "hybrid", *photos[:100])
    command("one image", "remove", work / "hybrid", f"photos/{photos[100].name}")
    command("one photo, hybrid", "search", work / "hybrid", photos[200])


def thumbnails(photos, work):
    model, index = work / "fisher-128", work / "many-index"
    some = write_derived(photos, work / "thumbnails", THUMBNAILS, THUMBNAIL_SIZE)
    for number, source in enumerate(in_each_form(some, work)):
        title = f"{THUMBNAILS:,} thumbnails, {source.name}"
        command(title, "build", source, model=model, index=work / f"form{number}")
    command(f"{THUMBNAILS:,} loose thumbnails", "ingest", work / "loose", out=work / "packed")
    many = write_derived(photos, work / "many", MANY_THUMBNAILS, THUMBNAIL_SIZE)
    title = f"{MANY_THUMBNAILS:,} thumbnails"
    command(f"{title}, with training", "build", many, config="fisher-128", index=index)
    command(f"{THUMBNAILS:,} in {title}", "search", index, some, out=work / "found.parquet")
    command(f"500 copies in {title}", "evaluate", index, truth="copies", out=work / "report")
    command(f"{THUMBNAILS:,} to {title}", "add", index, some)
    vectors = work / "vectors.parquet"
    command(f"{THUMBNAILS:,} vectors", "export", work / "form0", out=vectors)
    command(f"{THUMBNAILS:,} vectors, k = 100", "search", index, vectors, "-k100", "--json")
    with distindex.open(index) as opened:
        opened.search(vectors, 1)
        for rerank in ("none", "qe", "graph"):
            title = f"Index.search: {THUMBNAILS:,} vectors, k = 100, {rerank}"
            show(title, opened.search, vectors, 100, rerank=rerank)


def open_index(photos, work):
    with distindex.open(work / "hybrid") as index:
        for rerank in ("none", "qe", "graph", "geometric"):
            index.search(photos[200:204], rerank=rerank)
            for count, queries in (("one photo", photos[204]), ("50 photos", photos[210:260])):
                title = f"Index.search: {count}, hybrid, {rerank}"
                show(title, index.search, queries, rerank=rerank)


def main(data, work):
    photos = sorted((data / "photos").iterdir())
    few_photos(photos, work)
    open_index(photos, work)
    thumbnails(data / "photos", work)
    classes = data / "caltech10"
    command(
        "478 photos, fisher-128", "classify", classes, config="fisher-128", out=work / "classes"
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("data", type=Path)
    print(describe_hardware())
    with tempfile.TemporaryDirectory() as folder:
        main(parser.parse_args().data, Path(folder))
