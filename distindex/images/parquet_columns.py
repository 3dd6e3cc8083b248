"""Finds the image and id columns of a Parquet image set."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from ..errors import DistindexError

IMAGE_COLUMNS = ("image", "img", "jpg", "jpeg", "png", "webp", "bytes", "content")
ID_COLUMNS = ("id", "image_id", "key", "file_name", "filename", "name", "path")


@contextmanager
def naming_damage(path: str) -> Iterator[None]:
    """Arrow reports bad bytes as ArrowInvalid, or as an OSError that has no error number."""
    try:
        yield
    except (pa.ArrowInvalid, OSError) as error:
        if getattr(error, "errno", None):
            raise
        raise DistindexError(
            f"{path} is not a readable Parquet file ({str(error).strip()}). Replace or remove it "
            "and run again."
        ) from error


def leaf_values(table: pa.Table | pa.RecordBatch, column: str) -> pa.Array:
    """A column by its dotted path, such as `image.bytes`. It is null where its parent is."""
    if column in table.column_names:
        return table[column]
    parent, _, child = column.rpartition(".")
    return pc.struct_field(table[parent], child)


def _leaves(schema: pa.Schema) -> dict[str, pa.DataType]:
    return {leaf.name: leaf.type for field in schema for leaf in field.flatten()}


def find_image_column(path: str, schema: pa.Schema, chosen: str | None) -> str | None:
    """`chosen` if the file has it; the files of one command need not all be alike."""
    binary = (pa.binary(), pa.large_binary(), pa.binary_view())
    candidates = [name for name, kind in _leaves(schema).items() if kind in binary]
    usual = [name for name in candidates if name.lower().removesuffix(".bytes") in IMAGE_COLUMNS]
    best = (
        [name for name in candidates if chosen in (name, name.removesuffix(".bytes"))]
        or usual
        or candidates
    )
    if len(best) > 1:
        raise DistindexError(
            f"{path} has several columns that could hold the images: {', '.join(best)}. "
            "Choose one with --set images.column=NAME."
        )
    return best[0] if best else None


def named_column(path: str, schema: pa.Schema, *names: str) -> str:
    """The first of `names` that the file has."""
    leaves = _leaves(schema)
    for name in names:
        if name in leaves:
            return name
    raise DistindexError(f"{path} has no column {names[0]}. It has: {', '.join(leaves)}.")


def id_candidates(schema: pa.Schema, image_column: str) -> list[str]:
    leaves = {name.lower(): name for name in _leaves(schema)}
    beside_image = image_column.lower().removesuffix(".bytes") + ".path"
    return [leaves[name] for name in (*ID_COLUMNS, beside_image) if name in leaves]


def id_problem(paths: Sequence[str], column: str) -> str | None:
    """Why a column cannot name the rows of these files, if it cannot."""
    chunks = []
    for path in paths:
        with naming_damage(path), pq.ParquetFile(path) as file:
            if column not in _leaves(file.schema_arrow):
                return f"{path} lacks it"
            values = leaf_values(file.read([column]), column)
        try:
            chunks += values.cast(pa.large_string()).chunks
        except pa.ArrowException:
            return f"its values, of type {values.type}, are not text or numbers"
    ids = pa.chunked_array(chunks, pa.large_string())
    if ids.null_count:
        return f"{ids.null_count:,} of its cells are empty"
    counts = ids.value_counts()
    repeated = counts.filter(pc.greater(counts.field("counts"), 1)).field("values")
    return (
        f"{len(repeated):,} of its values repeat, such as {repeated[0].as_py()!r}"
        if len(repeated)
        else None
    )
