"""Writes a search's answers as text, JSON lines, CSV or Parquet."""

import csv
import json
import sys
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from ..errors import DistindexError
from ..outputs import require_replaceable
from .tables import shown

if TYPE_CHECKING:
    from ..jobs.search import Answer

Answers = Sequence["Answer"]
COLUMNS = {"query": "string", "rank": "int64", "id": "string", "score": "float64"}
FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


def choose_writer(as_json: bool, out: Path | None) -> Callable[[Answers], None]:
    """Checked before the search, so that a mistake costs no work."""
    if out is None:
        return _print_json if as_json else _print_text
    writers = {".parquet": _write_parquet, ".csv": _write_csv, ".jsonl": _write_json}
    if as_json:
        raise DistindexError("Give --json or --out, not both. --out FILE.jsonl writes JSON lines.")
    if out.suffix.lower() not in writers or out.is_dir():
        raise DistindexError(f"--out must be a file that ends in {', '.join(writers)}, not {out}.")
    require_replaceable(out, ",".join(COLUMNS) + "\n", '{"query": ')
    out.parent.mkdir(parents=True, exist_ok=True)
    return partial(writers[out.suffix.lower()], out)


def _print_text(answers: Answers) -> None:
    for answer in answers:
        if not answer.error:
            print(shown(answer.query))
        for rank, hit in enumerate(answer.results, 1):
            print(f"{rank:>5}  {hit.score:7.4f}  {shown(hit.id)}")


def _json_lines(answers: Answers) -> Iterator[str]:
    for answer in answers:
        line = {"query": answer.query, "results": [hit._asdict() for hit in answer.results]}
        yield json.dumps(line | ({"error": answer.error} if answer.error else {})) + "\n"


def _print_json(answers: Answers) -> None:
    sys.stdout.writelines(_json_lines(answers))


def _write_json(path: Path, answers: Answers) -> None:
    with path.open("w", encoding="utf-8") as file:
        file.writelines(_json_lines(answers))


def _rows(answers: Answers) -> Iterator[tuple[str, int, str, float]]:
    for answer in answers:
        yield from ((answer.query, rank, *hit) for rank, hit in enumerate(answer.results, 1))


def _write_csv(path: Path, answers: Answers) -> None:
    def inert(text: str) -> str:
        return (
            f"'{text}" if text.startswith(FORMULA_STARTS) else text
        )  # or a spreadsheet would run it

    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(COLUMNS)
        writer.writerows(
            (inert(query), rank, inert(name), score) for query, rank, name, score in _rows(answers)
        )


def _write_parquet(path: Path, answers: Answers) -> None:
    import pyarrow as pa
    import pyarrow.parquet as pq

    columns = list(zip(*_rows(answers), strict=True)) or [()] * len(COLUMNS)
    pq.write_table(pa.table(columns, schema=pa.schema(COLUMNS)), path)
