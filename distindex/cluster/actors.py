"""The actors: thin shells that build a plain class on first use and pass calls on to it.

They import that class themselves, so the driver loads neither torch nor FAISS, and no process
loads both.
"""

import pkgutil
import threading
from typing import Any

import ray


class _Shell:
    plain_class: str

    def __init__(self, *args: Any, threads: int) -> None:
        self._args, self._threads = args, threads
        self._worker: Any = None
        self._lock = threading.Lock()

    def start(self) -> None:
        """Not in the constructor, whose errors would reach the driver as the actor's death."""
        with self._lock:
            if self._worker is None:
                build = pkgutil.resolve_name(self.plain_class)
                self._worker = build(
                    *self._args, gpu=bool(ray.get_gpu_ids()), threads=self._threads
                )

    def call(self, method: str, *args: Any) -> Any:
        self.start()
        return getattr(self._worker, method)(*args)


@ray.remote
class ExtractorActor(_Shell):
    plain_class = "distindex.workers.extraction:ExtractionWorker"


@ray.remote
class VerifierActor(_Shell):
    plain_class = "distindex.workers.verification:VerificationWorker"


@ray.remote
class TrainerActor(_Shell):
    plain_class = "distindex.workers.training:TrainingWorker"


@ray.remote
class ShardActor(_Shell):
    plain_class = "distindex.search.shard:Shard"
