import io
import json
import shutil

import numpy as np
import pyarrow.parquet as pq
import pytest
from PIL import Image

import distindex
from distindex import DistindexError
from tests.helpers import QUICK, photo, views, write_holidays


@pytest.fixture(scope="module")
def folder(tmp_path_factory, ray_running, dinov2_weights):
    """The default preset. The distractors reuse the benchmark's names, and one image is damaged."""
    root = tmp_path_factory.mktemp("hybrid")
    write_holidays(root / "holidays", ("astronaut", "coffee", "chelsea", "rocket"))
    write_holidays(root / "flickr", ("camera", "coins", "brick", "text"))
    (root / "holidays/100302.jpg").write_bytes(b"damaged")
    options = {
        "distractors": root / "flickr",
        "set": QUICK | {"dinov2.weights": str(dinov2_weights)},
    }
    distindex.build(root / "holidays", root / "one", **options)
    shutil.copytree(root / "one", root / "five")
    distindex.build(root / "holidays", root / "five", shards=5, overwrite=True, **options)
    return root


@pytest.fixture(scope="module")
def index(folder):
    with distindex.open(folder / "one") as opened:
        yield opened


def test_every_kind_of_query_takes_the_indexed_images_path(index, folder):
    path = folder / "holidays/100100.jpg"
    image = Image.open(path)
    queries = [path, path.read_bytes(), image, np.asarray(image), np.asarray(image) / 255]
    answers = index.search(queries, k=3)
    assert [answer.query for answer in answers] == [
        "holidays/100100.jpg",
        *(f"query/{n}" for n in range(1, 5)),
    ]
    for answer in answers:
        assert answer.results[0] == ("holidays/100100.jpg", pytest.approx(1, abs=2e-3))
        assert {hit.id[:13] for hit in answer.results} == {"holidays/1001"}


def test_a_box_searches_for_part_of_the_query(index):
    both = Image.new("RGB", (640, 320))
    both.paste(photo("astronaut"))
    both.paste(photo("coffee"), (320, 0))
    assert index.search(both, 1, box=(0, 0, 320, 320))[0].results[0].id == "holidays/100000.jpg"
    assert index.search(both, 1, box=(320, 0, 640, 213))[0].results[0].id == "holidays/100100.jpg"
    with pytest.raises(DistindexError, match="covers none"):
        index.search(both, box=(700, 0, 800, 10))


def test_a_bad_query_is_reported_and_the_others_answered(index, folder):
    answers = index.search(folder / "holidays", k=1)
    assert [answer.query for answer in answers if answer.error] == ["holidays/100302.jpg"]
    assert [answer.results[0].id for answer in answers[:-1]] == [
        answer.query for answer in answers[:-1]
    ]
    cut_off = Image.open(io.BytesIO((folder / "holidays/100000.jpg").read_bytes()[:3000]))
    assert [bool(answer.error) for answer in index.search([cut_off, photo("coins")])] == [
        True,
        False,
    ]
    with pytest.raises(DistindexError, match="must be a path"):
        index.search(7)


def test_one_and_five_shards_give_the_same_results(index, folder):
    with distindex.open(folder / "five") as five:
        assert five.info().shards == 5
        for chain in ([], ["qe"], ["graph"], ["qe", "graph", "geometric"]):
            found = five.search(folder / "flickr", k=100, rerank=chain)
            assert found == index.search(folder / "flickr", k=100, rerank=chain)
        assert five.evaluate("holidays", rerank="graph") == index.evaluate(
            "holidays", rerank="graph"
        )


def test_geometric_raises_true_matches_and_keeps_the_score_of_one_that_is_gone(
    index, folder, caplog
):
    query = views(photo("coffee"))[0].rotate(40)
    before = dict(index.search(query, k=23)[0].results)
    gone = folder / "holidays/100102.jpg"
    gone.rename(folder / "away.jpg")
    try:
        with distindex.open(folder / "one") as fresh:
            after = dict(fresh.search(query, k=23, rerank="geometric")[0].results)
            assert fresh.evaluate("holidays", rerank="geometric").map == 3.5 / 4
    finally:
        (folder / "away.jpg").rename(gone)
    raised = {name: after[name] - score for name, score in before.items() if after[name] != score}
    assert raised == pytest.approx({"holidays/100100.jpg": 0.6, "holidays/100101.jpg": 0.6})
    assert "holidays/100102.jpg" in caplog.text


def test_the_report_ignores_distractors_names_and_counts_a_skipped_positive_as_missed(
    index, tmp_path
):
    for _ in range(2):  # a report replaces an earlier one
        index.evaluate("holidays", tmp_path)
    report = json.loads((tmp_path / "report.json").read_text())
    assert (report["images"], report["queries"], report["positives_not_indexed"]) == (23, 4, 1)
    assert report["map"] == report["recall"]["10"] == 3.5 / 4
    assert report["training"]["role"] == "distractors"
    assert pq.read_table(tmp_path / "queries.parquet")["ranks"].to_pylist() == [[1, 2]] * 3 + [[1]]


def test_oxford_queries_are_cropped_and_junk_is_ignored(index, tmp_path):
    files = {
        "cup_query": "oxc1_100100 60.5 10 300 200",
        "cup_good": "100101\r\n",
        "cup_ok": "100102\nnever_indexed\n",
        "cup_junk": "100100\n",
        "lost_query": "never_indexed 0 0 9 9",
        "lost_good": "100000",
        "lost_ok": "",
        "lost_junk": "",
    }
    for name, text in files.items():
        (tmp_path / f"{name}.txt").write_text(text)
    report = index.evaluate(tmp_path)
    assert (report.queries, report.queries_not_indexed, report.positives_not_indexed) == (2, 1, 1)
    assert report.map == pytest.approx((2 / 3 + 0) / 2)
    (tmp_path / "cup_query.txt").write_text("100100 900 900 999 999")
    with pytest.raises(DistindexError, match="covers none"):
        index.evaluate(tmp_path)


def test_copies_are_found_and_need_their_originals(index, folder):
    report = index.evaluate("copies")
    assert report.queries == 3 * 11
    assert report.recall[5] == 1
    assert index.evaluate("copies") == report
    original = folder / "holidays/100000.jpg"
    original.rename(folder / "away.jpg")
    try:
        with pytest.raises(DistindexError, match=r"100000\.jpg is gone"):
            index.evaluate("copies")
    finally:
        (folder / "away.jpg").rename(original)


def test_exported_vectors_give_the_scores_and_serve_as_queries(index, folder, tmp_path):
    distindex.export(folder / "one", tmp_path / "all.parquet")
    table = pq.read_table(tmp_path / "all.parquet").to_pydict()
    scores = dict(zip(table["id"], np.array(table["vector"]) @ table["vector"][0], strict=True))
    for query in (folder / table["id"][0], tmp_path / "all.parquet"):
        assert dict(index.search(query, k=23)[0].results) == pytest.approx(scores, abs=3e-3)


def test_other_weights_are_refused(folder, tmp_path):
    (tmp_path / "other").write_bytes(b"weights")
    with (
        distindex.open(folder / "one", set={"dinov2.weights": str(tmp_path / "other")}) as index,
        pytest.raises(DistindexError, match="not the weights file that the index was built with"),
    ):
        index.search(photo("rocket"))
