import io
import os
from concurrent.futures import ThreadPoolExecutor

import boto3
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from distindex import DistindexError
from distindex.images.sources import open_sources
from distindex.storage import cache, s3
from distindex.storage.blobs import write_blob
from distindex.storage.outputs import Output
from distindex.storage.store import Store
from tests.servers import faulty_proxy


@pytest.fixture
def through(minio, monkeypatch):
    """Sends this process's requests to another endpoint, or with other variables."""

    def use(**variables):
        for name, value in variables.items():
            monkeypatch.setenv(name, value)
        s3._new_client.cache_clear()

    yield use
    s3._new_client.cache_clear()


def records(*specs):
    return [
        record for source in open_sources(specs) for unit in source.units for record in unit.read()
    ]


def test_of_racing_writers_exactly_one_wins(bucket):
    store = Store(f"{bucket}/index")
    with ThreadPoolExecutor(8) as threads:
        wins = list(
            threads.map(lambda writer: store.create("name", bytes([writer]) * 10**5), range(8))
        )
    assert wins.count(True) == 1
    assert store.read("name") == bytes([wins.index(True)]) * 10**5


def test_a_large_file_goes_up_in_parts_and_its_copy_is_kept_and_mended(bucket, minio, through):
    store, data, requests = Store(bucket), np.random.default_rng(0).bytes(20 << 20), []
    blob = write_blob(store, data, "npy")
    assert store.files.stamp(store.location(blob.name))[1].endswith('-3"')
    with faulty_proxy(minio, lambda *request: requests.append(request)) as endpoint:
        through(AWS_ENDPOINT_URL=endpoint)
        assert blob.path(store).read_bytes() == data
        requests.clear()
        blob.path(store).write_bytes(b"damaged")
        assert not requests
        assert blob.path(store).read_bytes() == data
    through(AWS_ENDPOINT_URL=f"http://127.0.0.1:{minio}")
    store.files.write(store.location(blob.name), io.BytesIO(b"damaged at the source"))
    with pytest.raises(DistindexError, match="is damaged"):
        blob.verify(store)


def test_copies_go_after_a_week_unused():
    old, recent = (cache.cached_file(digit * 64, lambda: io.BytesIO(b"x")) for digit in "12")
    os.utime(old, (0, 0))
    cache.cached_file("3" * 64, lambda: io.BytesIO(b"x"))
    assert (old.exists(), recent.exists()) == (False, True)


def test_listings_are_paged_and_globs_and_names_work_as_on_a_disk(bucket):
    client, name = boto3.client("s3"), bucket.removeprefix("s3://")
    keys = [f"many/{number:04d}.jpg" for number in range(1010)] + [
        "pics/a/é [1].JPG",
        "pics/b.png",
        "pics/.git/c.jpg",
        "pics2/d.jpg",
    ]
    with ThreadPoolExecutor(8) as threads:
        list(
            threads.map(
                lambda key: client.put_object(Bucket=name, Key=key, Body=key.encode()), keys
            )
        )
    assert [
        image for unit in open_sources([f"{bucket}/many"])[0].units for image in unit.ids()
    ] == keys[:1010]
    assert [(one.row["id"], one.load().decode()) for one in records(f"{bucket}/pics/")] == [
        (key, key) for key in keys[1010:1012]
    ]
    for spec, ids in (
        ("{}/pics/*.png", ["pics/b.png"]),
        ("x={}/pics/**/*.JPG", ["x/a/é [1].JPG"]),
        ("{}/pics/b.png", ["pics/b.png"]),
    ):
        assert [one.row["id"] for one in records(spec.format(bucket))] == ids


def test_parquet_is_read_in_ranges_and_may_name_objects(bucket, minio, through):
    images = [np.random.default_rng(row).bytes(200_000) for row in range(128)]
    Output(f"{bucket}/cat.jpg").write(b"cat")
    Output(f"{bucket}/uris.parquet").write(pa.table({"uri": [f"{bucket}/cat.jpg", "cat.jpg"]}))
    assert [one.load() for one in records(f"{bucket}/uris.parquet")] == [b"cat"] * 2
    pq.write_table(pa.table({"jpg": images}), file := io.BytesIO(), row_group_size=16)
    Store(bucket).create("set.parquet", file.getvalue())
    sizes, read = [], s3.S3Files.read
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(s3.S3Files, "read", lambda *args: sizes.append(args[3]) or read(*args))
        assert [
            one.load() for one in open_sources([f"{bucket}/set.parquet"])[0].units[3].read()
        ] == images[48:64]
    assert 0 < sum(sizes) < len(file.getvalue()) / 4


def test_passing_errors_are_retried_and_a_write_knows_its_own_success(bucket, minio, through):
    faults = iter(["refused", "answer lost", None, None, "cut short", "refused"])
    with faulty_proxy(minio, lambda *_: next(faults, None)) as endpoint:
        through(AWS_ENDPOINT_URL=endpoint)
        assert Store(bucket).create("manifest", b"mine" * 100)
        assert Store(bucket).read("manifest") == b"mine" * 100
        assert not Store(bucket).create("manifest", b"another's")
    assert next(faults, "all used") == "all used"


def test_lasting_errors_name_their_cause(bucket, through):
    with pytest.raises(DistindexError, match="bucket does not exist"):
        open_sources([f"{bucket}-other/photos"])
    with pytest.raises(DistindexError, match=r"does not exist\. Give a folder"):
        open_sources([f"{bucket}/photos"])
    through(AWS_SECRET_ACCESS_KEY="wrong")
    with pytest.raises(DistindexError, match="credentials"):
        open_sources([f"{bucket}/photos"])
