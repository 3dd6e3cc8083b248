"""A flat FAISS index, built in memory, which proposes candidates for exact scoring."""

from collections.abc import Mapping

import faiss
import numpy as np
import psutil

from .rows import ShardRows
from .scan import ERROR
from .scoring import Queries

GPU_MAX_K = 2048
GPU_WORKSPACE_BYTES = 512 << 20
GPU_ERROR = 1e-3  # a GPU rounds the weighted query to float16
FEWEST_QUERIES_FOR_BLAS = 4
MEMORY_SHARE = 0.25  # of what is free, since other shards are asking too


class FlatIndex:
    """Over the channels side by side. Queries carry the weights."""

    def __init__(self, rows: ShardRows, dims: Mapping[str, int], gpu: bool) -> None:
        width = sum(dims.values())
        if gpu:
            self._resources = faiss.StandardGpuResources()
            self._resources.setTempMemory(GPU_WORKSPACE_BYTES)
            options = faiss.GpuIndexFlatConfig()
            options.useFloat16 = True
            self._index = faiss.GpuIndexFlatIP(self._resources, width, options)
            self.error, self.max_k = GPU_ERROR, min(GPU_MAX_K, len(rows))
        else:
            self._index = faiss.IndexFlatIP(width)
            self._index.codes.resize(4 * width * len(rows))  # reserves, so that adding never copies
            self._index.codes.resize(0)
            self.error, self.max_k = ERROR, len(rows)
        for _, block in rows.blocks(dims):
            self._index.add(block)

    def search(self, queries: Queries, k: int) -> tuple[np.ndarray, np.ndarray]:
        """Scores and positions [queries, k], for a k within `max_k`."""
        faiss.cvar.distance_compute_blas_threshold = FEWEST_QUERIES_FOR_BLAS * self._index.d
        return self._index.search(queries.weighted(), k)


def flat_index(rows: ShardRows, dims: Mapping[str, int], gpu: bool) -> FlatIndex | None:
    """None if there is no room for one."""
    size = 4 * len(rows) * sum(dims.values())
    if not gpu and size > MEMORY_SHARE * psutil.virtual_memory().available:
        return None
    try:
        return FlatIndex(rows, dims, gpu)
    except RuntimeError as error:
        if "alloc" not in str(error):
            raise
        return None
