"""Takes images out of an index."""

import re
from collections.abc import Iterable, Sequence

import pyarrow as pa

from ..cluster.crew import Crew
from ..config_files import Overrides, for_queries
from ..errors import DistindexError
from ..evaluation.truth.names import candidates
from ..images.listing import PARQUET_SUFFIXES
from ..images.tables import read_columns, read_text
from ..storage.commits import open_manifest
from ..storage.files import Location, absolute
from ..storage.layout import Layout
from ..storage.lookup import REMOVAL_COLUMNS, Lookup, with_removals
from ..storage.manifest import Manifest
from ..storage.segments import live_records
from ..storage.store import Store, open_store
from ..storage.vectors import as_rows
from .update import Update, commit_update
from .workspace import Workspace

MOST_IMAGES_FOR_HINT = 200_000


def remove(
    uri: Location,
    ids: str | Iterable[str] = (),
    *,
    from_file: Location | None = None,
    set: Overrides | None = None,
    workers: int | None = None,
    address: str | None = None,
) -> Update:
    """Remove the images of these exact ids. If one was never in the index, nothing changes.

    `from_file` has an id on each line, or is a CSV or Parquet table with a column `id`.
    """
    store = open_store(uri)
    manifest = open_manifest(store)
    config = for_queries(manifest.config, set or {})
    wanted = [
        *([ids] if isinstance(ids, str) else ids),
        *(_read_ids(absolute(from_file)) if from_file else ()),
    ]
    if not (wanted or from_file):
        raise DistindexError("Give the ids to remove, or a file of them with --from.")
    padded = Lookup(store, manifest, (name for name in wanted if name != name.strip()))
    exact = {*padded.live(["id"])["id"].to_pylist(), *padded.removed()["id"].to_pylist()}
    wanted = [name if name in exact else name.strip() for name in wanted]
    known = Lookup(store, manifest, wanted)
    live, skipped = known.live(REMOVAL_COLUMNS), known.skipped()
    found = {name for rows in (live, skipped, known.removed()) for name in rows["id"].to_pylist()}
    if unknown := [name for name in wanted if name not in found]:
        raise DistindexError(
            f"Ids that are not in the index: {len(unknown):,}, such as {unknown[0]}. Nothing was "
            f"removed. {_hint(store, manifest, unknown[0])}"
        )
    if not (len(live) or len(skipped)):
        return Update.of(manifest)
    layout = Layout(store, manifest)
    layout.remove(live["address"].to_numpy())
    layout.segments = list(known.no_longer_skipped(layout.segments))
    rows = pa.concat_tables(as_rows(one, REMOVAL_COLUMNS) for one in (live, skipped))
    with Crew(config.resources, workers, address) as crew:
        work = Workspace(store, config, None, crew)
        updated = commit_update(
            work, layout, removals=with_removals(store, manifest.removals, rows)
        )
    return Update.of(updated, removed=len(live))


def _read_ids(location: str) -> Sequence[str]:
    if location.lower().endswith((".csv", ".tsv", *PARQUET_SUFFIXES)):
        return [name for _, [name] in read_columns(location, (("id",),))[1]]
    return [line for line in re.split(r"\r\n?|\n", read_text(location)) if line.strip()]


def _hint(store: Store, manifest: Manifest, name: str) -> str:
    numbers = range(len(manifest.segments) if manifest.images < MOST_IMAGES_FOR_HINT else 1)
    rows = live_records(store, manifest, numbers, ["id", "location"])
    if alike := candidates([name], rows)[name]:
        return f"Did you mean {rows['id'][alike[0]]}?"
    return "An id starts with its source's name, as in the results of a search."
