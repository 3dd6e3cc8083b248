"""Text for the terminal."""

import json
import re
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

from rich.console import Console
from rich.filesize import decimal
from rich.table import Table

if TYPE_CHECKING:
    from ..evaluation.report import Report
    from ..jobs.classify import Classification
    from ..jobs.info import IndexInfo
    from ..storage.manifest import Training


def shown(text: str) -> str:
    """Ids come from users' files, and a terminal would obey the control characters in them."""
    return re.sub(r"[\x00-\x1f\x7f-\x9f]", lambda match: repr(match[0])[1:-1], text)


def print_info(info: "IndexInfo") -> None:
    lines = [
        ("Images", f"{info.images:,}"),
        ("Skipped", f"{info.skipped:,}"),
        ("Shards", f"{info.shards:,}"),
    ]
    for source in info.sources:
        role = "Distractors" if source.distractor else "Source"
        lines.append((role, f"{source.name}: {source.images:,} from {source.location}"))
    weights = info.config.weights
    for name, dims in info.dims.items():
        lines.append(("Channel", f"{name}: {dims:,} dimensions, weight {weights.get(name, 0):.2f}"))
    lines.append(("Training", _training(info.training)))
    lines.append(
        ("Index", f"{info.index_type}, recall {info.index_recall:g}, {decimal(info.size_bytes)}")
    )
    _print_lines(lines)


def print_report(report: "Report") -> None:
    lines = [
        (
            "Truth",
            f"{report.truth}: {report.queries:,} queries against {report.images:,} images, "
            f"{report.scoring}",
        ),
        ("Training", _training(report.training)),
        ("Ranking", ", then ".join([report.config.fusion.rule, *report.rerank])),
        ("mAP", f"{report.map:.4f}"),
    ]
    if report.ns_score is not None:
        lines.append(("N-S score", f"{report.ns_score:.3f}"))
    for count, what in (
        (report.queries_without_positives, "Queries left out, for having no relevant image"),
        (report.queries_not_indexed, "Queries not indexed, which score 0"),
        (report.positives_not_indexed, "Relevant images not indexed, which count as missed"),
    ):
        if count:
            lines.append(("Note", f"{what}: {count:,}"))
    _print_lines(lines)
    table = Table("K", "recall@K", "hit@K")
    for k, recall in report.recall.items():
        table.add_row(str(k), f"{recall:.4f}", f"{report.hit[k]:.4f}")
    Console().print(table)


def print_classification(report: "Classification") -> None:
    lines = [
        ("Images", f"{report.images:,} in {report.classes:,} classes"),
        ("Skipped", f"{report.skipped:,}"),
    ]
    if report.accuracy is None:
        lines.append(("mAP", f"{report.map:.4f}"))
    else:
        spread = f"{min(report.splits):.4f} to {max(report.splits):.4f}"
        lines += [
            ("Splits", f"{len(report.splits)}, from {spread}"),
            ("Accuracy", f"{report.accuracy:.4f}"),
        ]
    _print_lines(lines)


def print_skipped(rows: Iterable[dict[str, Any]], as_json: bool) -> None:
    for row in rows:
        print(json.dumps(row) if as_json else f"{shown(row['id'])}\t{shown(row['reason'])}")


def _training(training: "Training | None") -> str:
    if training is None:
        return "none"
    role = {
        "train": "--train",
        "distractors": "the distractors",
        "collection": "the collection itself",
    }
    return f"{training.images:,} images of {role[training.role]} ({', '.join(training.sources)})"


def _print_lines(lines: Iterable[tuple[str, str]]) -> None:
    for label, text in lines:
        print(f"{label:<12} {shown(text)}")
