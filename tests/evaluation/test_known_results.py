"""Published rankings go through real shards, as vectors that rank the images in that order."""

import pickle

import numpy as np
import pyarrow as pa
import pytest

from distindex import DistindexError
from distindex.evaluation.grid import Grid
from distindex.evaluation.measurement import Measurement
from distindex.evaluation.summary import Summary
from distindex.evaluation.truth.numbered import holidays
from distindex.evaluation.truth.oxford import oxford
from distindex.evaluation.truth.revisited import revisited
from distindex.evaluation.truth.scene import Images, Scene, read_collection
from distindex.search.counting import Tiers
from distindex.search.ranking import Ranking
from distindex.search.scoring import Queries
from distindex.search.stages import Ranked
from distindex.storage.vectors import as_rows
from tests.helpers import area_under_curve, group_of, manifest_of, research_data


def summary_of(store, ids, rankings, read_truth):
    """Dimension q of an image falls with its place in `rankings[q]`, and query q has only that."""
    places = np.argsort(rankings, axis=1).T
    values = (len(ids) + 1000 - places).astype(np.uint16).view(np.float16)
    manifest = manifest_of(store, ids, {"a": np.ascontiguousarray(values)}, 3, segment_rows=700)
    truth = read_truth(Scene(read_collection(store, manifest)))
    measurement = Measurement(truth, Grid(manifest.config, manifest.dims), [], Tiers())
    channels = {"a": np.eye(len(rankings), dtype=np.float16)}
    ranked = Ranked(Queries.in_space(channels, {"a": 1}), Ranking.empty(len(rankings), 0))
    measurement.measure(
        group_of(store, manifest), np.arange(len(rankings)), channels, ranked, ranked
    )
    measurement._overlaps.append(1)
    return Summary(measurement, seed=0).fields(reranked=False)


@pytest.mark.parametrize(("features", "published"), [("caffe", 0.6922), ("gist", 0.3370)])
def test_holidays(store, features, published):
    """The score matrices are those of Zheng et al. (2015), for the full data set."""
    ids = sorted((research_data("truth") / "holidays_images.dat").read_text().split())
    scores = np.load(research_data("scores") / f"holidays_{features}.npy")
    summary = summary_of(store, ids, np.argsort(-scores, axis=1, kind="stable"), holidays)
    assert (summary["queries"], round(summary["map"], 4)) == (500, published)


def test_revisited_oxford(store):
    """The query images are indexed too, at the top of every ranking, which they must leave."""
    path = research_data("truth") / "gnd_roxford5k.pkl"
    lists, rankings = (
        pickle.loads(path.read_bytes()),
        np.load(research_data("scores") / "roxford5k_ranks.npy"),
    )
    ids = [f"oxford/{name}.jpg" for name in lists["imlist"] + lists["qimlist"]]
    rankings = np.hstack([np.tile(np.arange(4993, len(ids)), (70, 1)), rankings])
    summary = summary_of(store, ids, rankings, lambda scene: revisited(scene, str(path)))
    found = {
        name: [round(value, 6) for value in (one.map, *(one.precision[k] for k in (1, 5, 10)))]
        for name, one in summary["protocols"].items()
    }
    assert found == {
        "easy": [0.513714, 0.779412, 0.719118, 0.635924],
        "medium": [0.442877, 0.842857, 0.745714, 0.677143],
        "hard": [0.219251, 0.628571, 0.481429, 0.410952],
    }
    assert summary["map"] == summary["protocols"]["medium"].map


def test_oxfords_own_files(store):
    folder = research_data("truth") / "oxford5k"
    names = sorted(
        {
            word
            for path in folder.glob("*_[goj]*.txt")
            for word in path.read_text().split()
            if "_0" in word
        }
    )
    rankings = np.random.default_rng(0).permuted(np.tile(np.arange(len(names)), (55, 1)), axis=1)
    expected = []
    for path, ranking in zip(sorted(folder.glob("*_query.txt")), rankings, strict=True):
        good, ok, junk = (
            set(path.with_name(path.name.replace("query", grade)).read_text().split())
            for grade in ("good", "ok", "junk")
        )
        listed = [names[image] in good | ok for image in ranking if names[image] not in junk]
        expected.append(area_under_curve(listed, len(good | ok)))
    summary = summary_of(
        store,
        [f"ox/{name}.jpg" for name in names],
        rankings,
        lambda scene: oxford(scene, str(folder)),
    )
    assert (summary["queries"], summary["map"]) == (55, pytest.approx(np.mean(expected)))


def test_a_pickle_that_would_run_code_is_refused(tmp_path):
    class Payload:
        def __reduce__(self):
            return (tmp_path / "ran").touch, ()

    (tmp_path / "gnd.pkl").write_bytes(pickle.dumps({"gnd": Payload()}))
    scene = Scene(Images(as_rows(pa.table({"id": ["a/b"]})), np.array([0])))
    with pytest.raises(DistindexError, match="only lists and dicts"):
        revisited(scene, str(tmp_path / "gnd.pkl"))
    assert not (tmp_path / "ran").exists()
