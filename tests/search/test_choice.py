from types import SimpleNamespace

import faiss
import pytest

from distindex.config_files import load_config
from distindex.search.choice import Memory, choose_factory, choose_shards

GB = 10**9
LAPTOP, CLUSTER = Memory(16 * GB, 16 * GB, 8, 0), Memory(1024 * GB, 64 * GB, 256, 0)


@pytest.mark.parametrize(
    ("images", "dims", "memory", "shards", "factory"),
    [
        (150_000, 897, LAPTOP, 1, "Flat"),
        (150_000, 12_288, LAPTOP, 1, "SQ8"),
        (10**6, 128, LAPTOP, 1, "IVF2048,SQ8"),
        (10**6, 897, LAPTOP, 1, "IVF2048,SQ8"),
        (5 * 10**7, 128, LAPTOP, 8, "RR128,IVF8192,PQ128x4fsr"),
        (10**7, 897, LAPTOP, 8, "RR900,IVF4096,PQ450x4fsr"),
        (10**7, 897, Memory(256 * GB, 256 * GB, 64, 4), 4, "Flat"),
        (10**9, 897, CLUSTER, 256, "RR900,IVF8192,PQ450x4fsr"),
        (10**9, 897, Memory(512 * GB, 64 * GB, 16, 0), 32, "RR904,IVF16384,PQ226x4fsr"),
    ],
)
def test_the_choice_follows_the_size_and_the_memory(images, dims, memory, shards, factory):
    manifest = SimpleNamespace(images=images, dims={"vector": dims}, config=load_config("vectors"))
    manifest.shards = [[]] * choose_shards(manifest, memory)
    assert (len(manifest.shards), choose_factory(manifest, {"vector": 1}, memory)) == (
        shards,
        factory,
    )
    assert faiss.index_factory(dims, factory).d == dims
