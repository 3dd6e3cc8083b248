"""Reads named columns from a table as people save it: Parquet, or text with any usual separator."""

import csv
import io
import math
import re
from collections.abc import Iterator, Sequence
from itertools import islice, product

import pyarrow as pa

from ..errors import DistindexError
from ..storage.files import files_at
from .listing import is_parquet
from .parquet_rows import naming_damage, open_parquet

SEPARATORS = ",;\t|"
IMAGE_TYPES = (pa.binary(), pa.large_binary())
MOST_TITLE_ROWS = 50
MOST_BYTES = 1 << 30

Header = tuple[tuple[str, ...], ...]  # for each column, the names that it may have
Rows = Iterator[tuple[str, list[str]]]  # where a row is, and its cells as text


def read_text(location: str) -> str:
    files = files_at(location)
    if not files.is_file(location):
        raise DistindexError(f"There is no file {location}.")
    if int(files.stamp(location)[0]) > MOST_BYTES:
        raise DistindexError(f"{location} is larger than 1 GiB, the most for a list or a table.")
    try:
        return files.read(location).decode("utf-8-sig")
    except UnicodeError as error:
        raise DistindexError(
            f"{location} is not UTF-8 text. Save it as that: 'CSV UTF-8' in a spreadsheet."
        ) from error


def as_text(value: object) -> str:
    """Tables with gaps hold whole numbers as floats, and the gaps as NaN."""
    if isinstance(value, float):
        return "" if math.isnan(value) else str(int(value) if value.is_integer() else value)
    return "" if value is None else str(value)


def read_columns(location: str, *headers: Header) -> tuple[Header, Rows]:
    """The first of `headers` that the table has, and its rows that are not empty."""
    read = _from_parquet if is_parquet(location) else _from_text
    if found := read(location, headers):
        return found[0], (row for row in found[1] if any(row[1]))
    wanted = " or ".join(",".join(names[0] for names in header) for header in headers)
    raise DistindexError(f"{location} needs a header that names the columns {wanted}.")


def _positions(cells: Sequence[str], header: Header, location: str) -> list[int] | None:
    names = [re.sub(r"[\s-]+", "_", cell.strip().casefold()) for cell in cells]
    found = [[name for name in names if name in choices] for choices in header]
    if not all(found):
        return None
    if rivals := next((same for same in found if len(same) > 1), None):
        raise DistindexError(
            f"{location} has two columns, {rivals[0]} and {rivals[1]}, for one purpose. Rename one."
        )
    return [names.index(name) for [name] in found]


def _from_parquet(location: str, headers: Sequence[Header]) -> tuple[Header, Rows] | None:
    def rows(table: pa.Table) -> Rows:
        for number, (*first, last) in enumerate(zip(*table.to_pydict().values(), strict=True), 1):
            for one in (last or [None]) if isinstance(last, list) else [last]:
                yield f"Row {number}", list(map(as_text, [*first, one]))

    with naming_damage(location), open_parquet(location) as file:
        names = [
            one.name
            for one in file.schema_arrow
            if one.type not in IMAGE_TYPES and not pa.types.is_struct(one.type)
        ]
        for header in headers:
            if positions := _positions(names, header, location):
                chosen = [names[position] for position in positions]
                return header, rows(file.read(chosen).select(chosen))
    return None


def _from_text(location: str, headers: Sequence[Header]) -> tuple[Header, Rows] | None:
    text = read_text(location)
    for header, separator in product(headers, SEPARATORS):
        lines = _lines(text, separator, location)
        for _, cells in islice(lines, MOST_TITLE_ROWS):
            if positions := _positions(cells, header, location):
                return header, _below(cells, positions, lines, separator, location)
    return None


def _lines(text: str, separator: str, location: str) -> Rows:
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=separator, skipinitialspace=True)
    try:
        yield from ((f"Line {reader.line_num}", [cell.strip() for cell in row]) for row in reader)
    except csv.Error as error:
        raise DistindexError(
            f"Line {reader.line_num} of {location} cannot be read: {error}."
        ) from error


def _below(
    header: list[str], positions: Sequence[int], lines: Rows, separator: str, location: str
) -> Rows:
    for place, cells in lines:
        if any(cells[len(header) :]):
            raise DistindexError(
                f"{place} of {location} has more cells than its header. Give each value a row of "
                "its own, and quote names that hold the separator."
            )
        if len(cells) == 1 < len(header) and set(cells[0]) & set(SEPARATORS) - {separator}:
            raise DistindexError(f"{place} of {location} has another separator than its header.")
        chosen = [(cells + [""] * len(header))[position] for position in positions]
        if any("\n" in cell or "\r" in cell for cell in chosen):
            raise DistindexError(
                f"A cell up to {place.lower()} of {location} spans lines. Is a quote left open?"
            )
        if cells != header:  # tables that were joined repeat it
            yield place, chosen
