"""Measures an index against ground truth, by counting on the shards."""

import logging
import os
from collections.abc import Sequence
from contextlib import closing
from dataclasses import replace

from ..evaluation.distractors import distractor_tiers
from ..evaluation.files import ReportFiles
from ..evaluation.grid import Grid, plan_grid
from ..evaluation.measurement import Measurement
from ..evaluation.report import PROBLEMS, Problem, Report
from ..evaluation.summary import Summary
from ..evaluation.truth.choice import choose_truth
from ..evaluation.truth.sample import worth_asking
from ..evaluation.truth.scene import Scene, outside_images, read_collection
from ..images.records import Columns
from ..images.sources import open_sources, units_of
from ..progress import step, timed
from ..search.rerankers import check_names
from ..search.scoring import Rotation
from ..storage.files import Location
from ..storage.segments import sample_addresses
from .asking import Askers
from .measuring import Ranker, best_and_worst, measure_all
from .session import Session

MOST_PAIRS_FOR_USUAL_GRID = 10**9  # queries times images
SHOWN_PROBLEMS = 5
log = logging.getLogger(__name__)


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
    ranker = Ranker(session, check_names(rerank))
    read_truth = choose_truth(os.fspath(name), config, manifest.kept_columns)
    grid = plan_grid(config, manifest.dims, channels, dims)
    files = None if out is None else ReportFiles(out)
    with timed() as timings:
        with step("Reading the ground truth"):
            collection = read_collection(store, manifest)
            columns = Columns(config.images.column, keep=tuple(manifest.kept_columns))
            outside = units_of(open_sources(queries, columns))
            scene = Scene(
                collection, outside_images(session.crew.identify(outside)) if outside else None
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
        measure_all(ranker, askers, measurement)
        best, worst, pictures = best_and_worst(
            ranker, askers, measurement, with_pictures=bool(files)
        )

    found = _problems(scene, measurement, stored_vectors=config.of_vectors and not outside)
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


def _problems(scene: Scene, measurement: Measurement, stored_vectors: bool) -> dict[str, list[str]]:
    for judgement, ranks in zip(measurement.truth.judgements, measurement.ranks, strict=True):
        if ranks is None:
            scene.note("not_asked", judgement.query)
        elif judgement.box and stored_vectors:
            scene.note("uncropped", judgement.query)
    return {kind: list(scene.problems[kind]) for kind in PROBLEMS}


def _with_rotations(session: Session, grid: Grid) -> tuple[Grid, str | None]:
    """Fit a PCA to the stored values of each whole channel that the grid cuts short."""
    if not grid.dims_to_fit:
        return grid, None
    manifest, training = session.manifest, session.config.training
    addresses = sample_addresses(
        session.store, manifest, manifest.distractors, training.images, training.seed
    )
    rotations = {}
    with (
        step("Fitting the grid's PCA"),
        closing(session.crew.trainer(session.store, session.config)) as trainer,
    ):
        for name, dims in grid.dims_to_fit.items():
            values = session.shards.channels(addresses, [name])[name]
            rotations[name] = Rotation(
                f"{name}@{dims}", *trainer.call("fit_rotation", values, dims)
            )
    source = "distractors" if manifest.distractors else "images of the collection"
    return replace(grid, rotations=rotations), f"{len(addresses):,} {source}"
