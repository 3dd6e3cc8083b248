"""The outcomes of `evaluate` and `classify`, for the terminal."""

from typing import TYPE_CHECKING

from rich.console import Console
from rich.table import Table

from .tables import print_lines

if TYPE_CHECKING:
    from ..evaluation.report import Report, Score
    from ..jobs.classify import Classification


def print_report(report: "Report", with_grid: bool) -> None:
    def with_interval(name: str, value: float) -> str:
        return "{:.4f}  (95%: {:.4f} to {:.4f})".format(value, *report.intervals[name])

    lines = [
        ("Truth", f"{report.truth}: {report.scope}, {report.scoring}"),
        ("Training", report.training.description if report.training else "none"),
        ("Ranking", ", then ".join([report.config.fusion.rule, *report.rerank])),
        ("Index", f"{report.index_type}, recall {report.index_recall:.4f}"),
        ("mAP", with_interval("map", report.map)),
    ]
    if report.ns_score is not None:
        lines.append(("N-S score", with_interval("ns_score", report.ns_score)))
    lines += [(name.capitalize(), f"{scores.map:.4f}") for name, scores in report.protocols.items()]
    if change := report.reranking:
        lines.append(("Re-ranking", f"{change.gain:+.4f} mAP, p = {change.p_value:.4f}"))
    for problem in report.problems.values():
        lines.append(
            ("Note", f"{problem.meaning}: {problem.count:,} ({', '.join(problem.examples)})")
        )
    print_lines(lines)
    table = Table("K", "recall@K", "hit@K")
    for k, recall in report.recall.items():
        table.add_row(str(k), f"{recall:.4f}", f"{report.hit[k]:.4f}")
    Console().print(table)
    if with_grid:
        table = Table(
            "Channels", "Dimensions", "mAP" if report.ns_score is None else "N-S", "Oracle"
        )
        for cell in report.grid:
            table.add_row(
                " + ".join(cell.channels), f"{cell.dims:,}", _headline(cell), _headline(cell.oracle)
            )
        Console().print(table)


def _headline(score: "Score | None") -> str:
    return f"{score.headline:.4f}" if score else ""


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
    print_lines(lines)
