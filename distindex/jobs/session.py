"""One state of an index, with the actors that describe its queries and hold its shards."""

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from functools import cached_property

from ..cluster import placement
from ..cluster.connect import connect
from ..cluster.pool import Pool
from ..config_files import Overrides, for_queries
from ..errors import require_positive
from ..features.weights import require_weights
from ..images.records import Unit
from ..search.ranking import ShardGroup
from ..storage.commits import open_manifest
from ..storage.store import open_store
from ..storage.vectors import Vectors

BATCH_QUERIES = 2048


class Session(ExitStack):
    """Actors start on first use and stop when the session closes."""

    def __init__(
        self,
        uri: str | os.PathLike[str],
        overrides: Overrides | None,
        workers: int | None,
        address: str | None,
    ) -> None:
        super().__init__()
        require_positive(workers=workers)
        self.store = open_store(uri)
        self.manifest = open_manifest(self.store)
        self.config = for_queries(self.manifest.config, overrides or {})
        self._workers, self._address = workers, address

    @cached_property
    def shards(self) -> ShardGroup:
        self.enter_context(connect(self._address))
        self.callback(self.__dict__.pop, "shards", None)
        return self.enter_context(placement.shards(self.store, self.manifest))

    @cached_property
    def _extractors(self) -> Pool:
        require_weights(self.config, self.manifest.model.weights)
        self.enter_context(connect(self._address))
        self.callback(self.__dict__.pop, "_extractors", None)
        return self.enter_context(
            placement.extractors(self.store, self.config, self._workers, pinned=False)
        )

    def describe(self, units: Sequence[Unit], advance: Callable[[int], None]) -> Iterator[Vectors]:
        """The units' vectors in order, in batches that suit the shards."""
        self._extractors.warm_up()
        self.shards  # noqa: B018 - they load while the extractors do
        finished: dict[int, Vectors] = {}
        batch: list[Vectors] = []
        taken = 0
        for position, vectors in self._extractors.map(
            "describe", [(self.manifest.model, unit) for unit in units]
        ):
            advance(len(vectors.rows))
            finished[position] = vectors
            while taken in finished:
                batch.append(finished.pop(taken))
                taken += 1
            if taken == len(units) or sum(len(part.rows) for part in batch) >= BATCH_QUERIES:
                yield Vectors.join(batch)
                batch = []
