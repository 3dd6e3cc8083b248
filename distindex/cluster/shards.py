"""Starts the shard actors, and asks them all. Ray itself restarts one that dies."""

import math
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from itertools import count
from typing import Any

import ray
from ray.exceptions import ActorUnavailableError, GetTimeoutError

from ..config import ResourceSettings
from ..search.shard_group import ShardGroup
from ..storage.manifest import Manifest
from ..storage.store import Store
from .actors import ShardActor
from .faults import ATTEMPTS, FAULTS, raise_unless_passing
from .machines import await_machines
from .placement import guest_options

UNAVAILABLE_SECONDS = 60  # Ray takes about 15 to give up on a lost node
LOOK_AROUND_SECONDS = 10
INLINE_BYTES = 100_000  # less travels faster inside each call than through the object store


@contextmanager
def start_shards(
    store: Store, manifest: Manifest, settings: ResourceSettings
) -> Iterator[ShardGroup]:
    """Approximate indexes are searched on CPUs."""
    machines = await_machines(settings, gpu=settings.shards_on_gpus and not manifest.indexes)
    shards = len(manifest.shards)
    threads = max(machines.cores // max(shards, len(machines.nodes)), 1)
    options: dict[str, Any] = {"max_restarts": -1, "max_task_retries": ATTEMPTS - 1}
    if len(machines.nodes) < machines.gpus <= ray.available_resources().get("GPU", 0):
        # Ray fills one GPU before the next, so each shard takes just too much for one more to fit.
        options["num_gpus"] = round(1 / (math.ceil(shards / machines.gpus) + 0.95), 4)
    actors = [
        ShardActor.options(**guest_options(machines, number) | options).remote(  # type: ignore[attr-defined]
            store, manifest, number, threads=threads
        )
        for number in range(shards)
    ]
    needs = settings.model_copy(update={"device": "gpu" if machines.gpus else "cpu"})
    try:
        for shard in actors:
            shard.start.remote()
        ask_all = partial(ask_each, actors, partial(await_machines, needs))
        yield ShardGroup(ask_all, manifest.images, manifest.indexes)
    finally:
        for shard in actors:
            ray.kill(shard)


def ask_each(
    actors: Sequence[Any], require_nodes: Callable[[], object], method: str, *args: Any
) -> list[Any]:
    """One answer from every actor. None is ever left out."""
    large = len(actors) > 1 and sum(getattr(arg, "nbytes", 0) for arg in args) > INLINE_BYTES
    shared = [ray.put(arg) for arg in args] if large else args
    started, failures = time.monotonic(), count(1)
    answers = None
    while True:
        answers = answers or [actor.call.remote(method, *shared) for actor in actors]
        try:
            return ray.get(answers, timeout=LOOK_AROUND_SECONDS)
        except GetTimeoutError:
            require_nodes()
        except FAULTS as error:
            answers = None
            if (
                isinstance(error, ActorUnavailableError)
                and time.monotonic() - started < UNAVAILABLE_SECONDS
            ):
                time.sleep(1)
            else:
                raise_unless_passing(error, next(failures), "shard")
