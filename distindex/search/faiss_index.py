"""A shard's FAISS index, which proposes candidates for exact scoring."""

import faiss
import numpy as np

from .rows import ShardRows
from .scoring import Queries

GPU_MAX_K = 2048
GPU_WORKSPACE_BYTES = 512 << 20
# How far FAISS's score can be from the exact one. A GPU rounds the weighted query to float16.
CPU_ERROR, GPU_ERROR = 1e-4, 1e-3
FEWEST_QUERIES_FOR_BLAS = 4


class FaissIndex:
    """Flat, over the named channels side by side. Queries carry the weights."""

    def __init__(self, rows: ShardRows, names: tuple[str, ...], gpu: bool) -> None:
        self._names = names
        width = sum(rows.dims[name] for name in names)
        if gpu and faiss.get_num_gpus():
            self._resources = faiss.StandardGpuResources()
            self._resources.setTempMemory(GPU_WORKSPACE_BYTES)
            options = faiss.GpuIndexFlatConfig()
            options.useFloat16 = True
            self._index = faiss.GpuIndexFlatIP(self._resources, width, options)
            self.error, self.max_k = GPU_ERROR, GPU_MAX_K
        else:
            faiss.cvar.distance_compute_blas_threshold = FEWEST_QUERIES_FOR_BLAS * width
            self._index = faiss.IndexFlatIP(width)
            self.error, self.max_k = CPU_ERROR, len(rows)
        for _, channels in rows.blocks(names):
            self._index.add(np.hstack([channels[name] for name in self._names], dtype=np.float32))

    def search(self, queries: Queries, k: int) -> tuple[np.ndarray, np.ndarray]:
        """Scores and positions [queries, k], for a k within `max_k` and the number of rows."""
        weighted = [queries.channels[name] * queries.weights[name][:, None] for name in self._names]
        return self._index.search(np.hstack(weighted, dtype=np.float32), k)
