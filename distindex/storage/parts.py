"""A folder of Parquet parts that `ingest` or `export` writes, and resumes writing."""

import io
import json
import re
from collections.abc import Iterable, Iterator
from itertools import chain
from tempfile import TemporaryFile
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from ..errors import DistindexError
from .files import files_at
from .store import OUTPUT_MARKER, Store

_PART = re.compile(r"part-\d{5,}\.parquet(\.[0-9a-f]{16}\.partial)?")


class Parts:
    def __init__(self, store: Store, command: str, key: str, count: int, replace: bool) -> None:
        """With `replace`, the output of the same command for other inputs gives way."""
        self._store, self._marker = store, {"command": command, "key": key}
        self._names = [f"part-{number:05d}.parquet" for number in range(count)]
        present = {entry.name for entry in store.list("") if not entry.name.startswith(".")}
        earlier = _marker_of(store)
        if present and earlier.get("command") != command:
            raise DistindexError(
                f"{store.uri} holds other files, such as {min(present)}. Give a new or empty "
                "folder."
            )
        if earlier and earlier["key"] != key:
            if not replace:
                raise DistindexError(
                    f"{store.uri} holds other images. Give another folder, or pass --overwrite to "
                    "delete them."
                )
            self._mark(earlier | {"whole": False})
            for name in filter(_PART.fullmatch, present):
                store.delete(name)
            present = set()
        self._missing = [number for number, name in enumerate(self._names) if name not in present]
        self._mark(self._marker | {"whole": not self._missing})

    def missing(self) -> Iterator[tuple[int, str]]:
        """The number and the location of each part that is still to be written."""
        return ((number, self._store.location(self._names[number])) for number in self._missing)

    def finish(self) -> None:
        self._mark(self._marker | {"whole": True})

    def _mark(self, content: dict[str, object]) -> None:
        self._store.files.write(
            self._store.location(OUTPUT_MARKER), io.BytesIO(json.dumps(content).encode())
        )


def writer_of(store: Store) -> str | None:
    return _marker_of(store).get("command")


def require_whole(store: Store) -> None:
    if not (marker := _marker_of(store)).get("whole", True):
        raise DistindexError(
            f"The {marker['command']} into {store.uri} has not finished. Run it again."
        )


def _marker_of(store: Store) -> dict[str, Any]:
    return json.loads(store.read(OUTPUT_MARKER)) if store.exists(OUTPUT_MARKER) else {}


def write_part(location: str, groups: Iterable[pa.Table]) -> None:
    """A row group for each table, of which there is at least one."""
    first = next(tables := iter(groups))
    with TemporaryFile() as file:
        compression = {name: "none" if name == "image" else "zstd" for name in first.column_names}
        statistics = [name for name in first.column_names if name != "image"]
        with pq.ParquetWriter(
            file,
            first.schema,
            compression=compression,
            use_dictionary=False,
            write_statistics=statistics,
            write_page_checksum=True,
        ) as writer:
            for table in chain([first], tables):
                writer.write_table(table)
        file.seek(0)
        files_at(location).write(location, file)
