"""Decides how many actors run, where, and what each reserves.

Only a build's extractors reserve whole cores or GPUs. The trainer works while they wait, and shards
and query extractors work in turn, so those are guests that reserve next to nothing. However few the
cores, and however many indexes are open, no actor can then keep another from starting.
"""

from collections.abc import Callable
from itertools import count
from typing import Any

from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from ..config import Config, ResourceSettings
from ..storage.store import Store
from .actors import ExtractorActor, HelperActor, TrainerActor, VerifierActor
from .connect import is_private
from .machines import Machines, await_machines
from .pool import Pool
from .weights import send

GUEST_GPU_SHARE = 0.0001  # enough for Ray to name a GPU to the actor
EXTRACTORS_GPU_SHARE = 0.96
MOST_THREADS = 8  # for one image, whose products are small


def guest_options(machines: Machines, number: int) -> dict[str, Any]:
    """Guests take the nodes in turn. Left to itself, Ray would put them on the head too."""
    options: dict[str, Any] = {"num_cpus": 0, "num_gpus": GUEST_GPU_SHARE if machines.gpus else 0}
    if machines.nodes:
        node = machines.nodes[number % len(machines.nodes)]["NodeID"]
        options["scheduling_strategy"] = NodeAffinitySchedulingStrategy(
            node, soft=True, _spill_on_unavailable=True
        )
    return options


def extractors(store: Store, config: Config, workers: int | None, pinned: bool = True) -> Pool:
    weights = None if is_private() else send(config)
    return _device_pool(
        ExtractorActor, "extractor", store, config, workers, pinned, weights=weights
    )


def verifiers(store: Store, config: Config, workers: int | None) -> Pool:
    return _device_pool(VerifierActor, "verifier", store, config, workers, pinned=False)


def trainer(store: Store, config: Config) -> Pool:
    machines = await_machines(config.resources, scale_up=True)
    launch = _guests(
        TrainerActor, machines, store, config, threads=machines.cores // len(machines.nodes)
    )
    return Pool(launch, lambda: 1, 1, "trainer", config.resources)


def helpers(
    store: Store | None, settings: ResourceSettings, workers: int | None, calls: int
) -> Pool:
    """With fewer `calls` than cores, each gets several threads."""
    machines = await_machines(settings, gpu=False)
    size = min(workers or machines.cores, machines.cores, calls)
    launch = _guests(
        HelperActor, machines, store, threads=machines.cores // max(size, len(machines.nodes))
    )
    return Pool(launch, lambda: size, 1, "helper", settings)


def _device_pool(
    actor: Any,
    role: str,
    store: Store,
    config: Config,
    workers: int | None,
    pinned: bool,
    **extras: Any,
) -> Pool:
    """`workers` caps the GPUs in use, or the cores where there is no GPU."""
    settings = config.resources
    machines = await_machines(settings, gpu=not config.of_vectors, scale_up=pinned)
    gpu, devices = bool(machines.gpus), machines.gpus or machines.cores
    per_device = max(min(settings.extractors_per_gpu, machines.cores // (2 * devices)), 1)
    threads = max(machines.cores // (devices * per_device), 1)
    depth = 3 if gpu else 2  # one unit computes while others are read and decoded

    def size() -> int:
        if workers and pinned and not is_private():
            return workers * per_device  # actors that wait are the request to an autoscaler
        now = Machines.now(gpu)
        return min(workers or 1 << 30, now.gpus if gpu else now.cores) * per_device

    options: dict[str, Any] = {"max_concurrency": depth}
    if pinned:
        options |= (
            {"num_cpus": 0, "num_gpus": round(EXTRACTORS_GPU_SHARE / per_device, 4)}
            if gpu
            else {"num_cpus": 1}
        )

    def launch(**placed: Any) -> Any:
        return actor.options(**options, **placed).remote(store, config, threads=threads, **extras)

    start = launch if pinned else _in_turn(launch, gpu)
    most_threads = 1 if gpu else min(machines.cores // len(machines.nodes), MOST_THREADS)
    return Pool(start, size, depth, role, settings, most_threads)


def _guests(actor: Any, machines: Machines, *args: Any, threads: int) -> Callable[[], Any]:
    def launch(**placed: Any) -> Any:
        return actor.options(**placed).remote(*args, threads=max(threads, 1))

    return _in_turn(launch, bool(machines.gpus))


def _in_turn(launch: Callable[..., Any], gpu: bool) -> Callable[[], Any]:
    numbers = count()
    return lambda: launch(**guest_options(Machines.now(gpu), next(numbers)))
