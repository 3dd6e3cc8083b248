import numpy as np
import pytest

from distindex import DistindexError
from distindex.evaluation.metrics import average_precision
from distindex.evaluation.ranks import positive_ranks
from distindex.evaluation.report import summarise
from distindex.evaluation.truth import Judgement, holidays, ukbench
from distindex.search.ranking import Ranking
from distindex.search.stages import Ranked
from tests.helpers import research_data


class ScoreMatrix:
    """Answers as the shards do, from given scores [queries, images]."""

    def __init__(self, scores, ids):
        self.scores, self.ids = scores, np.array(ids, object)

    def score(self, queries, addresses):
        return np.take_along_axis(self.scores, addresses, 1)

    def count_above(self, queries, scores, ids):
        rivals, limits = self.scores[:, None], scores[..., None]
        return ((rivals > limits) | ((rivals == limits) & (self.ids < ids[..., None]))).sum(-1)


def ranks_from(scores, ids, judgements, head=()):
    addresses = {name: row for row, name in enumerate(ids)}
    rows = np.tile(np.array([addresses[name] for name in head], int), (len(judgements), 1))
    ranked = Ranked(None, Ranking(rows, None, np.array(ids, object)[rows]))
    return positive_ranks(ScoreMatrix(np.array(scores, float), ids), ranked, judgements, addresses)


@pytest.mark.parametrize("seed", range(10))
def test_a_reranked_head_comes_before_the_rest(seed):
    random = np.random.default_rng(seed)
    ids, scores = (
        [f"id{number:02d}" for number in random.permutation(30)],
        random.integers(0, 9, 30),
    )
    head, judged = (random.choice(ids, count, replace=False).tolist() for count in (6, 12))
    rest = [name for _, name in sorted(zip(-scores, ids, strict=True)) if name not in head]
    listed = [name for name in head + rest if name not in judged[:3]]
    [ranks] = ranks_from(
        [scores], ids, [Judgement("q", tuple(judged[3:]), tuple(judged[:3]))], head
    )
    assert ranks.tolist() == sorted(map(listed.index, judged[3:]))


@pytest.mark.parametrize(("features", "published"), [("caffe", 0.6922), ("gist", 0.3370)])
def test_the_known_holidays_results_are_reproduced(features, published):
    """The score matrices are those of Zheng et al. (2015), for the full data set."""
    ids = sorted((research_data("truth") / "holidays_images.dat").read_text().split())
    scores = np.load(research_data("scores") / f"holidays_{features}.npy")
    summary = summarise(ranks_from(scores, ids, holidays(ids)), with_ns_score=False)
    assert (summary["queries"], round(summary["map"], 4)) == (500, published)


def test_a_small_case_worked_by_hand():
    ids = ["q", "junk", "wrong", "first", "second"]
    judgement = Judgement("q", positives=("second", "absent", "first"), ignored=("q", "junk"))
    [ranks] = ranks_from([[0.2, 0.8, 0.7, 0.9, 0.5]], ids, [judgement])
    assert ranks.tolist() == [0, 2, np.inf]
    summary = summarise([ranks], with_ns_score=False)
    assert summary["map"] == pytest.approx((1 + (1 / 2 + 2 / 3) / 2 + 0) / 3)
    assert [summary["recall"][k] for k in (1, 2, 5, 1000)] == pytest.approx(
        [1 / 3, 1 / 3, 2 / 3, 2 / 3]
    )
    assert summary["hit"][1] == 1


@pytest.mark.parametrize("seed", range(20))
def test_average_precision_is_the_area_under_the_curve(seed):
    relevant = np.random.default_rng(seed).permutation(30) < 1 + seed % 7
    precision = np.append(1, relevant.cumsum() / np.arange(1, 31))
    recall = np.append(0, relevant.cumsum() / relevant.sum())
    assert average_precision(np.flatnonzero(relevant)) == pytest.approx(
        np.trapezoid(precision, recall)
    )


def test_ukbench_counts_the_query_and_keeps_absent_images_in_the_truth():
    ids = [f"u/ukbench{number:05d}.jpg" for number in (0, 1, 2, 3, 4, 5, 6)]
    groups = np.array([0, 0, 0, 0, 1, 1, 1])
    ranks = ranks_from(groups[:, None] == groups, ids, ukbench(ids))
    assert summarise(ranks, with_ns_score=True)["ns_score"] == pytest.approx((4 * 4 + 3 * 3) / 7)


def test_names_that_do_not_fit_or_clash_are_refused():
    with pytest.raises(DistindexError, match=r"names like 100000\.jpg"):
        holidays(["pets/cat.jpg"])
    with pytest.raises(DistindexError, match="cannot tell"):
        holidays(["a/100000.jpg", "b/100000.jpg"])
