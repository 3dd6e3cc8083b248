"""Adds images to an index, and replaces those whose files have changed."""

from collections.abc import Sequence
from functools import partial

import pyarrow as pa

from ..cluster.crew import Crew
from ..config import Config
from ..config_files import Overrides, for_queries
from ..errors import DistindexError
from ..features.weights import factory_identity, require_trust, require_weights
from ..images.records import Columns
from ..images.sources import Sources, listed, open_sources, require_columns
from ..storage.commits import open_manifest
from ..storage.files import Location
from ..storage.layout import Layout
from ..storage.lookup import Lookup
from ..storage.manifest import Manifest, Segment
from ..storage.segments import live_records, read_records, skipped_rows
from ..storage.store import Store, open_store
from .changes import compare
from .describe import describe_sources
from .naming import Given, merged_entries
from .plan import Plan, entry_of, require_distinct_names, with_width
from .preflight import check_additions
from .refit import refitting_plan
from .reuse import Donor, is_index
from .train import train_model
from .update import Update, commit_update
from .workspace import Workspace


def add(
    uri: Location,
    sources: Sources = (),
    *,
    distractors: Sources = (),
    id_column: str | None = None,
    keep_columns: str | Sequence[str] = (),
    restore: bool = False,
    set: Overrides | None = None,
    trust_code: bool = False,
    workers: int | None = None,
    address: str | None = None,
) -> Update:
    """Index what is new or changed in the sources. `restore` also brings back removed images."""
    store = open_store(uri)
    manifest = open_manifest(store)
    config = for_queries(manifest.config, set or {})
    kept = list(dict.fromkeys([*manifest.kept_columns, *listed(keep_columns)]))
    known_ids = {one.name: one.id_column for one in manifest.sources if one.id_column is not None}
    columns = Columns(config.images.column, id_column, tuple(kept), known_ids)
    with Crew(config.resources, workers, address) as crew:
        given = _open(listed(sources), listed(distractors), columns, manifest, config, crew)
        require_columns([source for source, _ in given], kept, manifest.kept_columns)
        entries = merged_entries(store, manifest, given)
        differences = [
            compare(store, manifest, source, crew.identify, restore) for source, _ in given
        ]
        counts = {
            name: sum(getattr(one, name) for one in differences)
            for name in ("unchanged", "left_out")
        }
        new = [one.new for one in differences if one.new.units]
        if not new:
            return Update.of(manifest, **counts)

        _require_same_network(config, manifest, trust_code)
        distracting = {entry.name for entry in entries if entry.distractor}
        roles = [
            [source for source in new if (source.name in distracting) == role]
            for role in (False, True)
        ]
        plan = Plan(config, manifest.model, roles[0], roles[1], trains_on=None)
        offered = Lookup(
            store,
            manifest,
            (name for source in new for unit in source.units for name in unit.ids()),
        )
        plan = refitting_plan(store, manifest, plan, offered, crew.identify) or plan
        work = Workspace(store, config, None, crew, partial(check_additions, plan, store))
        model, sampled = train_model(plan, work) if plan.trains_on else (manifest.model, {})
        segments = describe_sources(plan, work, model, sampled)

        if _lists_nothing_new(store, offered, segments):
            return Update.of(manifest, **counts, unreadable=plan.images)

        layout = Layout(store, manifest)
        layout.remove(
            _superseded(store, manifest, segments, everything=bool(plan.trains_on))[
                "address"
            ].to_numpy()
        )
        layout.segments = list(offered.no_longer_skipped(layout.segments))
        layout.add(segments)
        changes: dict[str, object] = {"sources": entries}
        changes["kept_columns"] = list(
            dict.fromkeys([*kept, *(name for source, _ in given for name in source.carried)])
        )
        if plan.trains_on:
            changes |= {"model": model, "training": plan.training, "indexes": []}
        updated = commit_update(work, layout, **changes)
    unreadable, added = (
        sum(one.skipped_count for one in segments),
        max(updated.images - manifest.images, 0),
    )
    replaced_count = sum(source.images for source in new) - unreadable - added
    return Update.of(updated, added=added, replaced=replaced_count, unreadable=unreadable, **counts)


def _open(
    sources: Sequence[Location],
    distractors: Sequence[Location],
    columns: Columns,
    manifest: Manifest,
    config: Config,
    crew: Crew,
) -> Given:
    if not (sources or distractors):
        raise DistindexError("Give at least one source of images.")
    given = []
    for specs, distractor in ((sources, False), (distractors, True)):
        opened = open_sources([spec for spec in specs if not is_index(spec)], columns, crew.spread)
        with_width(config, opened)
        given += [(source, entry_of(source, distractor)) for source in opened]
        for donor in map(Donor.open, filter(is_index, specs)):
            donor.require_same_vectors(config, manifest.model)
            given += donor.as_sources(distractor)
    require_distinct_names([entry for _, entry in given])
    return given


def _lists_nothing_new(store: Store, offered: Lookup, segments: Sequence[Segment]) -> bool:
    """Whether all that was tried again has failed as it did before."""
    if any(segment.length for segment in segments):
        return False
    return offered.skipped().sort_by("id").equals(skipped_rows(store, segments).sort_by("id"))


def _superseded(
    store: Store, manifest: Manifest, segments: Sequence[Segment], everything: bool
) -> pa.Table:
    """An image whose new file cannot be read keeps its row, unless the model has changed."""
    if everything:
        return live_records(store, manifest, range(len(manifest.segments)), ["id"])
    described = (
        name for one in segments for name in read_records(store, one, ["id"])["id"].to_pylist()
    )
    return Lookup(store, manifest, described).live(["id"])


def _require_same_network(config: Config, manifest: Manifest, trust_code: bool) -> None:
    require_trust(config, trust_code)
    require_weights(config, manifest.model.weights)
    if factory_identity(config) != manifest.model.code:
        raise DistindexError(
            f"The code of {config.cnn.model} has changed since the index was built, so its vectors "
            "may not compare. Put it back, or build again."
        )
