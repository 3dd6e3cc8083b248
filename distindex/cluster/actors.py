"""The actors: thin shells that build a plain class on first use and pass calls on to it.

They import that class themselves, so the driver loads neither torch nor FAISS, and no process
loads both.
"""

import gc
import pkgutil
import threading
from typing import Any

import ray
from threadpoolctl import threadpool_limits

from ..collector import uncollected
from ..errors import DistindexError
from ..storage.store import Store
from .weights import Parcels, receive


class _Shell:
    plain_class: str

    def __init__(
        self, store: Store, state: Any, *args: Any, threads: int, weights: Parcels | None = None
    ) -> None:
        self._store, self._state, self._args = store, state, args
        self._threads, self._weights = threads, weights
        self._worker: Any = None
        self._lock = threading.Lock()

    def start(self) -> None:
        """Not in the constructor, whose errors would reach the driver as the actor's death."""
        with self._lock:
            if self._worker is not None:
                return
            with uncollected():
                _require_visible(self._store)
                state = receive(self._state, self._weights) if self._weights else self._state
                self._worker = pkgutil.resolve_name(self.plain_class)(
                    self._store,
                    state,
                    *self._args,
                    gpu=bool(ray.get_gpu_ids()),
                    threads=self._threads,
                )
                gc.freeze()  # what the imports made stays for good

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


@ray.remote
class HelperActor:
    """Calls functions that need no state and no GPU, named as `module:function`."""

    def __init__(self, store: Store | None, threads: int) -> None:
        self._store, self._threads = store, threads

    def start(self) -> None:
        if self._store:
            _require_visible(self._store)

    def call(self, name: str, *args: Any) -> Any:
        function = pkgutil.resolve_name(name)
        with threadpool_limits(self._threads):
            return function(*args)


def _require_visible(store: Store) -> None:
    """Else a worker would write to a folder of that name on its own disk."""
    if not store.is_own:
        raise DistindexError(
            f"The worker at {ray.util.get_node_ip_address()} cannot see {store.uri}. Use S3, or a "
            "folder that every node mounts under that path."
        )
