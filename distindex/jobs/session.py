"""One state of an index, with the actors that describe its queries and hold its shards."""

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack
from functools import cached_property, partial
from itertools import compress
from typing import Any

import numpy as np

from ..cluster import placement
from ..cluster.connect import connect
from ..cluster.pool import Pool
from ..config_files import Overrides, for_queries
from ..errors import require_positive
from ..features.weights import require_trust, require_weights
from ..images.records import Unit
from ..search.rerankers import depth_for, run_chain
from ..search.shard_group import ShardGroup
from ..search.stages import Ranked, Search
from ..storage.commits import open_manifest
from ..storage.store import open_store
from ..storage.vectors import Channels, Vectors

BATCH_QUERIES = 1024
VERIFIED_TOGETHER = 8  # neighbouring queries tend to share candidates, which a verifier caches


class Session(ExitStack):
    """Actors start on first use and stop when the session closes."""

    def __init__(
        self,
        uri: str | os.PathLike[str],
        overrides: Overrides,
        trust_code: bool,
        workers: int | None,
        address: str | None,
    ) -> None:
        super().__init__()
        require_positive(workers=workers)
        self.store = open_store(uri)
        self.manifest = open_manifest(self.store)
        self.config = for_queries(self.manifest.config, overrides)
        self._trust_code, self._workers, self._address = trust_code, workers, address

    @cached_property
    def shards(self) -> ShardGroup:
        return self._start("shards", lambda: placement.shards(self.store, self.manifest))

    @cached_property
    def _extractors(self) -> Pool:
        require_trust(self.config, self._trust_code)
        require_weights(self.config, self.manifest.model.weights)
        return self._start(
            "_extractors",
            lambda: placement.extractors(self.store, self.config, self._workers, pinned=False),
        )

    @cached_property
    def _verifiers(self) -> Pool:
        return self._start(
            "_verifiers", lambda: placement.verifiers(self.store, self.config, self._workers)
        )

    @cached_property
    def _references(self) -> dict[str, np.ndarray]:
        references = self.manifest.model.references
        if not (references and self.config.fusion.rule == "adaptive"):
            return {}
        return dict(
            zip(sorted(self.config.channels), references.file.array(self.store), strict=True)
        )

    def describe(self, units: Sequence[Unit]) -> Iterator[tuple[Vectors, Callable[[], list[Unit]]]]:
        """The units' vectors in order, in batches, each with a way to its readable images."""
        self._extractors.warm_up()
        self.shards  # noqa: B018 - they load while the extractors do
        finished: dict[int, Vectors] = {}
        first = end = size = 0
        for position, vectors in self._extractors.map(
            "describe", [(self.manifest.model, unit) for unit in units]
        ):
            finished[position] = vectors
            while end in finished:
                size, end = size + len(units[end]), end + 1
                if end == len(units) or size >= BATCH_QUERIES:
                    batch = Vectors.join([finished.pop(number) for number in range(first, end)])
                    yield batch, partial(_single_images, units[first:end], batch.readable)
                    first, size = end, 0

    def rank(
        self, channels: Channels, images: Callable[[], Sequence[Unit]], chain: Sequence[str], k: int
    ) -> Ranked:
        depth = depth_for(chain, self.config, k)
        search = Search(
            self.shards, self.config, self._references, self._count_inliers, channels, images, depth
        )
        return run_chain(search, chain)

    def _count_inliers(
        self, queries: Sequence[Unit], candidates: Sequence[Any]
    ) -> list[list[int | None]]:
        groups = [
            slice(start, start + VERIFIED_TOGETHER)
            for start in range(0, len(queries), VERIFIED_TOGETHER)
        ]
        counts = dict(
            self._verifiers.map(
                "count_inliers", [(queries[one], candidates[one]) for one in groups]
            )
        )
        return [row for number in range(len(groups)) for row in counts[number]]

    def _start(self, name: str, actors: Callable[[], AbstractContextManager[Any]]) -> Any:
        self.enter_context(connect(self._address))
        self.callback(vars(self).pop, name, None)  # so that a closed session can start them again
        return self.enter_context(actors())


def _single_images(units: Sequence[Unit], readable: np.ndarray) -> list[Unit]:
    return list(
        compress(
            (unit.select([position]) for unit in units for position in range(len(unit))), readable
        )
    )
