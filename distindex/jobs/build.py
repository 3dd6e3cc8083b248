"""Builds an index, or continues the build that was interrupted."""

import logging
import math
from collections.abc import Sequence
from datetime import UTC, datetime
from functools import partial

from ..cluster.crew import Crew
from ..config_files import Overrides
from ..errors import DistindexError, require_positive
from ..images.sources import Sources, listed
from ..progress import timed
from ..storage.blobs import all_present
from ..storage.commits import claim, clear_up, commit, latest_manifest
from ..storage.files import Location
from ..storage.layout import IMAGES_PER_SHARD
from ..storage.manifest import Manifest, whole_slices
from ..storage.store import Store, open_store
from .describe import describe_sources
from .indexing import sharded_and_indexed
from .info import IndexInfo, summarise
from .plan import Plan, make_plan
from .preflight import check_inputs
from .request import Request
from .train import train_model
from .workspace import Workspace

MOST_SHARDS = 4096
log = logging.getLogger(__name__)


def build(
    sources: Sources,
    index: Location,
    *,
    config: Location | None = None,
    set: Overrides | None = None,
    distractors: Sources = (),
    train: Sources = (),
    model: Location | None = None,
    exclude: Location | None = None,
    shards: int | None = None,
    id_column: str | None = None,
    keep_columns: str | Sequence[str] = (),
    overwrite: bool = False,
    trust_code: bool = False,
    workers: int | None = None,
    address: str | None = None,
) -> IndexInfo:
    """Index `sources` and `distractors` in the folder `index`.

    `config` is a preset or a YAML file, and `set` changes it, as in `{"fisher.upright": True}`.
    The model is fitted on `train`, else on the distractors, else on the sources. The index
    `model`, or an index among the sources, lends its model instead, and by default its config.
    """
    require_positive(shards=shards)
    if shards and shards > MOST_SHARDS:
        raise DistindexError(
            f"shards must be at most {MOST_SHARDS:,}, not {shards:,}: each is a process."
        )
    store = open_store(index)
    previous = latest_manifest(store)
    inputs = listed(sources), listed(distractors), listed(train), model, exclude
    request = Request(*inputs, config, set or {}, id_column, listed(keep_columns), trust_code)
    with Crew(request.reading.resources, workers, address) as crew, timed() as timings:
        plan = make_plan(request, previous, crew.spread)
        key = plan.key(shards or math.ceil(plan.images / IMAGES_PER_SHARD))
        claim(store)
        if previous and _stays(store, previous, key, overwrite):
            clear_up(store)
            return summarise(previous)
        work = Workspace(
            store, plan.config, previous, crew, partial(check_inputs, plan, store, crew)
        )
        manifest = _described(plan, work, key, previous)
        kept = [
            *request.keep_columns,
            *(name for one in plan.indexes for name in one.manifest.kept_columns),
        ]
        manifest = sharded_and_indexed(work, manifest, shards, previous)
        manifest = manifest.model_copy(
            update={"timings": timings, "kept_columns": list(dict.fromkeys(kept))}
        )
        commit(store, manifest)
    clear_up(store)
    return summarise(manifest)


def _stays(store: Store, previous: Manifest, key: str, overwrite: bool) -> bool:
    """Only `overwrite` undoes what was added and removed since the same build."""
    same = previous.request == key
    if same and previous.updated and not overwrite:
        log.info("%s was built like this, and keeps what was added and removed since.", store.uri)
        return True
    if same and not previous.updated and all_present(store, previous.blobs()):
        log.info("%s is up to date.", store.uri)
        return True
    if not (same or overwrite):
        raise DistindexError(
            f"{store.uri} holds an index of other images or settings. Pass --overwrite to replace "
            "it, which reuses what has not changed; use 'distindex add'; or give another folder."
        )
    if previous.updated:
        log.warning("The new index holds just the sources given, whatever was added or removed.")
    return False


def _described(plan: Plan, work: Workspace, key: str, previous: Manifest | None) -> Manifest:
    """With all its rows, in one shard."""
    model, sampled = (
        (plan.donor.copy_model(work.store), {}) if plan.donor else train_model(plan, work)
    )
    segments = describe_sources(plan, work, model, sampled)
    segments += [segment for source in plan.indexes for segment in source.copy_segments(work.store)]
    if not any(segment.images for segment in segments):
        raise DistindexError("No image is left to index: all are unreadable or excluded.")
    return Manifest(
        number=previous.number + 1 if previous else 1,
        committed=datetime.now(UTC),
        request=key,
        scale_key=plan.scale_key,
        config=plan.config,
        model=model,
        training=plan.training,
        removals=[file for source in plan.indexes for file in source.copy_removals(work.store)],
        borrowed_model=bool(plan.donor),
        sources=plan.entries,
        segments=segments,
        shards=[whole_slices(segments)],
    )
