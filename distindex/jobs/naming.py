"""Keeps `add` from giving an indexed image a second id, or an id to a second image."""

from collections.abc import Sequence

from ..errors import DistindexError
from ..images.listing import is_container
from ..images.records import Source
from ..storage.lookup import Lookup
from ..storage.manifest import Manifest, SourceEntry
from ..storage.segments import read_records
from ..storage.store import Store

CHECKED_UNITS = 4

Given = Sequence[tuple[Source, SourceEntry]]


def merged_entries(store: Store, manifest: Manifest, given: Given) -> list[SourceEntry]:
    entries = {entry.name: entry for entry in manifest.sources}
    for source, entry in given:
        if known := entries.get(entry.name):
            _require_same_source(source, entry, known)
            _require_same_ids(store, manifest, entry, known)
            entry = (
                entry
                if entry.id_column is not None
                else entry.model_copy(update={"id_column": known.id_column})
            )
        elif not source.is_named:
            _require_unknown_files(store, manifest, source)
        entries[entry.name] = entry
    return list(entries.values())


def _require_same_source(source: Source, entry: SourceEntry, known: SourceEntry) -> None:
    if known.location != entry.location and not source.is_named:
        raise DistindexError(
            f"The index's source {entry.name} is in {known.location}, not in {entry.location}. "
            f"Write OTHER=SOURCE to add these under another name, or {entry.name}=SOURCE to let "
            "them replace the images that have the same ids."
        )
    if known.distractor != entry.distractor:
        raise DistindexError(
            f"The index holds {entry.name} in the other role. Give it "
            f"{'with' if known.distractor else 'without'} --distractors, or rename it, as "
            "NAME=SOURCE."
        )


def _require_same_ids(
    store: Store, manifest: Manifest, entry: SourceEntry, known: SourceEntry
) -> None:
    """An index of format 1 does not say what named its rows, but shows whether a column did."""
    if entry.id_column is None or entry.id_column == known.id_column:
        return
    if known.id_column is None:
        segments = [one for one in manifest.segments if one.source == known.name and one.length]
        rows = (
            read_records(store, segments[-1], ["id", "row"]).slice(0, 1).to_pylist()
            if segments
            else []
        )
        by_place = [
            is_container(row["id"].rpartition("/")[0]) for row in rows if row["row"] is not None
        ]
        if by_place in ([], [not entry.id_column]):
            return
    raise DistindexError(
        f"The rows of {entry.name} would now be named by {entry.id_column or 'file and row'}, "
        "unlike those in the index, so each would be added again. Keep the id column and its "
        "values distinct, or build again."
    )


def _require_unknown_files(store: Store, manifest: Manifest, source: Source) -> None:
    """A part of a known source, given by itself, has a name of its own."""
    for known in (
        one for one in manifest.sources if f"{source.root}/".startswith(f"{one.location}/")
    ):
        places = {}
        for unit in source.units[:CHECKED_UNITS]:
            for row in unit.rows().slice(0, 256).to_pylist():
                below = row["location"].removeprefix(f"{known.location}/")
                for key in (below, f"{below}/{row['row']}", row["id"].partition("/")[2]):
                    places[f"{known.name}/{key}"] = row["location"]
        lookup = Lookup(store, manifest, places)
        held = [
            row["id"]
            for row in lookup.live(["id", "location"]).to_pylist()
            if places[row["id"]] == row["location"]
        ]
        if held := held + lookup.removed()["id"].to_pylist():
            raise DistindexError(
                f"{source.name} is part of the source {known.name}, which has {held[0]} already. "
                f"Add {known.location} itself: only what is new in it is described."
            )
