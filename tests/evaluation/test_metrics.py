"""Seeded random cases, against calculations on whole rankings."""

import numpy as np
import pytest
from scipy import stats

from distindex.evaluation.metrics import CUTOFFS, PRECISION_CUTOFFS, Ranks
from distindex.evaluation.ranks import Judged
from distindex.evaluation.statistics import intervals, paired_p_value
from distindex.evaluation.truth.judgement import Judgement
from distindex.search.ranking import Ranking
from distindex.search.scoring import Queries
from distindex.search.stages import Ranked
from tests.helpers import area_under_curve, group_of, manifest_of, unit_rows


@pytest.mark.parametrize("seed", range(12))
def test_every_metric_equals_that_of_the_whole_ranking(store, seed):
    """With ties, ignored rows, positives that are not indexed, and a re-ranked head."""
    random, count = np.random.default_rng(seed), 120
    ids = [f"id{number}" for number in random.permutation(count)]
    values, asking = (
        unit_rows(random, 40, 6)[random.integers(40, size=count)],
        unit_rows(random, 9, 6),
    )
    heads = random.permuted(np.tile(np.arange(count), (9, 1)), axis=1)[:, : seed % 3 * 7]
    judgements = [
        Judgement(
            "q",
            0,
            random.choice(np.r_[-4:-1, :count], random.integers(1, 30), replace=False),
            random.choice(count, random.integers(9), replace=False),
        )
        for _ in asking
    ]
    judged = Judged([judgements])
    ranked = Ranked(Queries.in_space({"a": asking}, {"a": 1}), Ranking(heads, None, None))
    ranks = judged.ranks(
        judged.places(group_of(store, manifest_of(store, ids, {"a": values}, 1 + seed % 4)), ranked)
    )
    plain, capped, curve = ranks.measures(False), ranks.measures(True), 0

    for query, (judgement, scores) in enumerate(
        zip(judgements, asking.astype(float) @ values.astype(float).T, strict=True)
    ):
        by_score = sorted(range(count), key=lambda row: (-scores[row], ids[row]))
        wanted = set(judgement.positives) - set(judgement.ignored)
        listed = [
            row in wanted
            for row in dict.fromkeys([*heads[query], *by_score])
            if row not in judgement.ignored
        ]
        if not wanted:
            assert np.isnan(plain["ap"][query])
            continue
        assert plain["ap"][query] == pytest.approx(area_under_curve(listed, len(wanted)))
        assert plain["ns"][query] == pytest.approx(4 * sum(listed[:4]) / len(wanted))
        for k in CUTOFFS:
            assert plain[f"recall@{k}"][query] == sum(listed[:k]) / len(wanted)
            assert plain[f"hit@{k}"][query] == any(listed[:k])
        last = max(np.flatnonzero(listed)) + 1 if sum(listed) == len(wanted) else np.inf
        for k in PRECISION_CUTOFFS:
            assert plain[f"precision@{k}"][query] == sum(listed[:k]) / k
            assert capped[f"precision@{k}"][query] == sum(listed[:k]) / min(k, last)
        curve += np.cumsum(np.pad(listed, (0, 1000 - len(listed)))) / len(wanted)
    assert ranks.recall_curve() == pytest.approx(curve)


def test_a_small_case_worked_by_hand():
    ranks = Ranks(np.array([[0, 2, np.inf]]), np.array([3]))
    assert ranks.average_precision() == pytest.approx((1 + (1 / 2 + 2 / 3) / 2 + 0) / 3)
    assert [ranks.recall(k)[0] for k in (1, 2, 5, 1000)] == [1 / 3, 1 / 3, 2 / 3, 2 / 3]


@pytest.mark.parametrize("count", [40, 3000, 60_000])
def test_intervals_agree_with_scipy(count):
    values = np.random.default_rng(count).beta(2, 0.6, (count, 1))
    expected = stats.bootstrap(
        (values[:, 0],),
        np.mean,
        n_resamples=2000 if count < 9999 else 400,
        batch=50,
        method="percentile",
        rng=0,
    ).confidence_interval
    assert intervals(values, seed=0)[0] == pytest.approx(
        expected, abs=0.1 * (expected.high - expected.low)
    )


@pytest.mark.parametrize("shift", [0, 0.3, 0.7])
def test_the_paired_test_agrees_with_scipys_exact_one(shift):
    differences = np.append(np.random.default_rng(1).normal(shift, 1, 12), [0, 0])
    exact = stats.permutation_test(
        (differences,), np.mean, permutation_type="samples", n_resamples=np.inf
    )
    assert paired_p_value(differences, seed=0) == pytest.approx(exact.pvalue, abs=0.015)
    assert paired_p_value(np.zeros(5), seed=0) == 1
