"""Approximate FAISS indexes: trained once, filled for each shard, stored, and mapped to search.

They hold each channel times the root of its weight, so that their inner product is the score.
"""

from collections.abc import Sequence
from functools import partial

import faiss
import numpy as np

from ..errors import DistindexError
from ..storage.blobs import Blob, write_blob
from ..storage.manifest import FaissFile, Manifest, Slice
from ..storage.store import Store
from .byte_lists import add_to_byte_lists, byte_lists, has_byte_lists
from .ranking import NO_ROW
from .rows import ShardRows
from .scoring import Queries, Space
from .tuning import STEPS_PER_DOUBLING

SAMPLE_PER_LIST = 40  # FAISS warns below 39
LEAST_SAMPLE = 1 << 15
ADDED_ROWS = 1 << 16
SPARE_CANDIDATES = 1.25  # for those with tombstones


def check_factory(factory: str, width: int) -> None:
    _untrained(factory, width)


def _untrained(factory: str, width: int) -> faiss.Index:
    try:
        return faiss.index_factory(width, factory, faiss.METRIC_INNER_PRODUCT)
    except RuntimeError as error:
        raise _refusal(f"FAISS cannot make {factory!r} for {width} dimensions", error) from error


def train(store: Store, manifest: Manifest, space: Space, factory: str) -> Blob:
    """An empty, trained index."""
    index = _untrained(factory, sum(manifest.dims[name] for name in space))
    lists = faiss.try_extract_index_ivf(index)
    sample = _sample(
        store, manifest, space, max(SAMPLE_PER_LIST * (lists.nlist if lists else 0), LEAST_SAMPLE)
    )
    try:
        index.train(sample)
        return _written(store, index)
    except RuntimeError as error:
        raise _refusal(
            f"FAISS cannot train {factory!r} on {len(sample):,} vectors", error
        ) from error


def fill(store: Store, manifest: Manifest, shard: int, space: Space, trained: Blob) -> Blob:
    """Rows with tombstones go in too, so that a number in the file is a place in the slices."""
    index, slices = faiss.read_index(str(trained.path(store))), manifest.shards[shard]
    add = partial(add_to_byte_lists, index) if has_byte_lists(index) else index.add
    for piece in slices:
        blobs = manifest.segments[piece.segment].channels
        for start in range(piece.start, piece.stop, ADDED_ROWS):
            rows = slice(start, min(start + ADDED_ROWS, piece.stop))
            channels = {name: blobs[name].array(store)[rows] for name in space}
            try:
                add(Queries.in_space(channels, space).weighted(0.5))
            except RuntimeError as error:
                raise _refusal("FAISS cannot add vectors to this type of index", error) from error
    return _written(store, index)


class ApproximateIndex:
    def __init__(
        self, store: Store, manifest: Manifest, shard: int, stored: FaissFile, rows: ShardRows
    ) -> None:
        self._index = faiss.read_index(str(stored.file.path(store)), faiss.IO_FLAG_MMAP_IFC)
        addresses = _addresses(manifest, manifest.shards[shard][: stored.slices])
        here, _ = rows.find(addresses)
        self.covered = int(here.sum())  # the shard's later positions were added after the file
        self._addresses = np.append(np.where(here, addresses, NO_ROW), NO_ROW)  # FAISS pads with -1
        self._lists = (
            byte_lists(self._index, self._addresses) if has_byte_lists(self._index) else None
        )

    def ladder(self, factory: str) -> list[str]:
        """Its search parameters, from the fastest to the most thorough."""
        if lists := faiss.try_extract_index_ivf(self._index):
            steps = np.unique(
                np.minimum(np.round(2 ** np.arange(2, 24, 1 / STEPS_PER_DOUBLING)), lists.nlist)
            )
            return [f"nprobe={step:.0f}" for step in steps]
        return (
            [f"efSearch={step:.0f}" for step in 2 ** np.arange(4, 12, 1 / STEPS_PER_DOUBLING)]
            if "HNSW" in factory
            else [""]
        )

    def search(self, queries: Queries, k: int, parameters: str) -> tuple[np.ndarray, np.ndarray]:
        """Rough scores and addresses [queries, at most k]; NO_ROW ends a list that fell short."""
        k, held = min(k, self.covered), self._index.ntotal
        if self._lists:
            probes = int(parameters.removeprefix("nprobe="))
            return self._lists.top(queries.weighted(0.5), k, probes, faiss.omp_get_max_threads())
        wanted = k if held == self.covered else int(SPARE_CANDIDATES * k * held / self.covered) + 16
        faiss.ParameterSpace().set_index_parameters(self._index, parameters)
        scores, numbers = self._index.search(queries.weighted(0.5), wanted)
        addresses = self._addresses[numbers]
        if wanted > k:
            order = np.argsort(addresses == NO_ROW, axis=1, kind="stable")[:, :k]
            scores, addresses = (np.take_along_axis(one, order, 1) for one in (scores, addresses))
        return np.where(addresses == NO_ROW, -np.inf, scores), addresses


def _written(store: Store, index: faiss.Index) -> Blob:
    """`faiss.serialize_index` would hold one more copy."""
    writer = faiss.VectorIOWriter()
    faiss.write_index(index, writer)
    data = faiss.rev_swig_ptr(writer.data.data(), writer.data.size())
    return write_blob(store, data.data, "faiss")


def _addresses(manifest: Manifest, slices: Sequence[Slice]) -> np.ndarray:
    firsts = manifest.first_rows()
    runs = [firsts[piece.segment] + np.arange(piece.start, piece.stop) for piece in slices]
    return np.concatenate([np.empty(0, np.int64), *runs])


def _sample(store: Store, manifest: Manifest, space: Space, count: int) -> np.ndarray:
    """From at most 64 segments, since reading one means fetching and checking all of it."""
    random = np.random.default_rng(manifest.config.training.seed)
    filled = [segment for segment in manifest.segments if segment.length]
    visited = [filled[number] for number in random.permutation(len(filled))[: max(64, count >> 12)]]
    share, parts = min(count / sum(segment.length for segment in visited), 1), []
    for segment in visited:
        rows = np.sort(random.permutation(segment.length)[: int(np.ceil(share * segment.length))])
        channels = {name: segment.channels[name].array(store)[rows] for name in space}
        parts.append(Queries.in_space(channels, space).weighted(0.5))
    return np.vstack(parts)


def _refusal(what: str, error: RuntimeError) -> DistindexError:
    cause = str(error).rpartition("failed: ")[2].strip().partition("\n")[0]
    return DistindexError(f"{what}: {cause}. Change index.factory; 'auto' chooses one.")
