"""Measures an index against ground truth, by exhaustive scoring on the shards."""

import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path

import numpy as np

from ..errors import DistindexError
from ..evaluation import truth as protocols
from ..evaluation.collection import addresses_by_id, read_collection
from ..evaluation.copies import plan_copies
from ..evaluation.ranks import positive_ranks
from ..evaluation.report import Report, summarise, write_report
from ..images.records import Unit
from ..progress import progress
from ..storage.vectors import Channels
from .session import Session

BY_NAME = {"holidays": protocols.holidays, "ukbench": protocols.ukbench}
TRUTHS = (*BY_NAME, "copies")
BATCH_QUERIES = 1024


def evaluate_index(session: Session, truth: str, out: str | os.PathLike[str] | None) -> Report:
    if truth not in TRUTHS:
        raise DistindexError(f"Unknown ground truth {truth!r}. Choose from {', '.join(TRUTHS)}.")
    collection = read_collection(session.store, session.manifest)
    if truth == "copies":
        units, judgements, relevant = plan_copies(collection.rows, session.config)
        addresses = addresses_by_id(relevant)
    else:
        addresses = addresses_by_id(collection.rows)
        judgements = BY_NAME[truth]([*addresses, *collection.skipped])
    scored = {judgement.query: judgement for judgement in judgements if judgement.positives}
    if not scored:
        raise DistindexError(
            f"No query of --truth {truth} has a relevant image in this collection."
        )
    folder = None if out is None else _report_folder(out)

    found: dict[str, np.ndarray] = {}
    with progress("Evaluating", len(scored), "queries") as advance:
        batches = (
            _copied(session, units, advance)
            if truth == "copies"
            else _stored(session, list(scored), addresses, advance)
        )
        for names, queries in batches:
            judged = [scored[name] for name in names]
            ranks = positive_ranks(
                session.shards, queries, session.config.fused_space, judged, addresses
            )
            found.update(zip(names, ranks, strict=True))
    ranks = [found.get(name, np.full(len(one.positives), np.inf)) for name, one in scored.items()]

    report = Report(
        truth=truth,
        images=session.manifest.images,
        **summarise(ranks, with_ns_score=truth == "ukbench"),
        queries_without_positives=len(judgements) - len(scored),
        queries_not_indexed=len(scored) - len(found),
        positives_not_indexed=len(
            {name for one in scored.values() for name in one.positives} - addresses.keys()
        ),
        training=session.manifest.training,
        config=session.config,
    )
    if folder:
        write_report(folder, report, list(scored), ranks)
    return report


def _report_folder(out: str | os.PathLike[str]) -> Path:
    if "://" in os.fspath(out):
        raise DistindexError(f"{out} is a URL. Reports go to a local folder.")
    folder = Path(out).expanduser()
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise DistindexError(f"Cannot make the report folder {out}: {error.strerror}.") from error
    return folder


def _stored(
    session: Session,
    queries: Sequence[str],
    addresses: Mapping[str, int],
    advance: Callable[[int], None],
) -> Iterator[tuple[list[str], Channels]]:
    """Queries that are in the index, whose vectors the shards already hold."""
    indexed = [name for name in queries if name in addresses]
    for start in range(0, len(indexed), BATCH_QUERIES):
        names = indexed[start : start + BATCH_QUERIES]
        yield names, session.shards.channels(np.array([addresses[name] for name in names]))
        advance(len(names))


def _copied(
    session: Session, units: Sequence[Unit], advance: Callable[[int], None]
) -> Iterator[tuple[list[str], Channels]]:
    for batch in session.describe(units, advance):
        if batch.channels:
            yield batch.rows["id"].filter(batch.readable).to_pylist(), batch.channels
