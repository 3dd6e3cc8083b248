"""Answers queries."""

import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
from PIL import Image

from ..errors import DistindexError, require_positive
from ..images.queries import Query, query_units
from ..images.records import Box
from ..progress import progress
from ..search.ranking import Hit
from ..search.rerankers import check_names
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
    units = query_units([queries] if single else list(queries), session.config.images, box)  # type: ignore[arg-type, list-item]
    answers = []
    with progress("Searching", sum(map(len, units)), "queries") as advance:
        for batch, images in session.describe(units):
            rankings = (
                session.rank(batch.channels, images, chain, k).head.hits(k)
                if batch.channels
                else iter(())
            )
            advance(len(batch.rows))
            for row in batch.rows.select(["id", "reason"]).to_pylist():
                answers.append(
                    Answer(row["id"], [] if row["reason"] else next(rankings), row["reason"])
                )
    if answers and all(answer.error for answer in answers):
        others = " None of the other queries can either." if len(answers) > 1 else ""
        raise DistindexError(
            f"{answers[0].query} cannot be searched for: {answers[0].error}.{others}"
        )
    return answers
