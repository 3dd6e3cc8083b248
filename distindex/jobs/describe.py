"""A build's main steps: describe every unit, then pack the units' vectors into segments."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from ..images.records import SourceUnit
from ..keys import key_of
from ..progress import progress
from ..storage.layout import most_segment_rows
from ..storage.manifest import Model, Segment
from ..training.sampling import Sampled
from .plan import Plan
from .sizes import stored_dims
from .workspace import Task, Workspace, work_file

UNITS_PER_SEGMENT = 128


@dataclass(frozen=True)
class _PlannedSegment:
    key: str
    source: str
    tasks: list[Task]


def describe_sources(
    plan: Plan, work: Workspace, model: Model, sampled: Mapping[str, Sampled]
) -> list[Segment]:
    planned = list(_plan_segments(plan, model, sampled))
    segments = {one.key: found for one in planned if (found := work.recall(one.key, Segment))}
    missing = [one for one in planned if one.key not in segments]
    tasks = [task for one in missing for task in one.tasks]
    work.run("Describing images", "write_vectors", tasks)
    if missing:
        calls = [(one.key, one.source, [task.name for task in one.tasks]) for one in missing]
        with progress("Writing segments", len(calls), "segments") as advance:
            for _, segment in work.extractors.pool.map("pack_segment", calls):
                segments[segment.key] = work.remember(segment)
                advance(1)
    work.dismiss("extractors")
    return [segments[one.key] for one in planned]


def _plan_segments(
    plan: Plan, model: Model, sampled: Mapping[str, Sampled]
) -> Iterator[_PlannedSegment]:
    settings = key_of(plan.extraction_key, model.identity)

    def task(unit: SourceUnit) -> Task:
        name, sample = (
            work_file(key_of("vectors", settings, unit.key), "parquet"),
            sampled.get(unit.key),
        )
        return Task(
            name, len(unit) - len(sample.positions if sample else ()), (unit, model, name, sample)
        )

    for source in plan.described:
        most_rows = most_segment_rows(stored_dims(plan.config))
        count = min(max(most_rows // max(map(len, source.units)), 1), UNITS_PER_SEGMENT)
        for start in range(0, len(source.units), count):
            tasks = [task(unit) for unit in source.units[start : start + count]]
            yield _PlannedSegment(
                key_of("segment", [one.name for one in tasks]), source.name, tasks
            )
