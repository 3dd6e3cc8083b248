"""Builds an index, or continues the build that was interrupted."""

import logging
import math
import os
from collections.abc import Sequence
from datetime import UTC, datetime
from functools import partial

from ..config_files import Overrides
from ..errors import DistindexError, require_positive
from ..images.listing import SourceSpec
from ..storage.blobs import all_present
from ..storage.commits import claim, clear_up, commit, latest_manifest
from ..storage.manifest import Manifest, split_into_shards
from ..storage.store import open_store
from .describe import describe_sources
from .info import IndexInfo, summarise
from .plan import Request, make_plan
from .preflight import check_inputs
from .train import train_model
from .workspace import Workspace

IMAGES_PER_SHARD = 1_000_000
MOST_SHARDS = 4096
log = logging.getLogger(__name__)

Sources = SourceSpec | Sequence[SourceSpec]


def build(
    sources: Sources,
    index: str | os.PathLike[str],
    *,
    config: str | os.PathLike[str] | None = None,
    set: Overrides | None = None,
    distractors: Sources = (),
    train: Sources = (),
    model: str | os.PathLike[str] | None = None,
    exclude: str | os.PathLike[str] | None = None,
    shards: int | None = None,
    id_column: str | None = None,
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
    require_positive(shards=shards, workers=workers)
    if shards and shards > MOST_SHARDS:
        raise DistindexError(
            f"shards must be at most {MOST_SHARDS:,}, not {shards:,}: each is a process."
        )
    store = open_store(index)
    previous = latest_manifest(store)
    inputs = _listed(sources), _listed(distractors), _listed(train), model, exclude
    plan = make_plan(Request(*inputs, config, set or {}, id_column, trust_code), previous)
    shards = shards or math.ceil(plan.images / IMAGES_PER_SHARD)
    request = plan.key(shards)

    claim(store)
    if previous and previous.request == request and all_present(store, previous.blobs()):
        log.info("%s is up to date.", store.uri)
        clear_up(store)
        return summarise(previous)
    if previous and previous.request != request and not overwrite:
        raise DistindexError(
            f"{store.uri} holds an index of other images or settings. Pass --overwrite to replace "
            "it, which reuses what has not changed, or give another folder."
        )

    preflight = partial(check_inputs, plan, store)
    with Workspace(store, plan.config, previous, workers, address, preflight) as work:
        fitted, sampled = (
            train_model(plan, work) if not plan.donor else (plan.donor.copy_model(store), {})
        )
        work.dismiss_trainer()
        segments = describe_sources(plan, work, fitted, sampled)
    segments += [segment for source in plan.indexes for segment in source.copy_segments(store)]
    if not any(segment.images for segment in segments):
        raise DistindexError("No image is left to index: all are unreadable or excluded.")
    manifest = Manifest(
        number=previous.number + 1 if previous else 1,
        committed=datetime.now(UTC),
        request=request,
        scale_key=plan.scale_key,
        config=plan.config,
        model=fitted,
        training=plan.training,
        sources=plan.entries,
        segments=segments,
        shards=split_into_shards(segments, shards),
    )
    commit(store, manifest)
    clear_up(store)
    return summarise(manifest)


def _listed(sources: Sources) -> Sequence[SourceSpec]:
    return [sources] if isinstance(sources, str | os.PathLike) else list(sources)
