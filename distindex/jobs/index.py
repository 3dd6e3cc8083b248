"""The Python API for an index that is built."""

from collections.abc import Iterable, Sequence
from typing import Any, Self

from ..config_files import Overrides
from ..evaluation.report import Report
from ..images.queries import Query
from ..images.records import Box
from ..images.sources import Sources, listed
from ..storage.files import Location
from .evaluate import evaluate_index
from .info import IndexInfo, summarise
from .search import Answer, search_index
from .session import Session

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

        A query is a source, encoded bytes, a PIL image, an RGB or grey array, or a vector. `box` is
        (x1, y1, x2, y2) in pixels of the upright image. An unreadable query's answer has an
        `error`; if no query is readable, that is raised.
        """
        return search_index(self._session, queries, k, rerank, box)

    def evaluate(
        self,
        truth: Location,
        out: Location | None = None,
        *,
        queries: Sources = (),
        rerank: Rerank = (),
        channels: Sequence[str | Sequence[str]] = (),
        dims: int | Sequence[int] = (),
    ) -> Report:
        """Score against ground truth, and write the report to `out`.

        `channels` and `dims` are the rows and the columns of the report's grid. A row is a list of
        channels, or their names with commas.
        """
        rows = [channels] if isinstance(channels, str) else channels
        subsets = [
            [name.strip() for name in row.split(",")] if isinstance(row, str) else row
            for row in rows
        ]
        totals = [dims] if isinstance(dims, int) else dims
        return evaluate_index(self._session, truth, out, listed(queries), rerank, subsets, totals)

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
    queries: Sources = (),
    rerank: Rerank = (),
    channels: Sequence[str | Sequence[str]] = (),
    dims: int | Sequence[int] = (),
    **options: Any,
) -> Report:
    """Open an index with `options`, call `Index.evaluate` once and close it."""
    with Index(uri, **options) as index:
        return index.evaluate(
            truth, out, queries=queries, rerank=rerank, channels=channels, dims=dims
        )
