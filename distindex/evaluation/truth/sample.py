"""Chooses the queries to ask: those with something to find, or a seeded sample of them."""

from dataclasses import replace

import numpy as np

from ...config import EvaluationSettings
from ...errors import DistindexError
from .judgement import Judgement, Truth
from .scene import Scene

MOST_POSITIVES = 30_000_000  # of all queries together, whose ranks are all kept


def worth_asking(
    truth: Truth, scene: Scene, settings: EvaluationSettings, name: str
) -> tuple[Truth, int]:
    """The truth of these queries, and how many others the sample leaves out."""
    asked: dict[int, Judgement] = {}
    positives, findable, left = 0, False, len(truth.judgements)
    for number in np.random.default_rng(settings.seed).permutation(left).tolist():
        if len(asked) == settings.queries or positives > MOST_POSITIVES:
            break
        relevant, left = (judgement := truth.judgements[number]).relevant, left - 1
        if len(relevant):
            asked[number], positives = judgement, positives + len(relevant)
            findable = findable or (judgement.asker is not None and bool((relevant >= 0).any()))
        else:
            scene.note("without_positives", judgement.query)
    if not findable:
        causes = (
            f" {kind.capitalize()}: {len(scene.problems[kind]):,}, such as "
            f"{next(iter(scene.problems[kind]))}."
            for kind in ("absent", "ambiguous", "skipped")
            if scene.problems[kind]
        )
        raise DistindexError(
            f"No query of --truth {name} is there and has a relevant image in the index."
            f"{''.join(causes)} Ids look like {scene.collection.ids[0]}; distractors never match, "
            "and queries that are not indexed come from --queries."
        )
    chosen = sorted(asked)
    protocols = {
        protocol: [every[number] for number in chosen]
        for protocol, every in truth.protocols.items()
    }
    judgements = [asked[number] for number in chosen]
    return replace(truth, judgements=judgements, protocols=protocols), left
