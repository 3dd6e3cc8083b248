"""Measures an index against ground truth, by exhaustive scoring on the shards."""

import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path

import numpy as np

from ..errors import DistindexError
from ..evaluation import truth as protocols
from ..evaluation.collection import addresses_by_id, read_collection
from ..evaluation.copies import plan_copies
from ..evaluation.oxford import plan_oxford
from ..evaluation.ranks import positive_ranks
from ..evaluation.report import Report, evaluation_folder, summarise, write_report
from ..evaluation.truth import Judgement
from ..images.records import Unit
from ..images.stored import StoredUnit
from ..progress import progress
from ..search.rerankers import check_names
from ..storage.vectors import Channels
from .session import BATCH_QUERIES, Session

BY_NAME = {"holidays": protocols.holidays, "ukbench": protocols.ukbench}
RERANKED_DEPTH = 200  # rows beyond it keep the order of their scores

Batch = tuple[list[str], Channels, Callable[[], Sequence[Unit]]]


def evaluate_index(
    session: Session,
    truth: str | os.PathLike[str],
    out: str | os.PathLike[str] | None,
    rerank: str | Sequence[str],
) -> Report:
    chain = check_names(rerank)
    judgements, addresses, units = _ground_truth(session, os.fspath(truth))
    judged = {judgement.query: judgement for judgement in judgements}
    scored = {name: judgement for name, judgement in judged.items() if judgement.positives}
    if not scored:
        raise DistindexError(
            f"No query of --truth {truth} has a relevant image in this collection."
        )
    folder = None if out is None else evaluation_folder(out)

    found: dict[str, np.ndarray] = {}
    with progress("Evaluating", len(scored), "queries") as advance:
        batches = _described(session, units) if units else _stored(session, list(scored), addresses)
        for names, channels, images in batches:
            ranked = session.rank(channels, images, chain, RERANKED_DEPTH if chain else 0)
            ranks = positive_ranks(
                session.shards, ranked, [judged[name] for name in names], addresses
            )
            found.update(zip(names, ranks, strict=True))
            advance(len(names))
    ranks = [found.get(name, np.full(len(one.positives), np.inf)) for name, one in scored.items()]

    report = Report(
        truth=os.fspath(truth),
        rerank=chain,
        images=session.manifest.images,
        **summarise(ranks, with_ns_score=truth == "ukbench"),
        queries_without_positives=len(judgements) - len(scored),
        queries_not_indexed=len(scored.keys() - found.keys()),
        positives_not_indexed=len(
            {name for one in scored.values() for name in one.positives} - addresses.keys()
        ),
        training=session.manifest.training,
        config=session.config,
    )
    if folder:
        write_report(folder, report, list(scored), ranks)
    return report


def _ground_truth(
    session: Session, truth: str
) -> tuple[list[Judgement], dict[str, int], Sequence[Unit]]:
    """The judgements, the addresses of the images they name, and queries that need describing."""
    collection = read_collection(session.store, session.manifest)
    if truth == "copies":
        copies, judgements, relevant = plan_copies(collection.rows, session.config)
        return judgements, addresses_by_id(relevant), copies
    addresses = addresses_by_id(collection.rows)
    if truth in BY_NAME:
        return BY_NAME[truth]([*addresses, *collection.skipped]), addresses, ()
    if not Path(truth).is_dir():
        raise DistindexError(
            f"Unknown ground truth {truth!r}. Choose from holidays, ukbench, copies, or an Oxford "
            "gt_files folder."
        )
    crops, judgements = plan_oxford(Path(truth), collection.rows, session.config.images)
    return judgements, addresses, crops


def _stored(
    session: Session, queries: Sequence[str], addresses: Mapping[str, int]
) -> Iterator[Batch]:
    """Queries that are in the index, whose vectors the shards already hold."""

    def images(rows: np.ndarray) -> list[Unit]:
        return [
            StoredUnit([row], session.config.images)
            for row in session.shards.records(rows).to_pylist()
        ]

    indexed = [name for name in queries if name in addresses]
    for start in range(0, len(indexed), BATCH_QUERIES):
        names = indexed[start : start + BATCH_QUERIES]
        rows = np.array([addresses[name] for name in names])
        yield (
            names,
            session.shards.channels(rows, list(session.config.weights)),
            partial(images, rows),
        )


def _described(session: Session, units: Sequence[Unit]) -> Iterator[Batch]:
    for batch, images in session.describe(units):
        if not batch.readable.all():
            row = batch.rows.filter(~batch.readable).to_pylist()[0]
            raise DistindexError(
                f"The query {row['id']} is made from an indexed image, but {row['reason']}. Put it "
                "back, or build the index again."
            )
        yield batch.rows["id"].to_pylist(), batch.channels, images
