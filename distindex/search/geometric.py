"""Raises the results whose local features match the query's under one affine map."""

import logging
from dataclasses import replace

import numpy as np

from .stages import Ranked, Search

CHANCE_INLIERS = 8
MOST_COUNTED = 30
BONUS_PER_INLIER = 0.02
log = logging.getLogger(__name__)


def verify(search: Search, ranked: Ranked) -> Ranked:
    shortlist = ranked.head.addresses[:, : search.config.geometric.shortlist]
    records, length = search.shards.records(shortlist.ravel()).to_pylist(), shortlist.shape[1]
    candidates = [records[start : start + length] for start in range(0, len(records), length)]
    inliers = np.array(search.count_inliers(search.images(), candidates), float)  # None becomes NaN
    if gone := sorted(set(ranked.head.ids[:, :length][np.isnan(inliers)])):
        log.warning(
            "Results not verified, because their image or the query's is gone or has changed: %d, "
            "such as %s. "
            "They keep their first-stage scores.",
            len(gone),
            gone[0],
        )
    scores = ranked.head.scores.copy()
    scores[:, :length] += BONUS_PER_INLIER * np.clip(
        np.nan_to_num(inliers) - CHANCE_INLIERS, 0, MOST_COUNTED
    )
    order = np.argsort(-scores, axis=1, kind="stable")
    return replace(ranked, head=replace(ranked.head, scores=scores).reordered(order))
