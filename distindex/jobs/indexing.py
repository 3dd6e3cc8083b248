"""The last steps of a build or an update: shards, and approximate indexes where they pay."""

import logging
from collections.abc import Sequence

from ..errors import DistindexError
from ..keys import key_of
from ..progress import progress, step
from ..search.choice import Memory, choose_factory, choose_shards, is_small
from ..search.scoring import Space
from ..search.tuning import QUERIES, tune
from ..storage.blobs import Blob, all_present
from ..storage.layout import needs_filling
from ..storage.manifest import Approximation, FaissFile, Fitted, Manifest, split_slices
from ..storage.segments import sample_addresses
from .workspace import Workspace

APPROXIMATE = "distindex.search.approximate"  # by name, so that the driver does not load FAISS
RETUNING_SHARE = 0.25  # of the rows, added or removed
log = logging.getLogger(__name__)


def sharded_and_indexed(
    work: Workspace, manifest: Manifest, shards: int | None, previous: Manifest | None
) -> Manifest:
    count = shards or choose_shards(manifest, _memory(work, manifest))
    manifest = manifest.model_copy(update={"shards": split_slices(manifest.shards[0], count)})
    if (
        previous
        and previous.indexes
        and _key(previous) == _key(manifest)
        and all_present(work.store, previous.blobs())
    ):
        return manifest.model_copy(update={"indexes": previous.indexes})
    return _indexed(work, manifest)


def with_current_indexes(work: Workspace, manifest: Manifest) -> Manifest:
    """After an update. The cost of each step is spread over the changes that made it due."""
    if manifest.changes <= RETUNING_SHARE * manifest.images:
        return manifest.model_copy(
            update={"indexes": [_filled(work, manifest, one) for one in manifest.indexes]}
        )
    manifest = manifest.model_copy(update={"indexes": [], "changes": 0})
    try:
        return _indexed(work, manifest)
    except DistindexError as error:  # such as too few vectors left for the user's factory string
        log.warning("Searches will score every row for now. %s", error)
        return manifest


def _memory(work: Workspace, manifest: Manifest) -> Memory | None:
    """None for a collection that any machine holds, so that Ray need not start to be asked."""
    if is_small(manifest):
        return None
    machines, stated = work.crew.shard_machines(), manifest.config.index.memory_gb
    total = stated * 1e9 if stated else sum(machines.memories)
    return Memory(total, min(*machines.memories, total), machines.cores, machines.gpus)


def _key(manifest: Manifest) -> str:
    config = manifest.config
    return key_of(
        [one.key for one in manifest.segments],
        manifest.shards,
        config.spaces,
        config.index,
        config.training.seed,
    )


def _indexed(work: Workspace, manifest: Manifest) -> Manifest:
    memory = _memory(work, manifest) if manifest.config.index.factory == "auto" else None
    factories = [
        (space, choose_factory(manifest, space, memory)) for space in manifest.config.spaces
    ]
    indexes = [
        _filled(work, manifest, _trained(work, manifest, space, factory))
        for space, factory in factories
        if factory != "Flat" and manifest.images
    ]
    manifest = manifest.model_copy(update={"indexes": indexes})
    return manifest.model_copy(update={"indexes": _tuned(work, manifest)}) if indexes else manifest


def _trained(work: Workspace, manifest: Manifest, space: Space, factory: str) -> Approximation:
    """With a file for each shard that covers none of it."""
    key = key_of("trained", _key(manifest), space, factory)
    if not (trained := work.recall(key, Fitted)):
        with step("Training the FAISS index"):
            [file] = work.crew.helped(
                f"{APPROXIMATE}:train", [(work.store, manifest, space, factory)], work.store
            )
        trained = work.remember(Fitted(key=key, file=file))
    empty = [FaissFile(file=trained.file, slices=0)] * len(manifest.shards)
    return Approximation(
        space=dict(space), factory=factory, trained=trained.file, files=empty, efforts=[]
    )


def _filled(work: Workspace, manifest: Manifest, index: Approximation) -> Approximation:
    keys = {
        shard: key_of(
            "filled",
            index.trained,
            [(manifest.segments[one.segment].key, one.start, one.stop) for one in slices],
        )
        for shard, slices in enumerate(manifest.shards)
        if needs_filling(slices, index.files[shard].slices)
    }
    files: dict[int, Blob] = {
        shard: done.file for shard, key in keys.items() if (done := work.recall(key, Fitted))
    }
    missing = [shard for shard in keys if shard not in files]
    calls = [(work.store, manifest, shard, index.space, index.trained) for shard in missing]
    with progress("Filling FAISS indexes", len(calls), "shards") as advance:
        for shard, file in zip(
            missing, work.crew.helped(f"{APPROXIMATE}:fill", calls, work.store), strict=True
        ):
            files[shard] = work.remember(Fitted(key=keys[shard], file=file)).file
            advance(1)
    current = [
        FaissFile(file=files[shard], slices=len(manifest.shards[shard])) if shard in files else old
        for shard, old in enumerate(index.files)
    ]
    return index.model_copy(update={"files": current})


def _tuned(work: Workspace, manifest: Manifest) -> Sequence[Approximation]:
    """Queries are more like the collection than its distractors, so both must reach the recall."""
    config, names = manifest.config, {source.name for source in manifest.sources}
    populations = [
        names - manifest.distractors,
        *([manifest.distractors] if manifest.distractors else []),
    ]
    groups = [
        sample_addresses(work.store, manifest, one, QUERIES, config.training.seed)
        for one in populations
    ]
    indexes = []
    with step("Tuning the FAISS index"), work.crew.shards(work.store, manifest) as shards:
        for number, index in enumerate(manifest.indexes):
            efforts = list(
                tune(
                    shards, number, [rows for rows in groups if len(rows) > 1], config.index.recall
                )
            )
            if not efforts:
                log.warning(
                    "%s does not reach a recall of %g on these vectors, so searches will score "
                    "every row.",
                    index.factory,
                    config.index.recall,
                )
            indexes.append(index.model_copy(update={"efforts": efforts}))
    return indexes
