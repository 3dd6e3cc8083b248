"""One state of an index, with the actors that describe its queries and hold its shards."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property, partial
from itertools import compress, groupby
from typing import Any

import numpy as np

from ..cluster.crew import Crew
from ..cluster.isolation import Extractors
from ..cluster.pool import Pool, in_order
from ..config_files import Overrides, for_queries
from ..errors import DistindexError
from ..features.weights import require_trust, require_weights
from ..images.precomputed import Precomputed
from ..images.records import Unit
from ..search.rerankers import depth_for, run_chain
from ..search.shard_group import ShardGroup
from ..search.stages import Ranked, Search
from ..storage.commits import latest_version, open_manifest
from ..storage.files import Location
from ..storage.store import open_store
from ..storage.vectors import Channels, Vectors

BATCH_QUERIES = 1024
VERIFIED_TOGETHER = 8  # neighbouring queries tend to share candidates, which a verifier caches


class Session:
    """Actors start on first use and stop when the session closes."""

    def __init__(
        self,
        uri: Location,
        overrides: Overrides,
        trust_code: bool,
        workers: int | None,
        address: str | None,
    ) -> None:
        self.store = open_store(uri)
        self.version = latest_version(self.store)
        self.manifest = open_manifest(self.store)
        self.config = for_queries(self.manifest.config, overrides)
        self._trust_code, self.crew = trust_code, Crew(self.config.resources, workers, address)

    def close(self) -> None:
        """A closed session can start its actors again."""
        for name in ("shards", "_extractors", "_verifiers"):
            vars(self).pop(name, None)
        self.crew.close()

    @cached_property
    def shards(self) -> ShardGroup:
        return self.crew.enter_context(self.crew.shards(self.store, self.manifest))

    @cached_property
    def _extractors(self) -> Extractors:
        require_trust(self.config, self._trust_code)
        require_weights(self.config, self.manifest.model.weights)
        extractors = self.crew.extractors(self.store, self.config, pinned=False)
        extractors.pool.warm_up()
        self.shards  # noqa: B018 - they load while the extractors do
        return extractors

    @cached_property
    def _verifiers(self) -> Pool:
        return self.crew.verifiers(self.store, self.config)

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
        parts: list[Vectors] = []
        for end, vectors in enumerate(self._vectors(units), 1):
            parts.append(vectors)
            if end == len(units) or sum(len(part.rows) for part in parts) >= BATCH_QUERIES:
                batch = Vectors.join(parts)
                yield batch, partial(_single_images, units[end - len(parts) : end], batch.readable)
                parts = []

    def rank(
        self,
        channels: Channels,
        images: Callable[[], Sequence[Unit]],
        chain: Sequence[str],
        k: int,
        exhaustive: bool = False,
    ) -> Ranked:
        shards, depth = (
            replace(self.shards, exhaustive=exhaustive),
            depth_for(chain, self.config, k),
        )
        return run_chain(
            Search(
                shards, self.config, self._references, self._count_inliers, channels, images, depth
            ),
            chain,
        )

    def _vectors(self, units: Sequence[Unit]) -> Iterator[Vectors]:
        config, model = self.config, self.manifest.model
        for precomputed, run in groupby(units, lambda unit: isinstance(unit, Precomputed)):
            same: list[Any] = list(run)
            if config.of_vectors and not precomputed:
                raise DistindexError(
                    f"{self.store.uri} holds precomputed vectors, so its queries must be vectors "
                    "too."
                )
            if precomputed and not (config.of_vectors and model.projections):
                yield from map(self._as_stored, same)
            else:
                self._extractors.reasons.clear()  # the names of queries repeat
                threads = self._extractors.pool.threads_for(len(same))
                calls = [(unit, model, threads) for unit in same]
                yield from in_order(self._extractors.map("describe", calls))

    def _as_stored(self, unit: Precomputed) -> Vectors:
        """A vector holds the channels that count, side by side, as `export` writes them."""
        dims = self.manifest.dims
        given = unit.vectors({name: dims[name] for name in self.manifest.config.weights})
        absent = {
            name: np.zeros((given.readable.sum(), width), np.float16)
            for name, width in dims.items()
            if given.channels
        }
        return Vectors(given.rows, absent | dict(given.channels))

    def _count_inliers(
        self, queries: Sequence[Unit], candidates: Sequence[Any]
    ) -> list[list[int | None]]:
        if self.config.of_vectors or any(isinstance(query, Precomputed) for query in queries):
            raise DistindexError("The re-ranker geometric matches images, and cannot take vectors.")
        groups = [
            slice(start, start + VERIFIED_TOGETHER)
            for start in range(0, len(queries), VERIFIED_TOGETHER)
        ]
        calls = [(queries[group], candidates[group]) for group in groups]
        return [
            row for rows in in_order(self._verifiers.map("count_inliers", calls)) for row in rows
        ]


def _single_images(units: Sequence[Unit], readable: np.ndarray) -> list[Unit]:
    return list(
        compress(
            (unit.select([position]) for unit in units for position in range(len(unit))), readable
        )
    )
