"""The Python API for an index that is built."""

import os
from collections.abc import Iterable, Sequence
from typing import Any, Self

from ..config_files import Overrides
from ..evaluation.report import Report
from ..images.queries import Query
from ..images.records import Box
from .evaluate import evaluate_index
from .info import IndexInfo, summarise
from .search import Answer, search_index
from .session import Session

Location = str | os.PathLike[str]
Rerank = str | Sequence[str]  # qe, graph or geometric, in the order to apply them


class Index:
    """The index as it was when opened. Its actors start on first use and stay until `close`."""

    def __init__(
        self,
        uri: Location,
        *,
        set: Overrides | None = None,
        trust_code: bool = False,
        workers: int | None = None,
        address: str | None = None,
    ) -> None:
        self._session = Session(uri, set or {}, trust_code, workers, address)

    def search(
        self,
        queries: Query | Iterable[Query],
        k: int = 10,
        *,
        rerank: Rerank = (),
        box: Box | None = None,
    ) -> list[Answer]:
        """An answer for each query image, in order.

        A query is a source, encoded bytes, a PIL image or an RGB or grey array. `box` is
        (x1, y1, x2, y2) in pixels of the upright image. An unreadable query's answer has an
        `error`; if no query is readable, that is raised.
        """
        return search_index(self._session, queries, k, rerank, box)

    def evaluate(
        self, truth: Location, out: Location | None = None, *, rerank: Rerank = ()
    ) -> Report:
        """Score against `holidays`, `ukbench`, `copies` or an Oxford folder; report to `out`."""
        return evaluate_index(self._session, truth, out, rerank)

    def info(self) -> IndexInfo:
        return summarise(self._session.manifest)

    def close(self) -> None:
        self._session.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()


open = Index


def evaluate(
    uri: Location,
    truth: Location,
    out: Location | None = None,
    *,
    rerank: Rerank = (),
    **options: Any,
) -> Report:
    """Open an index with `options`, call `Index.evaluate` once and close it."""
    with Index(uri, **options) as index:
        return index.evaluate(truth, out, rerank=rerank)
