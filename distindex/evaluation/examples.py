"""The best and the worst queries of a report, with the pictures that they found."""

from collections.abc import Iterator, Sequence

import numpy as np

from ..search.shard_group import ShardGroup
from ..search.stages import Ranked
from .measurement import FINAL, Measurement
from .ranks import Judged
from .report import Example, Result
from .truth.judgement import Judgement

SHOWN_RESULTS = 7
MOST_DEPTH = 1000


def choose_examples(measurement: Measurement, count: int) -> tuple[list[int], list[int]]:
    """The numbers of the best and of the worst queries. Among equals, more positives say more."""
    ap = measurement.measures[FINAL]["ap"]
    asked = np.flatnonzero([ranks is not None for ranks in measurement.ranks] & ~np.isnan(ap))
    order = asked[np.lexsort((measurement.positives[asked], ap[asked]))].tolist()
    worst = order[: min(count, len(order) // 2)]
    return order[len(worst) :][::-1][:count], worst


def depth_needed(judgements: Sequence[Judgement]) -> int:
    return min(SHOWN_RESULTS + max(len(one.ignored) for one in judgements), MOST_DEPTH)


def examples_of(
    shards: ShardGroup, judgements: Sequence[Judgement], ranked: Ranked
) -> Iterator[tuple[Example, np.ndarray]]:
    """Each with the addresses of its results."""
    judged = Judged([judgements])
    places = judged.places(shards, ranked)
    ranks, by_place = (
        judged.ranks(places),
        np.take_along_axis(judged.addresses, np.argsort(places), 1),
    )
    for query, (judgement, ap) in enumerate(
        zip(judgements, ranks.average_precision(), strict=True)
    ):
        head, relevant = ranked.head.addresses[query], judgement.relevant
        shown = dict(enumerate(head[~np.isin(head, judgement.ignored)][:SHOWN_RESULTS]))
        found = by_place[query, np.isin(by_place[query], relevant[relevant >= 0])]
        later = [
            (int(rank), one)
            for rank, one in zip(ranks.found[query], found, strict=False)
            if rank >= len(shown)
        ]
        shown.update(later[:1])
        addresses = np.array(list(shown.values()), int)
        ids = shards.records(addresses, ["id"])["id"].to_pylist()
        results = [
            Result(id=name, rank=rank + 1, relevant=shown[rank] in relevant)
            for name, rank in zip(ids, shown, strict=True)
        ]
        yield (
            Example(query=judgement.query, ap=ap, positives=len(relevant), results=results),
            addresses,
        )
