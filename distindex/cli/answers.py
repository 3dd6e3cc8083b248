"""Writes a search's answers as text, JSON lines, CSV or Parquet."""

import csv
import io
import json
import sys
from collections.abc import Callable, Iterator, Sequence
from pathlib import PurePosixPath
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa

from ..errors import DistindexError
from ..storage.kept import kept_columns, kept_schema, output_name
from ..storage.outputs import Output, inert
from .tables import shown

if TYPE_CHECKING:
    from ..jobs.search import Answer
    from ..search.ranking import Hit

Answers = Sequence["Answer"]
COLUMNS = "query,rank,id,score"


def choose_writer(as_json: bool, out: str | None) -> Callable[[Answers], None]:
    """Checked before the search, so that a mistake costs no work."""
    if out is None:
        return lambda answers: sys.stdout.writelines((_json_lines if as_json else _text)(answers))
    formats: dict[str, Callable[[Answers], Any]] = {
        ".parquet": _table,
        ".csv": _csv,
        ".jsonl": lambda answers: "".join(_json_lines(answers)),
    }
    if as_json:
        raise DistindexError("Give --json or --out, not both. --out FILE.jsonl writes JSON lines.")
    if (suffix := PurePosixPath(out).suffix.lower()) not in formats:
        raise DistindexError(f"--out must be a file that ends in {', '.join(formats)}, not {out}.")
    output = Output(out, f"{COLUMNS}\n", f"{COLUMNS},", '{"query": ')
    return lambda answers: output.write(formats[suffix](answers))


def _text(answers: Answers) -> Iterator[str]:
    for answer in answers:
        if not answer.error:
            yield shown(answer.query) + "\n"
        for rank, hit in enumerate(answer.results, 1):
            columns = "".join(
                f"  {name}={value}" for name, value in hit.columns.items() if value is not None
            )
            yield f"{rank:>5}  {hit.score:7.4f}  {shown(hit.id + columns)}\n"


def _json_lines(answers: Answers) -> Iterator[str]:
    for answer in answers:
        line = {"query": answer.query, "results": list(map(_fields, answer.results))}
        yield json.dumps(line | ({"error": answer.error} if answer.error else {})) + "\n"


def _fields(hit: "Hit") -> dict[str, Any]:
    return {
        "id": hit.id,
        "score": hit.score,
        **{output_name(name): value for name, value in hit.columns.items()},
    }


def _table(answers: Answers) -> pa.Table:
    hits, counts = (
        [hit for one in answers for hit in one.results],
        [len(one.results) for one in answers],
    )
    columns = [
        pa.array([one.query for one in answers], pa.string()).take(
            np.repeat(np.arange(len(counts)), counts)
        ),
        np.concatenate([np.arange(count) + 1 for count in [0, *counts]]),
        pa.array([hit.id for hit in hits], pa.string()),
        pa.array([hit.score for hit in hits], pa.float64()),
    ]
    names = list(hits[0].columns) if hits else []
    kept = pa.array([json.dumps(hit.columns) for hit in hits if names], pa.string())
    return pa.table(
        dict(zip(COLUMNS.split(","), columns, strict=True))
        | kept_columns(kept, kept_schema([kept], names))
    )


def _csv(answers: Answers) -> str:
    table, writer = _table(answers), csv.writer(text := io.StringIO())
    writer.writerow(map(inert, table.column_names))
    writer.writerows(map(inert, row) for row in zip(*table.to_pydict().values(), strict=True))
    return text.getvalue()
