"""The outcome of an evaluation, and its files."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Literal

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from ..config import Config, Frozen
from ..errors import DistindexError
from ..outputs import require_replaceable
from ..storage.manifest import Training
from .metrics import CUTOFFS, average_precision, hit_at, recall_at
from .truth import UKBENCH_GROUP


class Report(Frozen):
    """Metrics are means over the queries, as fractions of 1; `ns_score` is out of 4."""

    truth: str
    images: int
    queries: int
    map: float
    recall: dict[int, float]
    hit: dict[int, float]
    ns_score: float | None = None
    rerank: list[str]
    scoring: Literal["exhaustive"] = "exhaustive"
    queries_without_positives: int  # left out of the means
    queries_not_indexed: int  # counted as finding nothing
    positives_not_indexed: int  # counted as not found
    training: Training | None
    config: Config


def summarise(ranks: Sequence[np.ndarray], with_ns_score: bool) -> dict[str, Any]:
    def mean(metric: Any, *args: int) -> float:
        return float(np.mean([metric(query_ranks, *args) for query_ranks in ranks]))

    return {
        "queries": len(ranks),
        "map": mean(average_precision),
        "recall": {k: mean(recall_at, k) for k in CUTOFFS},
        "hit": {k: mean(hit_at, k) for k in CUTOFFS},
        "ns_score": UKBENCH_GROUP * mean(recall_at, UKBENCH_GROUP) if with_ns_score else None,
    }


def report_folder(out: str | os.PathLike[str], *first_keys: str) -> Path:
    """Make the folder. A report.json in it must be an earlier one, which starts with such a key."""
    if "://" in os.fspath(out):
        raise DistindexError(f"{out} is a URL. Reports go to a local folder.")
    folder = Path(out).expanduser()
    require_replaceable(folder / "report.json", *(f'{{\n  "{key}": ' for key in first_keys))
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise DistindexError(f"Cannot make the report folder {out}: {error.strerror}.") from error
    return folder


def evaluation_folder(out: str | os.PathLike[str]) -> Path:
    folder = report_folder(out, "truth")
    require_replaceable(folder / "queries.parquet", "query,ap,positives,ranks")
    return folder


def write_report(
    folder: Path, report: Report, queries: Sequence[str], ranks: Sequence[np.ndarray]
) -> None:
    table = pa.table(
        {
            "query": queries,
            "ap": [average_precision(one) for one in ranks],
            "positives": [len(one) for one in ranks],
            "ranks": pa.array(
                [one[np.isfinite(one)].astype(np.int64) + 1 for one in ranks], pa.list_(pa.int64())
            ),
        }
    )
    pq.write_table(table, folder / "queries.parquet")
    absent = {"ns_score"} if report.ns_score is None else set()
    (folder / "report.json").write_text(
        report.model_dump_json(indent=2, exclude=absent) + "\n", "utf-8"
    )
