"""What a build has finished, and the actors that do the rest.

Each piece of work has a key made of its inputs and settings. It is done if its work file exists, or
if the committed manifest holds its result. Ray starts only once something is not done.
"""

from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeVar

from ..cluster import placement
from ..cluster.connect import connect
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
    args: tuple[Any, ...]


class Workspace(ExitStack):
    def __init__(
        self,
        store: Store,
        config: Config,
        previous: Manifest | None,
        workers: int | None,
        address: str | None,
        prepare: Callable[[Pool], None],
    ) -> None:
        """`prepare` runs once, before the extractors get their first work."""
        super().__init__()
        self._store, self._config, self._workers, self._address, self._prepare = (
            store,
            config,
            workers,
            address,
            prepare,
        )
        self._files = {entry.name for entry in store.list(WORK)}
        committed = [*dict(previous.model).values(), *previous.segments] if previous else []
        self._committed: dict[str, Any] = {
            one.key: one for one in committed if isinstance(one, Fitted | Segment)
        }

    @cached_property
    def extractors(self) -> Pool:
        self.enter_context(connect(self._address))
        pool = self.enter_context(placement.extractors(self._store, self._config, self._workers))
        self._prepare(pool)
        return pool

    @cached_property
    def trainer(self) -> Pool:
        self.enter_context(connect(self._address))
        return self.enter_context(placement.trainer(self._store, self._config))

    def dismiss_trainer(self) -> None:
        if "trainer" in vars(self):
            self.trainer.close()

    def has(self, name: str) -> bool:
        return name in self._files

    def recall(self, key: str, kind: type[Result]) -> Result | None:
        result, name = self._committed.get(key), work_file(key, "json")
        if result is None and self.has(name):
            result = kind.model_validate_json(self._store.read(name))
        return result if result and all_present(self._store, result.blobs()) else None

    def remember(self, result: Result) -> Result:
        self._store.create(work_file(result.key, "json"), result.model_dump_json().encode())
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
