"""Ray schedules made-up GPUs as it does real ones."""

from collections import Counter
from functools import partial

import numpy as np
import ray

from distindex.cluster.crew import Crew
from distindex.config import ResourceSettings
from distindex.config_files import load_config
from distindex.storage.commits import claim
from tests.helpers import manifest_of, unit_rows
from tests.servers import wait_until


def gpus_of(actors):
    asked = [actor.__ray_call__.remote(lambda _: ray.get_gpu_ids()) for actor in actors]
    return Counter(int(gpu) for gpus in ray.get(asked, timeout=120) for gpu in gpus)


def of_pool(pool):
    pool.warm_up(99)
    return gpus_of(pool._starting.values())


def test_actors_share_out_the_gpus_and_leave_room_for_each_other(store, monkeypatch):
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    monkeypatch.setattr(ray, "init", partial(ray.init, num_cpus=8, num_gpus=2))
    config = load_config("fisher")
    claim(store)
    manifest = manifest_of(
        store, ["a", "b"], {"dense3": unit_rows(np.random.default_rng(0), 2, 4)}, shards=2
    )

    with Crew(config.resources, None, None) as crew:
        with crew.shards(store, manifest) as shards:
            assert gpus_of(shards.ask_all.args[0]) == {0: 1, 1: 1}
        with (
            Crew(ResourceSettings(shards_on_gpus=False), None, None) as other,
            other.shards(store, manifest) as shards,
        ):
            assert not gpus_of(shards.ask_all.args[0])
        with Crew(config.resources, 1, None) as other:
            assert of_pool(other.extractors(store, config, pinned=True).pool).total() == 2
        wait_until(lambda: ray.available_resources().get("GPU") == 2)
        assert of_pool(crew.extractors(store, config, pinned=True).pool) == {0: 2, 1: 2}
        assert of_pool(crew.trainer(store, config)).total() == 1
        with crew.shards(store, manifest) as shards:
            assert shards.ids(np.array([1, 0])).tolist() == ["b", "a"]
