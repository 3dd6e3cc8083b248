"""Decides how many actors run, and what each reserves.

Only a build's extractors reserve whole cores or GPUs. The trainer works while they wait, and shards
and query extractors work in turn, so those reserve next to nothing. However few the cores, and
however many indexes are open, no actor can then keep another from starting.
"""

from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any

import ray

from ..config import Config
from ..search.shard_group import ShardGroup
from ..storage.manifest import Manifest
from ..storage.store import Store
from .actors import ExtractorActor, ShardActor, TrainerActor, VerifierActor
from .pool import ATTEMPTS, Pool, ask_each

GUEST_GPU_SHARE = 0.0001  # enough for Ray to name a GPU to the actor
EXTRACTORS_GPU_SHARE = 0.96


@dataclass(frozen=True)
class _Machines:
    """The nodes with GPUs if there are any, else all nodes."""

    count: int
    gpus: int
    cores: int

    @classmethod
    def now(cls) -> "_Machines":
        nodes = [node["Resources"] for node in ray.nodes() if node["Alive"]]
        nodes = (
            [node for node in nodes if node.get("GPU")]
            or [node for node in nodes if node.get("CPU")]
            or nodes
        )
        gpus, cores = (int(sum(node.get(kind, 0) for node in nodes)) for kind in ("GPU", "CPU"))
        return cls(len(nodes), gpus, max(cores, 1))

    @property
    def guest_options(self) -> dict[str, Any]:
        gpus = GUEST_GPU_SHARE if self.gpus else 0
        return {"num_cpus": 0, "num_gpus": gpus, "scheduling_strategy": "SPREAD"}


def _launcher(
    actor: Any, store: Store, state: Config | Manifest, threads: int, **options: Any
) -> Callable[..., Any]:
    return partial(actor.options(**options).remote, store, state, threads=threads)


def extractors(
    store: Store, config: Config, workers: int | None, pinned: bool = True
) -> closing[Pool]:
    return _device_pool(ExtractorActor, "extractor", store, config, workers, pinned)


def verifiers(store: Store, config: Config, workers: int | None) -> closing[Pool]:
    return _device_pool(VerifierActor, "verifier", store, config, workers, pinned=False)


def _device_pool(
    actor: Any, role: str, store: Store, config: Config, workers: int | None, pinned: bool
) -> closing[Pool]:
    """`workers` caps the GPUs in use, or the cores where there is no GPU."""
    machines = _Machines.now()
    devices = machines.gpus or machines.cores
    per_device = max(min(config.resources.extractors_per_gpu, machines.cores // (2 * devices)), 1)
    threads = max(machines.cores // (devices * per_device), 1)
    depth = 3 if machines.gpus else 2  # one unit computes while others are read and decoded
    if not pinned:
        reserve = machines.guest_options
    elif machines.gpus:
        reserve = {"num_cpus": 0, "num_gpus": round(EXTRACTORS_GPU_SHARE / per_device, 4)}
    else:
        reserve = {"num_cpus": 1}
    launch = _launcher(actor, store, config, threads, max_concurrency=depth, **reserve)
    return closing(Pool(launch, min(workers or devices, devices) * per_device, depth, role))


def trainer(store: Store, config: Config) -> closing[Pool]:
    machines = _Machines.now()
    threads = max(machines.cores // machines.count, 1)
    launch = _launcher(TrainerActor, store, config, threads, **machines.guest_options)
    return closing(Pool(launch, 1, 1, "trainer"))


@contextmanager
def shards(store: Store, manifest: Manifest) -> Iterator[ShardGroup]:
    machines, count = _Machines.now(), len(manifest.shards)
    threads = max(machines.cores // max(count, machines.count), 1)
    restarts = {"max_restarts": -1, "max_task_retries": ATTEMPTS - 1}
    launch = _launcher(ShardActor, store, manifest, threads, **restarts, **machines.guest_options)
    actors = [launch(number) for number in range(count)]
    try:
        for shard in actors:
            shard.start.remote()
        yield ShardGroup(partial(ask_each, actors), manifest.images)
    finally:
        for shard in actors:
            ray.kill(shard)
