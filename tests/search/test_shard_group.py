"""Shards run here as plain objects, with real FAISS, against scores in exact integer arithmetic."""

from types import SimpleNamespace

import numpy as np
import pytest

from distindex.search import flat
from distindex.search.scoring import Queries
from distindex.search.shard import Shard
from distindex.storage.blobs import write_array
from tests.helpers import group_of, manifest_of, needs_gpu, unit_rows

SPACE = {"a": 0.25, "b": 0.75}


def top(group, queries, space, k):
    return list(group.search(Queries.in_space(queries, space), k).hits(k))


def collection(seed, count=400):
    """A quarter of the rows are one picture and some are blank, so ties cross every cut-off."""
    random = np.random.default_rng(seed)
    channels = {"a": unit_rows(random, count, 24), "b": unit_rows(random, count, 9)}
    copies, blank = random.random(count) < 0.25, random.random(count) < 0.05
    for values in channels.values():
        values[copies], values[blank] = values[0], 0
    queries = {name: np.vstack([values[:12], 0 * values[:1]]) for name, values in channels.items()}
    return [f"id{number}" for number in random.permutation(count)], channels, queries


def exact_ranking(ids, channels, queries, space):
    def whole(values):
        return (values.astype(float) * 2**24).astype(np.int64)

    scores = sum(
        weight * (whole(queries[name]) @ whole(channels[name]).T / 2**48)
        for name, weight in space.items()
    )
    return [sorted(zip(ids, row, strict=True), key=lambda hit: (-hit[1], hit[0])) for row in scores]


@pytest.mark.parametrize("shards", [1, 5, 13])
@pytest.mark.parametrize(("k", "space"), [(1, SPACE), (10, SPACE), (30, {"b": 1}), (5000, SPACE)])
def test_results_are_exact_whatever_the_shards(store, shards, k, space):
    ids, channels, queries = collection(seed=k)
    found = top(group_of(store, manifest_of(store, ids, channels, shards)), queries, space, k)
    assert found == [ranking[:k] for ranking in exact_ranking(ids, channels, queries, space)]


def test_there_may_be_more_shards_than_rows(store):
    ids, channels, queries = collection(seed=0, count=3)
    found = top(group_of(store, manifest_of(store, ids, channels, shards=5)), queries, SPACE, 10)
    assert found == exact_ranking(ids, channels, queries, SPACE)


def test_a_k_beyond_faiss_is_scanned(store, monkeypatch):
    ids, channels, queries = collection(seed=0)
    monkeypatch.setattr(Shard, "flat", lambda *_: SimpleNamespace(max_k=2))
    found = top(group_of(store, manifest_of(store, ids, channels, shards=2)), queries, SPACE, 50)
    assert found == [ranking[:50] for ranking in exact_ranking(ids, channels, queries, SPACE)]


@pytest.mark.parametrize("shards", [1, 4])
def test_counting_gives_each_rows_rank(store, shards):
    ids, channels, queries = collection(seed=1)
    group = group_of(store, manifest_of(store, ids, channels, shards))
    addresses = np.random.default_rng(0).integers(0, len(ids), (len(queries["a"]), 20))
    names = np.array(ids, object)[addresses]
    counts = group.places(Queries.in_space(queries, SPACE), addresses)[..., 0]
    for ranking, row_names, row_counts in zip(
        exact_ranking(ids, channels, queries, SPACE), names, counts, strict=True
    ):
        assert [ranking[count][0] for count in row_counts] == list(row_names)
    np.testing.assert_array_equal(
        group.channels(addresses[0], ["a"])["a"], channels["a"][addresses[0]]
    )


def test_rows_with_tombstones_are_gone(store):
    ids, channels, queries = collection(seed=2)
    manifest = manifest_of(store, ids, channels, shards=3)
    tombstones = {"removed": write_array(store, np.array([0, 7, 49])), "removed_count": 3}
    manifest.segments[1] = manifest.segments[1].model_copy(update=tombstones)
    removed = {ids[50], ids[57], ids[99]}
    expected = [
        [hit for hit in ranking if hit[0] not in removed]
        for ranking in exact_ranking(ids, channels, queries, SPACE)
    ]
    assert top(group_of(store, manifest), queries, SPACE, 400) == expected


@needs_gpu
@pytest.mark.parametrize("k", [10, flat.GPU_MAX_K + 1])
def test_gpu_shards_give_the_same_results(store, k):
    ids, channels, queries = collection(seed=3, count=6000)
    manifest = manifest_of(store, ids, channels, shards=2, segment_rows=2500)
    assert Shard(store, manifest, 0, gpu=True, threads=1).flat(("a",)).max_k == flat.GPU_MAX_K
    found = top(group_of(store, manifest, gpu=True), queries, SPACE, k)
    assert found == [ranking[:k] for ranking in exact_ranking(ids, channels, queries, SPACE)]


def test_results_that_repeat_a_row_share_its_id(store):
    ids, channels, queries = collection(seed=4)
    group = group_of(store, manifest_of(store, ids, channels, shards=2))
    asked = Queries.in_space(queries, SPACE)
    found = group.search(asked[~asked.are_blank()], len(ids)).ids
    assert len(found) > 1
    assert len(set(map(id, found.flat))) == len(ids)
