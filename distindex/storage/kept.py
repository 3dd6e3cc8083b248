"""Kept columns, which rows hold as JSON, as typed Arrow columns."""

import json
from collections.abc import Iterable, Sequence

import pyarrow as pa

# A kept column of such a name is written with `source_` before it.
OWN_COLUMNS = ("distractor", "id", "image", "location", "query", "rank", "row", "score", "vector")


def output_name(name: str) -> str:
    return f"source_{name}" if name in OWN_COLUMNS else name


def kept_schema(batches: Iterable[pa.ChunkedArray], names: Sequence[str]) -> pa.Schema:
    """The types that fit all the batches. A column of mixed types becomes text."""
    types = dict.fromkeys(names, pa.null())
    for rows in map(_parsed, batches if names else ()):
        for name in names:
            try:
                seen = (
                    pa.schema({name: types[name]}),
                    pa.schema({name: pa.array([row.get(name) for row in rows]).type}),
                )
                types[name] = pa.unify_schemas(seen, promote_options="permissive").types[0]
            except (pa.ArrowException, OverflowError):
                types[name] = pa.string()
    return pa.schema(types)


def kept_columns(kept: pa.ChunkedArray, schema: pa.Schema) -> dict[str, pa.Array]:
    rows, columns = _parsed(kept) if schema else [], {}
    for name, kind in zip(schema.names, schema.types, strict=True):
        values = [row.get(name) for row in rows]
        if kind == pa.string():
            values = [one if isinstance(one, str | None) else json.dumps(one) for one in values]
        columns[output_name(name)] = pa.array(values, kind)
    return columns


def _parsed(kept: pa.ChunkedArray) -> list[dict[str, object]]:
    return [json.loads(text or "{}") for text in kept.to_pylist()]
