"""The nodes that can do work now, and the wait for the first of them."""

import logging
from dataclasses import dataclass
from typing import Any

import ray
from ray._private.state import state

from ..config import ResourceSettings
from ..errors import DistindexError
from .connect import is_private

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Machines:
    """The nodes with GPUs, or all those with cores. A head that offers neither is left alone."""

    nodes: list[dict[str, Any]]
    gpus: int
    cores: int

    @classmethod
    def now(cls, gpu: bool) -> "Machines":
        kind = "GPU" if gpu else "CPU"
        nodes = [node for node in ray.nodes() if node["Alive"] and node["Resources"].get(kind)]
        gpus, cores = (
            int(sum(node["Resources"].get(one, 0) for node in nodes)) for one in ("GPU", "CPU")
        )
        return cls(
            sorted(nodes, key=lambda node: node["NodeID"]), gpus if gpu else 0, max(cores, 1)
        )

    @property
    def memories(self) -> list[float]:
        return [node["Resources"].get("memory", 0) for node in self.nodes]


def await_machines(
    settings: ResourceSettings, gpu: bool = True, scale_up: bool = False
) -> Machines:
    """With GPUs if `gpu` and the settings allow. `scale_up` waits for GPUs that could start."""
    limits = None if is_private() else state.get_max_resources_from_cluster_config()
    gpu = gpu and settings.device != "cpu"
    needs_gpu = gpu and (
        settings.device == "gpu" or (scale_up and bool(limits and limits.get("GPU")))
    )
    if not (Machines.now(needs_gpu).nodes or (gpu and Machines.now(True).nodes)):
        kind = "GPU" if needs_gpu else "CPU"
        remedy = "Add workers" + (", or --set resources.device=cpu." if needs_gpu else ".")
        if is_private() or (limits and not limits.get(kind)):
            raise DistindexError(
                f"There is no {kind} to work on, and none can be started. {remedy}"
            )
        if not _wait_for(kind, settings.wait_seconds):
            raise DistindexError(
                f"No node with a {kind} joined the cluster in resources.wait_seconds, "
                f"{settings.wait_seconds:g}. {remedy}"
            )
    return Machines.now(gpu and bool(Machines.now(True).nodes))


def _wait_for(kind: str, seconds: float) -> bool:
    """A task that cannot be placed is what makes an autoscaler start a node."""
    log.info("Waiting up to %g s for a node with a %s to join the cluster.", seconds, kind)
    needs: Any = {"num_cpus": 0, "num_gpus": 0.01} if kind == "GPU" else {"num_cpus": 0.01}
    request = ray.remote(lambda: None).options(**needs).remote()
    done, _ = ray.wait([request], timeout=seconds)
    if not done:  # cancelling a task as it finishes can abort the driver
        ray.cancel(request)
    return bool(done)
