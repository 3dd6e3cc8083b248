"""A model that a small index fitted on its own few images is provisional, and `add` refits it."""

import logging
from dataclasses import replace

import pyarrow as pa
import pyarrow.compute as pc

from ..config import Config
from ..images.precomputed import Precomputed
from ..images.records import Source, in_units
from ..images.sources import units_of
from ..images.stored import StoredUnit
from ..storage.lookup import Lookup
from ..storage.manifest import Manifest, Model
from ..storage.segments import RECORD_COLUMNS, live_records
from ..storage.store import Store
from ..training.enough import enough_images, is_provisional
from .changes import Identify
from .plan import Plan

log = logging.getLogger(__name__)


def refitting_plan(
    store: Store, manifest: Manifest, plan: Plan, offered: Lookup, identify: Identify
) -> Plan | None:
    """The plan that describes old and new images alike, once they are enough or twice as many."""
    if not (manifest.training and is_provisional(manifest)):
        return None
    rows = live_records(store, manifest, range(len(manifest.segments)), RECORD_COLUMNS)
    rows = rows.filter(pc.invert(pc.is_in(rows["id"], offered.live(["id"])["id"])))
    enough, total = enough_images(plan.config), len(rows) + plan.images
    reused = any(
        isinstance(unit, Precomputed) and unit.is_reduced for unit in units_of(plan.described)
    )
    if reused or total < min(enough, 2 * manifest.training.images):
        return None
    sources = {source.name: source for source in plan.described}
    old = [
        source
        for entry in manifest.sources
        if (source := _stored(entry.name, rows, plan.config)).units
    ]
    if gone := old and identify(units_of(old))["reason"].drop_null().to_pylist():
        log.warning(
            "The model, fitted on only %d images, is kept: refitting needs those that are "
            "indexed, and %d cannot be read (%s). Build again for better results.",
            manifest.training.images, len(gone), gone[0],
        )  # fmt: skip
        return None
    for source in old:
        sources[source.name] = replace(
            source,
            units=source.units + (sources[source.name].units if source.name in sources else []),
        )
    distracting = manifest.distractors | {source.name for source in plan.distractors}
    collection, distractors = (
        [one for one in sources.values() if (one.name in distracting) == role]
        for role in (False, True)
    )
    on_distractors = sum(source.images for source in distractors) >= min(enough, total / 2)
    log.info(
        "The model was fitted on only %d images, so it is fitted again.", manifest.training.images
    )
    untrained = Model(weights=manifest.model.weights, code=manifest.model.code)
    return Plan(
        plan.config,
        untrained,
        collection,
        distractors,
        "distractors" if on_distractors else "collection",
    )


def _stored(name: str, rows: pa.Table, config: Config) -> Source:
    own = rows.filter(pc.starts_with(rows["id"], f"{name}/")).to_pylist()
    return Source(name, "", [StoredUnit(run, config.images) for run in in_units(own)])
