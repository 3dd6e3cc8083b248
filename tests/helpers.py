"""Inputs that several tests share."""

import io
import os
import subprocess
import sys
from datetime import UTC, datetime
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import skimage.data
import torch
from PIL import Image

from distindex.config import Config
from distindex.search.shard import Shard
from distindex.search.shard_group import ShardGroup
from distindex.storage.commits import open_manifest
from distindex.storage.manifest import Manifest, Model, SourceEntry, split_slices, whole_slices
from distindex.storage.segments import live_rows, read_vectors, write_segment
from distindex.storage.store import Store, open_store
from distindex.storage.vectors import ROW_SCHEMA, Vectors

CPU = torch.device("cpu")
PHOTOS = ("astronaut", "coffee", "chelsea", "rocket", "camera", "coins", "brick", "text")
# Small vocabularies, so that a test build trains in a moment.
QUICK = {"fisher.components": 16, "training.descriptors": 16_384}

needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU")


def missing(reason):
    """Skip a test for want of something that CI installs, except in CI."""
    (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)


def research_data(name):
    """A folder of public research data, which is not part of the repository."""
    path = Path(os.environ.get("DISTINDEX_DATA", "data"), name)
    if not path.exists():
        pytest.skip(f"DISTINDEX_DATA names no folder with {name}/ in it")
    return path


def photo(name, long_side=320):
    image = Image.fromarray(getattr(skimage.data, name)()).convert("RGB")
    image.thumbnail((long_side, long_side))
    return image


def grey(name, long_side=320):
    return np.asarray(photo(name, long_side).convert("L"))


def encoded(image, kind="JPEG", **options):
    buffer = io.BytesIO()
    image.save(buffer, kind, **options)
    return buffer.getvalue()


def views(image):
    """The picture and two others of the same scene."""
    width, height = image.size
    return (
        image,
        image.crop((width // 8, height // 8, width, height)),
        image.rotate(8, Image.Resampling.BICUBIC),
    )


def write_holidays(folder, names=PHOTOS):
    """Groups of three views, named as the Holidays benchmark names them."""
    folder.mkdir(parents=True)
    for group, name in enumerate(names):
        for number, view in enumerate(views(photo(name))):
            view.save(folder / f"{1000 + group}{number:02d}.jpg", quality=90)
    return folder


def unit_rows(random, count, dims):
    values = random.normal(size=(count, dims))
    return (values / np.linalg.norm(values, axis=1, keepdims=True)).astype(np.float16)


def manifest_of(store, ids, channels, shards=1, segment_rows=50, number=1):
    """An index of given vectors, without any images."""
    segments = []
    for start in range(0, len(ids), segment_rows):
        rows = slice(start, start + segment_rows)
        table = pa.Table.from_pylist([{"id": name} for name in ids[rows]], ROW_SCHEMA)
        vectors = Vectors(table, {name: values[rows] for name, values in channels.items()})
        segments.append(write_segment(store, f"key{start}", "made", vectors))
    return Manifest(
        number=number,
        committed=datetime.now(UTC),
        request="",
        config=Config(channels={name: {} for name in channels}, cnn={"model": "any:factory"}),
        model=Model(weights={}),
        training=None,
        sources=[SourceEntry(name="made", location="", distractor=False)],
        segments=segments,
        shards=split_slices(whole_slices(segments), shards),
    )


def group_of(store, manifest, gpu=False):
    """Real shards with real FAISS, called in this process."""
    shards = [
        Shard(store, manifest, number, gpu, threads=1) for number in range(len(manifest.shards))
    ]
    return ShardGroup(
        lambda method, *args: [getattr(shard, method)(*args) for shard in shards],
        manifest.images,
        manifest.indexes,
    )


def write_vectors(path, ids, values, **columns):
    path.parent.mkdir(parents=True, exist_ok=True)
    vectors = [None if row is None else list(map(float, row)) for row in values]
    pq.write_table(pa.table({"id": ids, "vector": vectors, **columns}), path)
    return path


def cosines(queries, rows):
    """As an index of these vectors scores them."""

    def stored(values):
        values = np.array(values, float)
        return (
            (values / np.linalg.norm(values, axis=1, keepdims=True))
            .astype(np.float16)
            .astype(float)
        )

    return stored(queries) @ stored(rows).T


def area_under_curve(relevant, positives):
    """Average precision from a whole ranking, as a list of whether each result is relevant."""
    found = np.cumsum(relevant)
    return np.trapezoid(
        np.append(1, found / np.arange(1, len(found) + 1)), np.append(0, found / positives)
    )


def run(*arguments, python=(), **options):
    command = [sys.executable, *python, "-m", "distindex", *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, **options)


def upload(folder, uri):
    for path in sorted(folder.rglob("*")):
        if path.is_file():
            Store(uri).create(path.relative_to(folder).as_posix(), path.read_bytes())
    return uri


def contents(uri):
    """An index's ids, and its channels side by side."""
    store = open_store(uri)
    parts = [
        read_vectors(store, one, live_rows(store, one))
        for one in open_manifest(store).segments
        if one.images
    ]
    vectors = Vectors.join(parts)
    return vectors.rows["id"].to_pylist(), np.hstack(list(vectors.channels.values()), dtype=float)


def assert_same_index(first, second):
    (ids, values), (other_ids, others) = contents(first), contents(second)
    assert ids == other_ids
    assert ((values * others).sum(1) >= 0.999 * (values**2).sum(1)).all()
