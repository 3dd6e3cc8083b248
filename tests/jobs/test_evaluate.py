"""Whole evaluations, against NumPy on the index's stored values."""

import csv
import json
import shutil

import numpy as np
import pyarrow.parquet as pq
import pytest

import distindex
from distindex import DistindexError
from distindex.evaluation.distractors import distractor_tiers
from distindex.storage.commits import open_manifest
from distindex.storage.store import Store
from tests.helpers import (
    PHOTOS,
    QUICK,
    area_under_curve,
    cosines,
    photo,
    views,
    write_holidays,
    write_vectors,
)

HOSTILE = '<img src=x onerror="document.title=1">&'


def aps(scores, labels, query_labels, own=None):
    found = []
    for query, row in enumerate(scores):
        order = [one for one in np.argsort(-row, kind="stable") if own is None or one != own[query]]
        listed = [labels[one] == query_labels[query] for one in order]
        found.append(area_under_curve(listed, sum(listed)))
    return np.array(found)


@pytest.fixture(scope="module")
def shop(tmp_path_factory, in_process):
    """60 vectors of 12 products among 300 distractors, and 24 queries that are not indexed."""
    root, random = tmp_path_factory.mktemp("shop"), np.random.default_rng(0)
    labels = np.arange(84) % 12
    values = random.normal(size=(12, 16))[labels] + random.normal(size=(84, 16))
    others = random.normal(size=(300, 16))
    write_vectors(
        root / "shop.parquet", [f"{row:03d}" for row in range(60)], values[:60], sku=labels[:60]
    )
    write_vectors(
        root / "asked.parquet", [f"q{row}" for row in range(24)], values[60:], sku=labels[60:]
    )
    np.save(root / "others.npy", others)
    distindex.build(
        root / "shop.parquet",
        root / "index",
        distractors=root / "others.npy",
        keep_columns="sku",
        shards=2,
    )
    with distindex.open(root / "index") as index:
        yield (
            root,
            index,
            np.vstack([values[:60], others]),
            np.append(labels[:60], [-1] * 300),
            values[60:],
        )


def test_a_kept_column_a_table_of_labels_and_one_of_pairs_agree(shop, tmp_path):
    _, index, values, labels, _ = shop
    expected = aps(cosines(values[:60], values), labels, labels, range(60))
    (tmp_path / "labels.csv").write_text(
        "id;label\n" + "".join(f"{row:03d};{labels[row]}\n" for row in range(60))
    )
    pairs = [f"{one:03d},{other:03d}\n" for one in range(60) for other in range(one % 12, 60, 12)]
    (tmp_path / "pairs.csv").write_text("query,relevant\n" + "".join(pairs))
    for truth in ("sku", tmp_path / "labels.csv", tmp_path / "pairs.csv"):
        report = index.evaluate(truth, tmp_path / "out")
        assert (report.map, report.problems) == (pytest.approx(expected.mean()), {})
        assert pq.read_table(tmp_path / "out/queries.parquet")["ap"].to_numpy() == pytest.approx(
            expected
        )
    assert report.intervals["map"][0] < report.map < report.intervals["map"][1]
    assert [report.recall_curve[k - 1] for k in report.recall] == pytest.approx(
        list(report.recall.values())
    )
    assert (report.worst[0].ap, report.best[0].ap) == pytest.approx(
        (expected.min(), expected.max())
    )


def test_queries_come_from_outside_and_indexed_ones_still_leave_their_ranking(shop):
    root, index, values, labels, asked = shop
    report = index.evaluate("sku", queries=root / "asked.parquet")
    assert report.map == pytest.approx(
        aps(cosines(asked, values), labels, np.arange(24) % 12).mean()
    )
    assert index.evaluate("sku", queries=root / "shop.parquet").map == index.evaluate("sku").map


def test_what_is_absent_is_reported_and_lowers_the_score(shop, tmp_path):
    _, index, *_ = shop
    (tmp_path / "t.csv").write_text("query,relevant\n000,012\n")
    whole = index.evaluate(tmp_path / "t.csv").map
    (tmp_path / "t.csv").write_text(
        "query,relevant\n000,012\n000,others/others.npy/3\nlost,001\n002,\n"
    )
    report = index.evaluate(tmp_path / "t.csv")
    assert report.map == pytest.approx(whole / 2 / 2)
    assert {kind: one.examples for kind, one in report.problems.items()} == {
        "absent": ["lost", "others/others.npy/3"],
        "not_asked": ["lost"],
        "without_positives": ["shop/002"],
    }
    (tmp_path / "t.csv").write_text("query,relevant\nq1,001\n")
    with pytest.raises(DistindexError, match=r"Absent: 1, such as q1.*--queries"):
        index.evaluate(tmp_path / "t.csv")


def test_the_distractor_curve_is_that_of_nested_subsets(shop):
    root, index, values, labels, _ = shop
    store = Store(str(root / "index"))
    tiers = distractor_tiers(store, open_manifest(store), seed=0)[1].by_address
    curve = index.evaluate("sku").distractors
    assert [one.distractors for one in curve] == [0, 10, 100, 300]
    for tier, point in enumerate(curve):
        kept = tiers <= tier
        assert kept.sum() == 60 + point.distractors
        assert point.map == pytest.approx(
            aps(cosines(values[:60], values[kept]), labels[kept], labels, range(60)).mean()
        )


def test_a_whole_channel_is_reduced_by_a_pca_of_the_distractors(shop):
    _, index, values, labels, _ = shop
    unit = values / np.linalg.norm(values, axis=1, keepdims=True)
    centred = unit - unit[60:].sum(0) / (300 + 4)
    reduced = centred @ np.linalg.svd(centred[60:])[2][:6].T
    report = index.evaluate("sku", dims=6)
    expected = aps(cosines(reduced[:60], reduced), labels, labels, range(60)).mean()
    assert [(cell.dims, cell.map) for cell in report.grid] == [
        (16, report.map),
        (6, pytest.approx(expected, abs=2e-3)),
    ]
    assert report.grid_fitted_on == "300 distractors"


def test_re_ranking_is_compared_with_the_first_stage_and_a_sample_says_so(shop):
    root, index, *_ = shop
    report = index.evaluate("sku", rerank="qe")
    change = report.reranking
    assert (change.before.map, change.after.map) == (index.evaluate("sku").map, report.map)
    assert change.interval[0] < change.gain == pytest.approx(report.map - change.before.map) != 0
    with distindex.open(root / "index", set={"evaluation.queries": 7}) as sampling:
        assert sampling.evaluate("sku").scope == "7 queries (a sample of 60) against 360 images"


@pytest.fixture(scope="module")
def albums(tmp_path_factory, in_process):
    """Few dimensions, so that some queries fail."""
    root = tmp_path_factory.mktemp("albums")
    for name in PHOTOS[:5]:
        (root / "albums" / name).mkdir(parents=True)
        for number, view in enumerate([*views(photo(name, 200)), photo(name, 200).rotate(70)]):
            view.save(root / "albums" / name / f"{number}{HOSTILE}.jpg")
    dims = {f"channels.{name}.dims": 8 for name in ("hessian_affine", "hessian_laplace", "dense3")}
    others = write_holidays(root / "others", PHOTOS[5:])
    distindex.build(
        root / "albums", root / "index", distractors=others, config="fisher", set=QUICK | dims
    )
    with distindex.open(root / "index") as index:
        yield root, index


def test_the_grid_and_its_oracles_equal_a_calculation_on_the_stored_channels(albums, tmp_path):
    root, index = albums
    store, labels = Store(str(root / "index")), np.append(np.arange(20) // 4, [-1] * 9)
    segments = open_manifest(store).segments

    def ap_of(**dims):
        stored = {
            name: np.vstack([one.channels[name].array(store)[:, :count] for one in segments])
            for name, count in dims.items()
        }
        return aps(
            sum(cosines(values[:20], values) for values in stored.values()),
            labels,
            labels,
            range(20),
        )

    report = index.evaluate("folders", tmp_path, dims=[7, 24])
    cells = {(tuple(cell.channels), cell.dims, cell.stored): cell for cell in report.grid}
    assert len(cells) == 7 + 7 + 1
    cut = {"hessian_affine": 3, "hessian_laplace": 2, "dense3": 2}
    cell = cells[tuple(cut), 7, False]
    assert cell.map == pytest.approx(ap_of(**cut).mean(), abs=0.005)
    alone = [ap_of(**{name: count}) for name, count in cut.items()]
    assert cell.oracle.map == pytest.approx(np.max(alone, 0).mean(), abs=0.005)
    assert cells[tuple(cut), 24, False].map == report.map

    histogram = report.ap_differences[0]
    first, second = (ap_of(**{name: 8}) for name in histogram.channels)
    assert histogram.counts == np.histogram(first - second, histogram.edges)[0].tolist()
    rows = list(csv.DictReader((tmp_path / "grid.csv").read_text().splitlines()))
    assert [float(row["map"]) for row in rows] == [cell.map for cell in report.grid]
    by_query = pq.read_table(tmp_path / "queries.parquet")
    assert by_query[
        "ap:hessian_affine+hessian_laplace+dense3@7"
    ].to_numpy().mean() == pytest.approx(cell.map)
    for options, cause in (
        ({"dims": 25}, "holds dense3 8"),
        ({"channels": ["dense3,x"]}, "no channel 'x'"),
    ):
        with pytest.raises(DistindexError, match=cause):
            index.evaluate("folders", **options)


def test_image_queries_from_outside_may_be_unreadable(albums, tmp_path):
    root, index = albums
    shutil.copytree(root / "albums/coffee", tmp_path / "asked/coffee")
    (tmp_path / "asked/coffee/bad.jpg").write_text("text")
    inside = pq.read_table(
        index.evaluate("folders", tmp_path / "in") and tmp_path / "in/queries.parquet"
    ).to_pylist()
    report = index.evaluate("folders", queries=tmp_path / "asked")
    assert report.map == pytest.approx(
        sum(row["ap"] for row in inside if "coffee" in row["query"]) / 5
    )
    assert report.problems["not_asked"].examples == ["asked/coffee/bad.jpg"]


@pytest.mark.parametrize("width", [1280, 360])
def test_the_page_shows_the_figures_needs_nothing_else_and_keeps_ids_as_text(
    albums, tmp_path, browser, width
):
    albums[1].evaluate("folders", tmp_path, rerank="qe", dims=[6, 12])
    report = json.loads((tmp_path / "report.json").read_text())
    page, requests = browser.new_page(viewport={"width": width, "height": 800}), []
    page.on("request", lambda request: requests.append(request.url))
    page.goto((tmp_path / "report.html").as_uri())
    text = page.inner_text("body")
    assert f"{report['map']:.4f}" in text
    assert report["worst"][0]["query"] in text
    assert HOSTILE in text
    assert [url for url in requests if not url.startswith("data:")] == [page.url]
    assert page.evaluate("[...document.images].every(image => image.naturalWidth > 0)")
    results = [one for example in report["best"] + report["worst"] for one in example["results"]]
    assert page.locator(".right img").count() == sum(one["relevant"] for one in results) > 0
    assert page.locator(".wrong img").count() == sum(not one["relevant"] for one in results) > 0
    assert page.evaluate("document.documentElement.scrollWidth") <= width
