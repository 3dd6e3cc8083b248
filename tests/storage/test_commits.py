import json
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pyarrow as pa
import pytest

import distindex
from distindex import DistindexError
from distindex.storage.commits import GRACE_SECONDS, claim, clear_up, commit, open_manifest
from distindex.storage.vectors import ROW_SCHEMA, Vectors
from tests.helpers import manifest_of, unit_rows


def committed(store, number):
    claim(store)
    manifest = manifest_of(
        store, ["a", "b"], {"dense3": unit_rows(np.random.default_rng(number), 2, 4)}, number=number
    )
    commit(store, manifest)
    return manifest


def test_of_racing_writers_exactly_one_wins(store):
    with ThreadPoolExecutor(8) as threads:
        wins = list(
            threads.map(lambda writer: store.create("name", bytes([writer]) * 10**6), range(8))
        )
    assert wins.count(True) == 1
    assert store.read("name") == bytes([wins.index(True)]) * 10**6
    assert [entry.name for entry in store.list("")] == ["name"]


def test_a_manifest_number_is_committed_once(store):
    first = committed(store, 1)
    with pytest.raises(DistindexError, match="Another command changed"):
        commit(store, first.model_copy(update={"request": "other"}))
    assert open_manifest(store) == first


def test_a_folder_with_other_files_is_not_claimed(store):
    store.create("data/thesis.tex", b"mine")
    with pytest.raises(DistindexError, match="holds other files"):
        claim(store)
    assert [entry.name for entry in store.list("")] == ["data"]


def test_superseded_files_go_after_the_grace_period_and_strangers_never(store):
    old = committed(store, 1)
    strangers = ["work/notes.txt", "data/mine.npy", "manifests/copy.json"]
    for name in [*strangers, f"work/{'0' * 32}.parquet"]:
        store.create(name, b"")
    new = committed(store, 2)

    def present():
        return {
            entry.name for folder in ("work", "data", "manifests") for entry in store.list(folder)
        }

    lasting = {*strangers, "manifests/00000002.json", *(blob.name for blob in new.blobs())}
    clear_up(store)
    assert (
        present()
        == {*lasting, "manifests/00000001.json", *(blob.name for blob in old.blobs())}
        != lasting
    )
    clear_up(store, now=time.time() + GRACE_SECONDS + 1)
    assert present() == lasting


def test_damage_and_newer_formats_are_refused_by_name(store):
    blob = committed(store, 1).segments[0].channels["dense3"]
    assert distindex.info(store.uri, verify=True).images == 2
    Path(store.location(blob.name)).write_bytes(store.read(blob.name)[:-1] + b"?")
    with pytest.raises(DistindexError, match=f"{blob.name} .* is damaged"):
        distindex.info(store.uri, verify=True)
    store.create("manifests/00000002.json", json.dumps({"format": 3}).encode())
    with pytest.raises(DistindexError, match="format version 3"):
        open_manifest(store)


@pytest.mark.parametrize("reasons", [[None, "bad", None], ["bad"]])
def test_work_files_keep_vectors_with_their_rows(reasons):
    rows = pa.Table.from_pylist(
        [{"id": str(row), "reason": reason} for row, reason in enumerate(reasons)], ROW_SCHEMA
    )
    values = unit_rows(np.random.default_rng(0), reasons.count(None), 5)
    restored = Vectors.from_parquet(Vectors(rows, {"a": values}).to_parquet())
    backwards = restored.take(np.arange(len(reasons))[::-1])
    assert backwards.rows["id"].to_pylist() == rows["id"].to_pylist()[::-1]
    np.testing.assert_array_equal(backwards.channels["a"], values[::-1])
