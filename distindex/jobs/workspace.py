"""What a build has finished, and the actors that do the rest.

Each piece of work has a key made of its inputs and settings. It is done if its work file exists, or
if the committed manifest holds its result. Actors start only once something is not done.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeVar

from ..cluster.crew import Crew
from ..cluster.isolation import Extractors
from ..cluster.pool import Pool
from ..config import Config
from ..progress import progress
from ..storage.blobs import all_present
from ..storage.commits import WORK
from ..storage.manifest import Fitted, Manifest, Segment
from ..storage.store import Store

Result = TypeVar("Result", Fitted, Segment)


def work_file(key: str, suffix: str) -> str:
    return f"{WORK}/{key}.{suffix}"


@dataclass(frozen=True)
class Task:
    """A call to an extractor that writes the work file `name`."""

    name: str
    images: int  # that it reads
    args: tuple[Any, ...]  # a unit first


class Workspace:
    def __init__(
        self,
        store: Store,
        config: Config,
        previous: Manifest | None,
        crew: Crew,
        prepare: Callable[[Extractors], None] = lambda _: None,
    ) -> None:
        """`prepare` runs once, before the extractors get their first work."""
        self.store, self.crew, self._config, self._prepare = store, crew, config, prepare
        self._files = {entry.name for entry in store.list(WORK)}
        committed = [*dict(previous.model).values(), *previous.segments] if previous else []
        self._committed: dict[str, Any] = {
            one.key: one for one in committed if isinstance(one, Fitted | Segment)
        }

    @cached_property
    def extractors(self) -> Extractors:
        extractors = self.crew.extractors(self.store, self._config, pinned=True)
        self._prepare(extractors)
        return extractors

    @cached_property
    def trainer(self) -> Pool:
        return self.crew.trainer(self.store, self._config)

    def dismiss(self, role: str) -> None:
        """End the `trainer` or the `extractors`, if they have started."""
        if actors := vars(self).pop(role, None):
            actors.close()

    def has(self, name: str) -> bool:
        return name in self._files

    def recall(self, key: str, kind: type[Result]) -> Result | None:
        result, name = self._committed.get(key), work_file(key, "json")
        if result is None and self.has(name):
            result = kind.model_validate_json(self.store.read(name))
        return result if result and all_present(self.store, result.blobs()) else None

    def remember(self, result: Result) -> Result:
        self.store.create(work_file(result.key, "json"), result.model_dump_json().encode())
        return result

    def run(self, title: str, method: str, tasks: Sequence[Task]) -> None:
        pending = [task for task in tasks if not self.has(task.name)]
        if not pending:
            return
        extractors = self.extractors
        with progress(title, sum(task.images for task in pending)) as advance:
            for position, _ in extractors.map(method, [task.args for task in pending]):
                self._files.add(pending[position].name)
                advance(pending[position].images)
