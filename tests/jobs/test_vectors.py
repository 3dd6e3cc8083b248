"""Precomputed vectors, and the approximate indexes that large collections get."""

import numpy as np
import pyarrow.parquet as pq
import pytest

import distindex
from distindex import DistindexError
from tests.helpers import cosines, photo, write_vectors

pytestmark = pytest.mark.usefixtures("ray_running")


def clustered(count, seed):
    centres, random = np.random.default_rng(0).normal(size=(300, 32)), np.random.default_rng(seed)
    return (centres[random.integers(300, size=count)] + random.normal(size=(count, 32))).astype(
        np.float32
    )


def recall(answers, queries, ids, values, k):
    exact = np.argsort(-cosines(queries, values), axis=1)[:, :k]
    return np.mean(
        [
            len({hit.id for hit in one.results} & {ids[row] for row in rows}) / k
            for one, rows in zip(answers, exact, strict=True)
        ]
    )


def test_parquet_and_npy_are_sources_and_queries_and_bad_rows_are_listed(tmp_path):
    values = clustered(40, 1)
    np.save(tmp_path / "matrix.npy", np.asfortranarray(values[:20].astype(np.float64)))
    write_vectors(
        tmp_path / "rows.parquet",
        list(range(23)),
        [*values[20:], None, values[0, :5], values[0] * np.nan],
    )
    built = distindex.build(
        [tmp_path / "matrix.npy", tmp_path / "rows.parquet"], tmp_path / "index"
    )
    assert (built.images, built.dims) == (40, {"vector": 32})
    assert distindex.skipped(tmp_path / "index")["id"].to_pylist() == [
        "rows/20",
        "rows/21",
        "rows/22",
    ]
    with distindex.open(tmp_path / "index") as index:
        answers = index.search(
            [values[:2], values[25], tmp_path / "matrix.npy", tmp_path / "rows.parquet"], k=40
        )
        assert [one.results[0].id for one in answers[:3]] == [
            "matrix/matrix.npy/0",
            "matrix/matrix.npy/1",
            "rows/5",
        ]
        assert [one.results[0].id for one in answers[3:-3]] == [one.query for one in answers[3:-3]]
        assert all(one.error for one in answers[-3:])
        assert [hit.score for hit in answers[0].results] == sorted(
            cosines(values[:1], values)[0], reverse=True
        )
        for query, cause in (
            (values[0, :7], "7 dimensions"),
            (photo("coins"), "must be vectors too"),
        ):
            with pytest.raises(DistindexError, match=cause):
                index.search(query)
    photo("coins").save(tmp_path / "coins.png")
    for sources, cause in (
        ([tmp_path / "matrix.npy", tmp_path / "coins.png"], "holds images"),
        (tmp_path / "rows.parquet", "holds vectors"),
    ):
        with pytest.raises(DistindexError, match=cause):
            distindex.build(
                sources, tmp_path / "other", config="fisher" if cause == "holds vectors" else None
            )


def test_vectors_can_be_reduced(tmp_path):
    np.save(tmp_path / "a.npy", values := clustered(200, 1))
    assert distindex.build(
        tmp_path / "a.npy", tmp_path / "index", set={"channels.vector.dims": 8}
    ).dims == {"vector": 8}
    with distindex.open(tmp_path / "index") as index:
        assert index.search(values[7], k=1)[0].results == [
            ("a/a.npy/7", pytest.approx(1, abs=2e-3))
        ]


def test_little_memory_brings_an_index_that_keeps_its_recall_through_changes(tmp_path):
    values, queries, uri = clustered(24_000, 1), clustered(300, 2), tmp_path / "index"
    ids = [f"a/a.npy/{row}" for row in range(20_000)] + [f"b/b.npy/{row}" for row in range(4000)]
    np.save(tmp_path / "a.npy", values[:20_000])
    np.save(tmp_path / "b.npy", values[20_000:21_000])
    built = distindex.build(tmp_path / "a.npy", uri, shards=2, set={"index.memory_gb": 0.002})
    assert ("PQ32x4" in built.index_type, 0.99 <= built.index_recall < 1) == (True, True)
    files = set((uri / "data").glob("*.faiss"))

    nearest = np.argsort(-cosines(queries[:1], values[:20_000])[0])[
        :1500
    ]  # all that one query sees
    distindex.add(uri, tmp_path / "b.npy")
    distindex.remove(uri, [ids[row] for row in nearest])
    assert set((uri / "data").glob("*.faiss")) == files
    live = np.setdiff1d(np.arange(21_000), nearest)
    with distindex.open(uri) as index:
        for k, least in ((10, 0.985), (100, 0.985), (3000, 1)):
            answers = index.search(queries[: 30_000 // k], k)
            assert (
                recall(
                    answers, queries[: len(answers)], [ids[row] for row in live], values[live], k
                )
                >= least
            )
            assert {len(one.results) for one in answers} == {k}

    np.save(tmp_path / "b.npy", values[20_000:])
    assert distindex.add(uri, tmp_path / "b.npy").model_dump(include={"added", "unchanged"}) == {
        "added": 3000,
        "unchanged": 1000,
    }
    assert set((uri / "data").glob("*.faiss")) > files
    live = np.setdiff1d(np.arange(24_000), nearest)
    with distindex.open(uri) as index:
        assert (
            recall(
                index.search(queries, 100), queries, [ids[row] for row in live], values[live], 100
            )
            >= 0.985
        )


def test_a_factory_string_overrides_the_choice_and_evaluate_measures_it(tmp_path):
    values, uri = clustered(3000, 1), tmp_path / "index"
    source = write_vectors(
        tmp_path / "a.parquet", list(range(3000)), values, group=np.arange(3000) // 3
    )
    for factory, cause in (("PQ7", "cannot make 'PQ7' for 32"), ("IVF4096,Flat", "cannot train")):
        with pytest.raises(DistindexError, match=cause):
            distindex.build(source, uri, set={"index.factory": factory}, keep_columns="group")
    built = distindex.build(
        source, uri, set={"index.factory": "IVF64,SQ8", "index.recall": 0.8}, keep_columns="group"
    )
    assert built.index_type == "IVF64,SQ8"
    with distindex.open(
        uri, set={"evaluation.scoring": "index", "evaluation.queries": 200}
    ) as index:
        report = index.evaluate("group", tmp_path / "report")
        asked = [
            int(name[2:])
            for name in pq.read_table(tmp_path / "report/queries.parquet")["query"].to_pylist()
        ]
        expected = recall(
            index.search(values[asked], 100),
            values[asked],
            [f"a/{row}" for row in range(3000)],
            values,
            100,
        )
    assert (report.scoring, report.index_recall) == ("index", pytest.approx(expected))
    assert 0.78 < report.index_recall < 0.95
    change = distindex.remove(uri, [f"a/{row}" for row in range(20, 3000)])
    assert (change.images, change.index_type) == (20, "Flat")  # too few for 64 lists
