"""Writes an index's ids and vectors as Parquet."""

from ..cluster.crew import Crew
from ..config_files import Overrides, for_queries
from ..errors import DistindexError
from ..images.listing import is_parquet
from ..keys import key_of
from ..progress import progress
from ..storage.commits import open_manifest
from ..storage.exported import FIRST_COLUMNS, export_segments
from ..storage.files import Location, absolute
from ..storage.kept import kept_schema
from ..storage.outputs import Output
from ..storage.parts import Parts
from ..storage.segments import read_records
from ..storage.store import open_store
from .ingest import Written

SEGMENTS_PER_PART = 8


def export(
    uri: Location,
    out: Location,
    *,
    set: Overrides | None = None,
    workers: int | None = None,
    address: str | None = None,
) -> Written:
    """To one file if `out` ends in .parquet, and else to a folder of them."""
    store = open_store(uri)
    manifest = open_manifest(store)
    config = for_queries(manifest.config, set or {})
    segments = [segment for segment in manifest.segments if segment.images]
    if not segments:
        raise DistindexError(f"{store.uri} holds no images, so there is nothing to export.")
    schema = kept_schema(
        (read_records(store, one, ["kept"])["kept"] for one in segments), manifest.kept_columns
    )
    form = config.weights, manifest.distractors, schema
    if is_parquet(absolute(out)):
        export_segments(Output(out, FIRST_COLUMNS).location, store, segments, *form)
        return Written(images=manifest.images, files=1)

    target = open_store(out)
    runs = [
        segments[start : start + SEGMENTS_PER_PART]
        for start in range(0, len(segments), SEGMENTS_PER_PART)
    ]
    parts = Parts(target, "export", key_of(manifest, config.weights), len(runs), replace=True)
    calls = [(location, store, runs[number], *form) for number, location in parts.missing()]
    with (
        Crew(config.resources, workers, address) as crew,
        progress("Exporting", len(calls), "files") as advance,
    ):
        for _ in crew.spread(export_segments, calls, target):
            advance(1)
    parts.finish()
    return Written(images=manifest.images, files=len(runs))
