"""The work loop: hands repeatable calls to actors, and replaces the actors that die."""

import time
from collections import Counter, deque
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import ray
from ray.exceptions import OutOfMemoryError, RayActorError, RayTaskError

from ..errors import DistindexError

ATTEMPTS = 4
RETRY_PAUSE_SECONDS = 0.5
_LOST = (RayActorError, OutOfMemoryError)


class Pool:
    """Up to `size` actors, started as they are needed, each with up to `depth` calls at a time.

    An actor gets work only once it has started, so one that cannot be scheduled holds none up.
    """

    def __init__(self, launch: Callable[[], Any], size: int, depth: int, role: str) -> None:
        self._launch, self._size, self._depth, self._role = launch, size, depth, role
        self._starting: dict[ray.ObjectRef, Any] = {}
        self._ready: list[Any] = []

    def warm_up(self, actors: int = 1) -> None:
        while len(self._starting) + len(self._ready) < min(actors, self._size):
            actor = self._launch()
            self._starting[actor.start.remote()] = actor

    def call(self, method: str, *args: Any) -> Any:
        [(_, result)] = self.map(method, [args])
        return result

    def map(self, method: str, calls: Sequence[tuple[Any, ...]]) -> Iterator[tuple[int, Any]]:
        """Each call's position and result, as they finish."""
        waiting = deque(range(len(calls)))
        running: dict[ray.ObjectRef, tuple[Any, int]] = {}
        failures: Counter[int | None] = Counter()  # None stands for starting an actor
        while waiting or running:
            self.warm_up(len(waiting) + len(running))
            load = Counter(actor for actor, _ in running.values())
            for level in range(self._depth):
                for actor in self._ready:
                    if waiting and load[actor] <= level:
                        position = waiting.popleft()
                        running[actor.call.remote(method, *calls[position])] = actor, position
            [done], _ = ray.wait([*self._starting, *running])
            actor, call = running.pop(done) if done in running else (self._starting.pop(done), None)
            try:
                result = ray.get(done)
            except (RayTaskError, *_LOST) as error:
                failures[call] += 1
                if call is None or isinstance(error, _LOST):
                    self._retire(actor)
                _raise_unless_passing(error, failures[call], self._role)
                waiting.extendleft([] if call is None else [call])
                continue
            if call is None:
                self._ready.append(actor)
                failures[None] = 0
            else:
                yield call, result

    def close(self) -> None:
        for actor in [*self._starting.values(), *self._ready]:
            self._retire(actor)
        self._starting.clear()

    def _retire(self, actor: Any) -> None:
        ray.kill(actor)
        self._ready = [other for other in self._ready if other is not actor]


def ask_each(actors: Sequence[Any], method: str, *args: Any) -> list[Any]:
    """One answer from every actor, which Ray itself restarts. None is ever left out."""
    shared = [ray.put(arg) for arg in args] if len(actors) > 1 else args
    try:
        return ray.get([actor.call.remote(method, *shared) for actor in actors])
    except (RayTaskError, *_LOST) as error:
        _raise_unless_passing(error, ATTEMPTS, "shard")
        raise


def _raise_unless_passing(error: Exception, failures: int, role: str) -> None:
    cause = error.cause if isinstance(error, RayTaskError) else error
    if isinstance(cause, DistindexError):
        raise DistindexError(str(cause)) from None
    if not isinstance(cause, (OSError, *_LOST)):
        raise error
    if failures >= ATTEMPTS:
        reason = (
            str(cause)
            if isinstance(cause, OSError)
            else "its process keeps dying, perhaps for lack of memory"
        )
        raise DistindexError(
            f"The {role} actor failed: {reason}. Finished work is kept, so put that right and run "
            "the command again."
        ) from error
    if isinstance(cause, OSError):
        time.sleep(RETRY_PAUSE_SECONDS * failures)
