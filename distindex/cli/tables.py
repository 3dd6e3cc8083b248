"""Text for the terminal."""

import json
import re
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

from rich.filesize import decimal

if TYPE_CHECKING:
    from ..jobs.info import IndexInfo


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
    if info.kept_columns:
        lines.append(("Columns", ", ".join(info.kept_columns)))
    training = info.training.description if info.training else "none"
    lines.append(("Training", training + "; provisional, until more are added" * info.provisional))
    lines.append(
        ("Index", f"{info.index_type}, recall {info.index_recall:.4g}, {decimal(info.size_bytes)}")
    )
    print_lines(lines)


def print_counts(result: object, *names: str) -> None:
    print_lines((name.capitalize(), f"{getattr(result, name):,}") for name in names)


def print_skipped(rows: Iterable[dict[str, Any]], as_json: bool) -> None:
    for row in rows:
        print(json.dumps(row) if as_json else f"{shown(row['id'])}\t{shown(row['reason'])}")


def print_lines(lines: Iterable[tuple[str, str]]) -> None:
    for label, text in lines:
        print(f"{label:<12} {shown(text)}")
