"""Measures an index against ground truth, by counting on the shards."""

import logging
import os
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass, replace

import numpy as np

from ..errors import DistindexError
from ..evaluation.distractors import distractor_tiers
from ..evaluation.examples import choose_examples, depth_needed, examples_of
from ..evaluation.files import ReportFiles
from ..evaluation.grid import Grid, plan_grid
from ..evaluation.measurement import RECALL_DEPTH, Measurement
from ..evaluation.report import PROBLEMS, Example, Problem, Report
from ..evaluation.summary import Summary
from ..evaluation.truth.choice import choose_truth
from ..evaluation.truth.sample import worth_asking
from ..evaluation.truth.scene import Scene, outside_images, read_collection
from ..images.records import Columns, Unit
from ..images.sources import open_sources, units_of
from ..images.stored import StoredUnit
from ..images.thumbnails import thumbnail
from ..progress import progress, step, timed
from ..search.rerankers import check_names
from ..search.scoring import Rotation
from ..search.stages import Ranked
from ..storage.files import Location
from ..storage.segments import sample_addresses
from .asking import Askers, Batch
from .session import Session

RERANKED_DEPTH = 200  # rows beyond it keep the order of their scores
INDEX_DEPTH = 1000
BATCH_JUDGED_ROWS = 1 << 20
MOST_PAIRS_FOR_USUAL_GRID = 10**9  # queries times images
THUMBNAIL_SIDE = 200
SHOWN_PROBLEMS = 5
log = logging.getLogger(__name__)

Pictures = dict[tuple[str, str], bytes]


@dataclass(frozen=True)
class _Ranker:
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


def evaluate_index(
    session: Session,
    name: Location,
    out: Location | None,
    queries: Sequence[Location],
    rerank: str | Sequence[str],
    channels: Sequence[Sequence[str]],
    dims: Sequence[int],
) -> Report:
    store, manifest, config = session.store, session.manifest, session.config
    ranker = _Ranker(session, check_names(rerank))
    read_truth = choose_truth(os.fspath(name), config, manifest.kept_columns)
    grid = plan_grid(config, manifest.dims, channels, dims)
    files = None if out is None else ReportFiles(out)
    with timed() as timings:
        with step("Reading the ground truth"):
            collection = read_collection(store, manifest)
            columns = Columns(config.images.column, keep=tuple(manifest.kept_columns))
            outside = units_of(open_sources(queries, columns))
            scene = Scene(
                collection, outside_images(session.identify(outside)) if outside else None
            )
            truth, not_sampled = worth_asking(
                read_truth(scene), scene, config.evaluation, os.fspath(name)
            )
        if (
            not (channels or dims)
            and len(truth.judgements) * manifest.images > MOST_PAIRS_FOR_USUAL_GRID
        ):
            log.info("An evaluation of this size compares channels only with --channels or --dims.")
            grid = replace(grid, cells=())
        grid, fitted_on = _with_rotations(session, grid)
        measurement = Measurement(
            truth, grid, *distractor_tiers(store, manifest, config.evaluation.seed)
        )
        askers = Askers(session, scene, truth, outside)
        _measure(ranker, askers, measurement)
        best, worst, pictures = _examples(ranker, askers, measurement, with_pictures=bool(files))

    for judgement, ranks in zip(truth.judgements, measurement.ranks, strict=True):
        if ranks is None:
            scene.note("not_asked", judgement.query)
        elif judgement.box and config.of_vectors and not outside:
            scene.note("uncropped", judgement.query)
    found = {kind: list(scene.problems[kind]) for kind in PROBLEMS}
    missed = {
        address
        for one in truth.judgements
        if one.positives.min() < 0
        for address in one.relevant[one.relevant < 0]
    }
    report = Report(
        **Summary(measurement, config.evaluation.seed).fields(reranked=bool(ranker.chain)),
        truth=os.fspath(name),
        images=manifest.images,
        rerank=list(ranker.chain),
        scoring=config.evaluation.scoring,
        index_type=manifest.index_type,
        queries_without_positives=len(found["without_positives"]),
        queries_not_indexed=len(found["not_asked"]),
        positives_not_indexed=len(missed),
        queries_not_sampled=not_sampled,
        problems={
            kind: Problem(
                meaning=PROBLEMS[kind], count=len(names), examples=sorted(names)[:SHOWN_PROBLEMS]
            )
            for kind, names in found.items()
            if names
        },
        grid_fitted_on=fitted_on,
        best=best,
        worst=worst,
        timings=timings,
        build_timings=manifest.timings,
        training=manifest.training,
        config=config,
    )
    if files:
        files.write(report, measurement, pictures)
    return report


def _with_rotations(session: Session, grid: Grid) -> tuple[Grid, str | None]:
    """Fit a PCA to the stored values of each whole channel that the grid cuts short."""
    if not grid.dims_to_fit:
        return grid, None
    manifest, training = session.manifest, session.config.training
    addresses = sample_addresses(
        session.store, manifest, manifest.distractors, training.images, training.seed
    )
    rotations = {}
    with step("Fitting the grid's PCA"), closing(session.trainer()) as trainer:
        for name, dims in grid.dims_to_fit.items():
            values = session.shards.channels(addresses, [name])[name]
            rotations[name] = Rotation(
                f"{name}@{dims}", *trainer.call("fit_rotation", values, dims)
            )
    source = "distractors" if manifest.distractors else "images of the collection"
    return replace(grid, rotations=rotations), f"{len(addresses):,} {source}"


def _measure(ranker: _Ranker, askers: Askers, measurement: Measurement) -> None:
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


def _examples(
    ranker: _Ranker, askers: Askers, measurement: Measurement, with_pictures: bool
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
