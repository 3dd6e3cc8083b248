"""An evaluation's passes over its queries: one to measure them all, and one to show a few."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ..errors import DistindexError
from ..evaluation.examples import choose_examples, depth_needed, examples_of
from ..evaluation.measurement import RECALL_DEPTH, Measurement
from ..evaluation.report import Example
from ..images.records import Unit
from ..images.stored import StoredUnit
from ..images.thumbnails import thumbnail
from ..progress import progress
from ..search.stages import Ranked
from .asking import Askers, Batch
from .session import Session

RERANKED_DEPTH = 200  # rows beyond it keep the order of their scores
INDEX_DEPTH = 1000
BATCH_JUDGED_ROWS = 1 << 20
THUMBNAIL_SIDE = 200

Pictures = dict[tuple[str, str], bytes]


@dataclass(frozen=True)
class Ranker:
    session: Session
    chain: Sequence[str]

    @property
    def exhaustive(self) -> bool:
        return self.session.config.evaluation.scoring == "exhaustive"

    @property
    def depth(self) -> int:
        return (
            RERANKED_DEPTH * bool(self.chain) if self.exhaustive else self.tuned_depth(INDEX_DEPTH)
        )

    def tuned_depth(self, most: int) -> int:
        """A deeper search would score every row, and say nothing of the index."""
        depths = [index.efforts[-1].k for index in self.session.manifest.indexes if index.efforts]
        return min([most, *depths])

    def first_stage(self, batch: Batch, depth: int, exhaustive: bool) -> Ranked:
        return self.session.rank(batch.channels, batch.images, (), depth, exhaustive)

    def final(self, batch: Batch, depth: int = 0) -> Ranked:
        return self.session.rank(
            batch.channels, batch.images, self.chain, max(depth, self.depth), self.exhaustive
        )


def measure_all(ranker: Ranker, askers: Askers, measurement: Measurement) -> None:
    numbers, judgements = askers.usable(), measurement.truth.judgements
    with progress("Evaluating", len(numbers), "queries") as advance:
        for whole in askers.batches(numbers):
            widest = max(
                len(judgements[one].positives) + len(judgements[one].ignored)
                for one in whole.numbers
            )
            size = max(BATCH_JUDGED_ROWS // widest, 1)
            for batch in (
                whole[start : start + size] for start in range(0, len(whole.numbers), size)
            ):
                first = ranker.first_stage(batch, 0, exhaustive=True)
                final = ranker.final(batch) if ranker.depth else first
                measurement.measure(
                    ranker.session.shards, batch.numbers, batch.channels, first, final
                )
                advance(len(batch.numbers))
            sample = whole[
                np.linspace(
                    0, len(whole.numbers) - 1, measurement.recall_sample(len(whole.numbers))
                ).astype(int)
            ]
            measurement.compare(
                *(
                    ranker.first_stage(sample, ranker.tuned_depth(RECALL_DEPTH), exact)
                    for exact in (False, True)
                )
            )
    if all(ranks is None for ranks in measurement.ranks):
        raise DistindexError("None of the queries can be read.")


def best_and_worst(
    ranker: Ranker, askers: Askers, measurement: Measurement, with_pictures: bool
) -> tuple[list[Example], list[Example], Pictures]:
    session, judgements = ranker.session, measurement.truth.judgements
    best, worst = choose_examples(measurement, session.config.evaluation.examples)
    chosen = [number for number in askers.usable() if number in best + worst]
    examples, images = {}, dict[tuple[str, str], Unit]()
    for batch in askers.batches(chosen) if chosen else ():
        batch_judgements = [judgements[number] for number in batch.numbers]
        ranked = ranker.final(batch, depth_needed(batch_judgements))
        for number, image, (example, shown) in zip(
            batch.numbers,
            batch.images(),
            examples_of(session.shards, batch_judgements, ranked),
            strict=True,
        ):
            examples[number], images["query", example.query] = example, image
            for row in session.shards.records(shown).to_pylist():
                images["result", row["id"]] = StoredUnit([row], session.config.images)
    wanted = images if with_pictures else {}
    pictures = {
        key: thumbnail(image, session.config.images, THUMBNAIL_SIDE)
        for key, image in wanted.items()
    }
    return (
        [examples[one] for one in best],
        [examples[one] for one in worst],
        {key: one for key, one in pictures.items() if one},
    )
