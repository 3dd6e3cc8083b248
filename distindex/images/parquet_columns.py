"""Finds what a Parquet file holds: image bytes, paths of images, or vectors; and their ids."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from enum import IntEnum
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from ..errors import DistindexError
from ..storage.files import Stamp, is_remote
from .files import is_image
from .parquet_rows import group_starts, naming_damage, open_parquet, read_rows
from .repeats import repeated

IMAGE_COLUMNS = ("image", "img", "jpg", "jpeg", "png", "webp", "bytes", "content")
PATH_COLUMNS = ("image", "image_path", "path", "file_path", "filepath", "uri", "s3_uri")
VECTOR_COLUMNS = ("vector", "embedding", "embeddings", "emb", "features")
ID_COLUMNS = ("id", "image_id", "key", "file_name", "filename", "name", "path")
PEEKED_ROWS = 32
LONGEST_DIGEST = 64
log = logging.getLogger(__name__)


class Content(IntEnum):
    """Where a source has several, the lowest counts: the others describe those same images."""

    BYTES = 1
    PATHS = 2
    VECTORS = 3


@dataclass(frozen=True)
class TableFile:
    name: str  # below the source's root
    path: str
    stamp: Stamp
    leaves: dict[str, pa.DataType]  # columns by their dotted paths
    starts: list[int]  # as `group_starts`
    content: Content | None
    column: str
    rivals: list[str]  # columns that are as likely as `column`
    is_chosen: bool  # by the user


def inspect(name: str, path: str, stamp: Stamp, chosen: str | None) -> TableFile:
    """`chosen` counts if the file has it."""
    with naming_damage(path), open_parquet(path) as file:
        schema, metadata = file.schema_arrow, file.metadata
    leaves = {leaf.name: leaf.type for field in schema for leaf in field.flatten()}
    starts = group_starts(metadata)
    candidates = {name: kind for name, one in leaves.items() if (kind := _content_of(one))}

    def peek(name: str) -> list[Any]:
        parts = read_rows(path, stamp, name, range(min(PEEKED_ROWS, starts[-1])), PEEKED_ROWS)
        return [one for part in parts for one in part.to_pylist() if one]

    def holds_paths(name: str) -> bool:
        return any(is_image(one) and ("://" not in one or is_remote(one)) for one in peek(name))

    def holds_digests(name: str) -> bool:
        return 0 < max(map(len, peek(name)), default=0) <= LONGEST_DIGEST

    def is_usual(name: str) -> bool:
        usual = IMAGE_COLUMNS + VECTOR_COLUMNS + PATH_COLUMNS
        return name.lower().removesuffix(".bytes").removesuffix(".path") in usual

    names = [name for name in candidates if not _is_unused_bytes(metadata, name)]
    picked = [name for name in names if chosen in (name, name.removesuffix(".bytes"))]
    picked = picked or [name for name in names if f"{chosen}.path" == name]
    binary = [name for name in names if candidates[name] == Content.BYTES]
    best = picked or list(filter(is_usual, binary))
    if not best:
        others = [
            name
            for name in names
            if candidates[name] == Content.VECTORS
            or (candidates[name] == Content.PATHS and holds_paths(name))
        ]
        best = (
            [name for name in binary if not (others and holds_digests(name))]
            or list(filter(is_usual, others))
            or others
        )
    content, column = (candidates[best[0]], best[0]) if best else (None, "")
    return TableFile(name, path, stamp, leaves, starts, content, column, best[1:], bool(picked))


def _content_of(kind: pa.DataType) -> Content | None:
    kind = kind.value_type if pa.types.is_dictionary(kind) else kind
    if kind in (pa.binary(), pa.large_binary(), pa.binary_view()):
        return Content.BYTES
    if kind in (pa.string(), pa.large_string(), pa.string_view()):
        return Content.PATHS
    is_list = isinstance(kind, pa.ListType | pa.LargeListType | pa.FixedSizeListType)
    return Content.VECTORS if is_list and pa.types.is_floating(kind.value_type) else None


def _is_unused_bytes(metadata: pq.FileMetaData, column: str) -> bool:
    """Hugging Face leaves `image.bytes` null where `image.path` names a file."""
    paths = [metadata.schema.column(number).path for number in range(metadata.num_columns)]
    if not (column.endswith(".bytes") and column.removesuffix("bytes") + "path" in paths):
        return False
    chunks = (
        metadata.row_group(group).column(paths.index(column))
        for group in range(metadata.num_row_groups)
    )
    return metadata.num_rows > 0 and all(
        chunk.is_stats_set and chunk.statistics.null_count == chunk.num_values for chunk in chunks
    )


def choose_id_column(source: str, files: Sequence[TableFile], chosen: str | None) -> str | None:
    first = files[0]
    if chosen:
        if chosen not in first.leaves:
            raise DistindexError(
                f"{first.path} has no column {chosen}. It has: {', '.join(first.leaves)}."
            )
        if problem := _id_problem(files, chosen):
            raise DistindexError(
                f"The column {chosen} cannot name the images of {source}: {problem}. "
                "Put that right, or build with another --id-column or with none."
            )
        return chosen
    leaves = {name.lower(): name for name in first.leaves}
    own = first.column.lower()
    own_path = own if first.content == Content.PATHS else own.removesuffix(".bytes") + ".path"
    for candidate in (
        leaves[name] for name in dict.fromkeys((*ID_COLUMNS, own_path)) if name in leaves
    ):
        if not (problem := _id_problem(files, candidate)):
            return candidate
        log.warning("The ids of %s do not come from its column %s: %s.", source, candidate, problem)
    return None


class _UnfitError(Exception):
    pass


def _id_problem(files: Sequence[TableFile], column: str) -> str | None:
    """Why a column cannot name the rows of these files, if it cannot."""

    def batches() -> Iterator[list[str]]:
        for file in files:
            if column not in file.leaves:
                raise _UnfitError(f"{file.path} lacks it")
            for values in read_rows(file.path, file.stamp, column, range(file.starts[-1])):
                if values.null_count:
                    raise _UnfitError(f"some of its cells in {file.path} are empty")
                try:
                    yield values.cast(pa.string()).to_pylist()
                except pa.ArrowException:
                    raise _UnfitError(f"its type, {values.type}, is not text or numbers") from None

    try:
        repeats = repeated(batches)
    except _UnfitError as error:
        return str(error)
    return f"{len(repeats):,} of its values repeat, such as {repeats[0]!r}" if repeats else None
