"""Builds an index, or continues the build that was interrupted."""

import logging
import math
import os
from collections.abc import Sequence
from datetime import UTC, datetime
from functools import partial

from ..cluster.pool import Pool
from ..config_files import DEFAULT_PRESET, Overrides, load_config
from ..errors import DistindexError, require_positive
from ..images.sources import Source, SourceSpec
from ..storage.commits import claim, clear_up, commit, latest_manifest
from ..storage.manifest import Manifest, split_into_shards
from ..storage.store import Store, open_store
from ..training.sampling import sample_units
from .describe import describe_sources
from .estimate import check_room
from .info import IndexInfo, summarise
from .plan import Plan, make_plan, units_of
from .train import train_model
from .workspace import Workspace

IMAGES_PER_SHARD = 1_000_000
MOST_SHARDS = 4096
PROBED_IMAGES = 64
LEAST_READABLE_SHARE = 0.05
log = logging.getLogger(__name__)

Sources = SourceSpec | Sequence[SourceSpec]


def build(
    sources: Sources,
    index: str | os.PathLike[str],
    *,
    config: str | os.PathLike[str] = DEFAULT_PRESET,
    set: Overrides | None = None,
    distractors: Sources = (),
    train: Sources = (),
    shards: int | None = None,
    id_column: str | None = None,
    overwrite: bool = False,
    workers: int | None = None,
    address: str | None = None,
) -> IndexInfo:
    """Index `sources` and `distractors` in the folder `index`.

    `config` is a preset or a YAML file, and `set` changes it, as in `{"fisher.upright": True}`.
    The model is fitted on `train`, else on the distractors, else on the sources.
    """
    require_positive(shards=shards, workers=workers)
    if shards and shards > MOST_SHARDS:
        raise DistindexError(
            f"shards must be at most {MOST_SHARDS:,}, not {shards:,}: each is a process."
        )
    store = open_store(index)
    plan = make_plan(
        load_config(config, set), _listed(sources), _listed(distractors), _listed(train), id_column
    )
    shards = shards or math.ceil(sum(source.images for source in plan.indexed) / IMAGES_PER_SHARD)
    request = plan.key(shards)

    claim(store)
    previous = latest_manifest(store)
    if previous and previous.request == request:
        log.info("%s is up to date.", store.uri)
        clear_up(store)
        return summarise(previous)
    if previous and not overwrite:
        raise DistindexError(
            f"{store.uri} holds an index of other images or settings. Pass --overwrite to replace "
            "it, "
            "which reuses what has not changed, or give another folder."
        )

    with Workspace(
        store, plan.config, previous, workers, address, partial(_check_inputs, plan, store)
    ) as work:
        model, sampled = train_model(plan, work)
        work.dismiss_trainer()
        segments = describe_sources(plan, work, model, sampled)
    if not any(segment.length for segment in segments):
        raise DistindexError("None of the images is readable.")
    manifest = Manifest(
        number=previous.number + 1 if previous else 1,
        committed=datetime.now(UTC),
        request=request,
        config=plan.config,
        model=model,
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


def _check_inputs(plan: Plan, store: Store, extractors: Pool) -> None:
    check_room(plan, store)
    for sources in (plan.collection, plan.distractors, plan.train):
        if sources:
            _require_readable(sources, extractors)


def _require_readable(sources: Sequence[Source], extractors: Pool) -> None:
    """Fail early if a random handful shows that almost nothing can be read."""
    units = sample_units(units_of(sources), PROBED_IMAGES, seed=0)
    probed = sum(map(len, units))
    problems = [
        line
        for _, lines in extractors.map("unreadable", [(unit,) for unit in units])
        for line in lines
    ]
    if probed - len(problems) < LEAST_READABLE_SHARE * probed:
        names = ", ".join(source.name for source in sources)
        raise DistindexError(
            f"{len(problems)} of {probed} images tried from {names} cannot be read, such as "
            f"{min(problems)}. "
            "Check that the source holds encoded images."
        )
