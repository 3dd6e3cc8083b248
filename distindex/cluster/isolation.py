"""Finds the images that kill or hang an extractor, so that the rest can be described."""

import logging
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from ..images.precomputed import Precomputed
from ..images.records import Record, Unit, refuse
from .faults import ATTEMPTS, CrashError
from .pool import Pool

MOST_IN_A_ROW = 8  # more than this is the machine's fault, and not the images'
log = logging.getLogger(__name__)


@dataclass(frozen=True)
class GuardedUnit:
    unit: Unit
    reasons: Mapping[str, str]  # by id, for the images not to open

    def __len__(self) -> int:
        return len(self.unit)

    def select(self, positions: Sequence[int]) -> "GuardedUnit":
        return replace(self, unit=self.unit.select(positions))

    def read(self) -> Iterator[Record]:
        for record in self.unit.read():
            reason = self.reasons.get(record.row["id"])
            yield replace(record, load=partial(refuse, reason)) if reason else record


class Extractors:
    """A pool of extractors, for calls whose first argument is a unit."""

    def __init__(self, pool: Pool) -> None:
        self.pool = pool
        self.reasons: dict[str, str] = {}

    def map(self, method: str, calls: Sequence[tuple[Any, ...]]) -> Iterator[tuple[int, Any]]:
        left, false_alarms = dict(enumerate(calls)), 0
        while left:
            positions = list(left)
            guarded = [(self._guarded(unit), *rest) for unit, *rest in left.values()]
            try:
                for number, result in self.pool.map(
                    method, guarded, [len(one[0]) for one in guarded]
                ):
                    del left[positions[number]]
                    yield positions[number], result
            except CrashError as crash:
                known = len(self.reasons)
                self._isolate(guarded[crash.position][0])
                false_alarms = false_alarms + 1 if len(self.reasons) == known else 0
                if false_alarms >= ATTEMPTS // 2:
                    raise

    def close(self) -> None:
        self.pool.close()

    def _guarded(self, unit: Unit) -> Unit:
        return (
            GuardedUnit(unit, dict(self.reasons))
            if self.reasons and not isinstance(unit, Precomputed)
            else unit
        )

    def _isolate(self, unit: Unit) -> None:
        """Reading comes first, on its own: a disk that hangs is no fault of an image."""
        [(_, rows)] = self.pool.map("identify", [(unit,)], [len(unit)])
        left, in_a_row = (
            dict(enumerate(rows["id"].to_pylist())) if not isinstance(unit, Precomputed) else {},
            0,
        )
        while left:
            positions = list(left)
            calls = [(unit.select([position]),) for position in positions]
            try:
                for number, _ in self.pool.map("rehearse", calls, [1] * len(calls), alone=True):
                    del left[positions[number]]
                    in_a_row = 0
            except CrashError as crash:
                if (in_a_row := in_a_row + 1) > MOST_IN_A_ROW:
                    raise
                name = left.pop(positions[crash.position])
                self.reasons[name] = (
                    f"it {'hangs' if crash.hung else 'kills'} the process that describes it"
                )
                log.warning("Leaving out %s: %s.", name, self.reasons[name])
