"""The work loop: hands repeatable calls to actors, and replaces the actors that die or hang."""

import math
import time
from collections import Counter, deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import ray

from ..config import ResourceSettings
from ..errors import DistindexError
from .faults import ATTEMPTS, FAULTS, LOST, CrashError, raise_unless_passing

LOOK_AROUND_SECONDS = 1
# Besides `hang_seconds`, a call gets this many times the slowest pace seen, or else this share of
# `hang_seconds` for each image: the first before any pace is known, and never under the second.
PATIENCE = 10
FIRST_SHARE, LEAST_SHARE = 1 / 16, 1 / 128


@dataclass
class _Running:
    actor: Any
    position: int
    alone: bool
    since: float
    hung: bool = False


class Pool:
    """Up to `size()` actors, started as they are needed, each with up to `depth` calls at a time.

    An actor gets work only once it has started, so one that cannot be scheduled holds none up.
    """

    def __init__(
        self,
        launch: Callable[[], Any],
        size: Callable[[], int],
        depth: int,
        role: str,
        settings: ResourceSettings,
        most_threads: int = 1,
    ) -> None:
        self._launch, self._size, self._depth, self.role = launch, size, depth, role
        self._settings, self._most_threads = settings, most_threads
        self._starting: dict[ray.ObjectRef, Any] = {}
        self._ready: list[Any] = []
        self._known_size, self._sized_at = size(), time.monotonic()
        self._failed_starts, self._slowest_pace = 0, 0.0

    def warm_up(self, actors: int = 1) -> None:
        if time.monotonic() - self._sized_at > LOOK_AROUND_SECONDS:  # nodes come and go
            self._known_size, self._sized_at = self._size(), time.monotonic()
        while len(self._starting) + len(self._ready) < min(actors, max(self._known_size, 1)):
            actor = self._launch()
            self._starting[actor.start.remote()] = actor

    def threads_for(self, calls: int) -> int:
        """Fewer calls than actors may use the cores of the idle ones."""
        return max(min(self._known_size // calls, self._most_threads), 1)

    def call(self, method: str, *args: Any) -> Any:
        [(_, result)] = self.map(method, [args])
        return result

    def map(
        self,
        method: str,
        calls: Sequence[tuple[Any, ...]],
        images: Sequence[int] = (),
        alone: bool = False,
    ) -> Iterator[tuple[int, Any]]:
        """Each call's position and result, as they finish. `images` gives the calls a time limit.

        A call whose actor is lost is repeated alone, as all are with `alone`. If that keeps killing
        its actors, the running calls finish and CrashError is raised.
        """
        waiting, running = deque(range(len(calls))), dict[ray.ObjectRef, _Running]()
        suspects = set(waiting if alone else ())
        failures: Counter[int] = Counter()
        crash, busy_at = None, time.monotonic()
        while running or (waiting and not crash):
            self.warm_up(len(waiting) + len(running))
            while (
                waiting
                and not crash
                and (actor := self._free(running.values(), waiting[0] in suspects))
            ):
                position = waiting.popleft()
                sent = actor.call.remote(method, *calls[position])
                running[sent] = _Running(actor, position, position in suspects, time.monotonic())
            finished, _ = ray.wait([*self._starting, *running], timeout=LOOK_AROUND_SECONDS)
            busy_at = time.monotonic() if running else self._require_progress(busy_at)
            if not finished:
                self._end_hung(running.values() if images else (), images)
            elif finished[0] in self._starting:
                self._admit(finished[0])
            else:
                call = running.pop(finished[0])
                try:
                    result = ray.get(finished[0])
                except FAULTS as error:
                    waiting.appendleft(call.position)
                    if not isinstance(error, LOST):
                        failures[call.position] += 1
                        raise_unless_passing(error, failures[call.position], self.role)
                        continue
                    self._retire(call.actor)
                    failures[call.position] += call.position in suspects
                    suspects.add(call.position)
                    if failures[call.position] >= (2 if images else ATTEMPTS - 1):
                        crash = CrashError(self.role, call.position, call.hung)
                    continue
                if images:
                    pace = (time.monotonic() - call.since) / max(images[call.position], 1)
                    self._slowest_pace = max(self._slowest_pace, pace)
                paused = time.monotonic()
                yield call.position, result
                for other in running.values():  # the caller's own time is not the actors'
                    other.since += time.monotonic() - paused
                busy_at = time.monotonic()
        if crash:
            raise crash

    def close(self) -> None:
        for actor in [*self._starting.values(), *self._ready]:
            self._retire(actor)
        self._starting.clear()

    def _free(self, running: Iterable[_Running], alone: bool) -> Any:
        """The ready actor with the fewest calls, if it can take one more."""
        load: Counter[Any] = Counter()
        for call in running:
            load[call.actor] += self._depth if call.alone else 1
        actor = min(self._ready, key=load.__getitem__, default=None)
        return actor if load[actor] < (1 if alone else self._depth) else None

    def _admit(self, start: ray.ObjectRef) -> None:
        actor = self._starting.pop(start)
        try:
            ray.get(start)
        except FAULTS as error:
            self._retire(actor)
            self._failed_starts += 1  # a lost node fails all its actors at once
            raise_unless_passing(
                error, math.ceil(self._failed_starts / max(self._known_size, 1)), self.role
            )
        else:
            self._ready.append(actor)
            self._failed_starts = 0

    def _end_hung(self, running: Iterable[_Running], images: Sequence[int]) -> None:
        least = self._settings.hang_seconds
        pace = max(
            PATIENCE * self._slowest_pace,
            least * (LEAST_SHARE if self._slowest_pace else FIRST_SHARE),
        )
        for call in running:
            if time.monotonic() - call.since > least + pace * (images[call.position] - 1):
                call.hung = True
                self._retire(call.actor)

    def _require_progress(self, busy_at: float) -> float:
        if time.monotonic() - busy_at > self._settings.wait_seconds:
            raise DistindexError(
                f"No {self.role} actor could start in resources.wait_seconds, "
                f"{self._settings.wait_seconds:g}: the cluster's workers are gone or taken. "
                "Finished work is kept."
            )
        return busy_at

    def _retire(self, actor: Any) -> None:
        ray.kill(actor)
        self._ready = [other for other in self._ready if other is not actor]


def in_order(results: Iterable[tuple[int, Any]]) -> Iterator[Any]:
    """What `Pool.map` yields, by position."""
    early, wanted = {}, 0
    for position, result in results:
        early[position] = result
        while wanted in early:
            yield early.pop(wanted)
            wanted += 1
