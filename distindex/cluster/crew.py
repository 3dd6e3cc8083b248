"""The actors of one command. Ray starts only when the first of them is wanted."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, closing
from itertools import starmap
from typing import Any

import pyarrow as pa

from ..config import Config, ResourceSettings
from ..errors import require_positive
from ..images.identity import identify
from ..images.records import Unit
from ..search.shard_group import ShardGroup
from ..storage.manifest import Manifest
from ..storage.store import Store
from . import placement
from .connect import connect
from .isolation import Extractors
from .machines import Machines, await_machines
from .pool import Pool, in_order
from .shards import start_shards

MOST_LOCAL_CALLS = 8


class Crew(ExitStack):
    """Closing it ends the actors that it started."""

    def __init__(
        self, resources: ResourceSettings, workers: int | None, address: str | None
    ) -> None:
        super().__init__()
        require_positive(workers=workers)
        self._resources, self._workers, self._address = resources, workers, address

    def extractors(self, store: Store, config: Config, pinned: bool) -> Extractors:
        self._connect()
        return Extractors(self._own(placement.extractors(store, config, self._workers, pinned)))

    def verifiers(self, store: Store, config: Config) -> Pool:
        self._connect()
        return self._own(placement.verifiers(store, config, self._workers))

    def trainer(self, store: Store, config: Config) -> Pool:
        self._connect()
        return self._own(placement.trainer(store, config))

    def shards(self, store: Store, manifest: Manifest) -> AbstractContextManager[ShardGroup]:
        self._connect()
        return start_shards(store, manifest, self._resources)

    def shard_machines(self) -> Machines:
        self._connect()
        return await_machines(self._resources, gpu=self._resources.shards_on_gpus)

    def helped(
        self, name: str, calls: Sequence[tuple[Any, ...]], store: Store | None = None
    ) -> Iterator[Any]:
        """The results of the function `module:function`, in order. Helpers must see `store`."""
        if calls:
            self._connect()
            with closing(
                placement.helpers(store, self._resources, self._workers, len(calls))
            ) as pool:
                yield from in_order(pool.map(name, calls))

    def spread(
        self,
        function: Callable[..., Any],
        calls: Sequence[tuple[Any, ...]],
        store: Store | None = None,
    ) -> Iterator[Any]:
        """As `helped`, but a few calls run in this process."""
        if len(calls) <= MOST_LOCAL_CALLS:
            return starmap(function, calls)
        return self.helped(f"{function.__module__}:{function.__name__}", calls, store)

    def identify(self, units: Sequence[Unit]) -> pa.Table:
        """The units' rows, with the hashes of their images."""
        return pa.concat_tables(self.spread(identify, [(unit,) for unit in units]))

    def _connect(self) -> None:
        self.enter_context(connect(self._address))

    def _own(self, pool: Pool) -> Pool:
        return self.enter_context(closing(pool))
