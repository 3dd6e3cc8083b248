from collections import Counter
from functools import partial

import numpy as np
import ray

from distindex.cluster import placement
from distindex.cluster.connect import connect
from distindex.config_files import load_config
from tests.helpers import manifest_of, unit_rows


def test_extractors_share_out_the_gpus_and_leave_room_for_the_others(store, monkeypatch):
    """Ray schedules made-up GPUs as it does real ones."""
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    monkeypatch.setattr(ray, "init", partial(ray.init, num_cpus=8, num_gpus=2))
    config = load_config("fisher")
    manifest = manifest_of(
        store, ["a", "b"], {"dense3": unit_rows(np.random.default_rng(0), 2, 4)}, shards=2
    )

    def gpus_of(pool):
        pool.warm_up(99)
        asked = [
            actor.__ray_call__.remote(lambda _: ray.get_gpu_ids())
            for actor in pool._starting.values()
        ]
        return Counter(int(gpu) for [gpu] in ray.get(asked, timeout=120))

    with connect():
        with (
            placement.extractors(store, config, workers=None) as pool,
            placement.trainer(store, config) as trainer,
        ):
            assert gpus_of(pool) == {0: 2, 1: 2}
            assert gpus_of(trainer).total() == 1
            with placement.shards(store, manifest) as shards:
                assert shards.ids(np.array([1, 0])).tolist() == ["b", "a"]
        with placement.extractors(store, config, workers=1) as pool:
            assert gpus_of(pool).total() == 2
