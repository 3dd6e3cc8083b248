"""Answers queries."""

import json
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from PIL import Image

from ..collector import uncollected
from ..errors import DistindexError, require_positive
from ..images.queries import Query, query_units
from ..images.records import Box, Unit
from ..progress import progress
from ..search.ranking import Hit
from ..search.rerankers import check_names
from ..storage.vectors import Vectors
from .session import Session


@dataclass(frozen=True)
class Answer:
    query: str
    results: list[Hit]  # best first
    error: str | None = None  # why the query could not be read


def search_index(
    session: Session,
    queries: Query | Iterable[Query],
    k: int,
    rerank: str | Sequence[str],
    box: Box | None,
) -> list[Answer]:
    require_positive(k=k)
    chain = check_names(rerank)
    single = isinstance(
        queries, str | os.PathLike | bytes | np.ndarray | Image.Image
    ) or not isinstance(queries, Iterable)
    units = query_units([queries] if single else list(queries), session.config, box)  # type: ignore[arg-type, list-item]
    answers: list[Answer] = []
    with progress("Searching", sum(map(len, units)), "queries") as advance:
        for batch, images in session.describe(units):
            with uncollected():
                answers += answer_batch(session, batch, images, chain, k)
            advance(len(batch.rows))
    if answers and all(answer.error for answer in answers):
        others = " None of the other queries can either." if len(answers) > 1 else ""
        raise DistindexError(
            f"{answers[0].query} cannot be searched for: {answers[0].error}.{others}"
        )
    return answers


def answer_batch(
    session: Session,
    batch: Vectors,
    images: Callable[[], Sequence[Unit]],
    chain: Sequence[str],
    k: int,
    note_results: Callable[[np.ndarray], None] = lambda addresses: None,
) -> Iterator[Answer]:
    rankings: Iterator[list[Hit]] = iter(())
    if batch.channels and session.manifest.images:
        head = session.rank(batch.channels, images, chain, k).head
        rankings = head.hits(k)
        note_results(head.addresses[:, :k])
        if session.manifest.kept_columns:
            kept = session.shards.records(head.addresses[:, :k].ravel(), ["kept"])["kept"]
            rankings = _with_columns(
                rankings, iter(kept.to_pylist()), session.manifest.kept_columns
            )
    for name, reason in zip(
        batch.rows["id"].to_pylist(), batch.rows["reason"].to_pylist(), strict=True
    ):
        yield Answer(name, [] if reason else next(rankings, []), reason)


def _with_columns(
    rankings: Iterable[list[Hit]], kept: Iterator[str | None], names: Sequence[str]
) -> Iterator[list[Hit]]:
    for hits in rankings:
        for hit, text in zip(hits, kept, strict=False):
            hit.columns = dict.fromkeys(names) | json.loads(text or "{}")
        yield hits
