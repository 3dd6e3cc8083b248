import os
from contextlib import closing
from pathlib import Path

import pytest
import ray

from distindex import DistindexError
from distindex.cluster.faults import ATTEMPTS
from distindex.cluster.pool import Pool
from distindex.config import ResourceSettings

pytestmark = pytest.mark.usefixtures("ray_running")


def pool_of(size, num_cpus=0):
    @ray.remote(num_cpus=num_cpus)
    class Flaky:
        def start(self):
            pass

        def call(self, fault, value, failures, tally):
            """Fails the first `failures` times."""
            with Path(tally).open("a") as file:
                file.write(".")
            if Path(tally).stat().st_size > failures:
                return value
            if fault == "crash":
                os._exit(1)
            raise {"io": OSError("disk hiccup"), "user": DistindexError("your mistake")}[fault]

    return closing(Pool(Flaky.remote, lambda: size, 2, "test", ResourceSettings()))


@pytest.mark.parametrize("fault", ["crash", "io"])
def test_passing_faults_lose_no_work(tmp_path, fault):
    calls = [(value, int(value in (2, 7)), tmp_path / str(value)) for value in range(10)]
    with pool_of(2) as pool:
        assert sorted(pool.map(fault, calls)) == [(value, value) for value in range(10)]


@pytest.mark.parametrize(
    ("fault", "message", "attempts"),
    [
        ("crash", "keeps dying", ATTEMPTS),
        ("io", "disk hiccup", ATTEMPTS),
        ("user", "^your mistake$", 1),
    ],
)
def test_lasting_faults_end_with_their_cause(tmp_path, fault, message, attempts):
    with pool_of(1) as pool, pytest.raises(DistindexError, match=message):
        pool.call(fault, 0, 99, tmp_path / "tally")
    assert len((tmp_path / "tally").read_text()) == attempts


def test_actors_that_cannot_be_scheduled_hold_no_work_up(tmp_path):
    with pool_of(3, num_cpus=ray.cluster_resources()["CPU"]) as pool:
        assert len(list(pool.map("", [(value, 0, tmp_path / "tally") for value in range(9)]))) == 9


def test_few_calls_may_use_the_idle_actors_cores_up_to_a_limit():
    pool = Pool(None, lambda: 12, 2, "test", ResourceSettings(), most_threads=8)
    assert [pool.threads_for(calls) for calls in (1, 2, 5, 7, 100)] == [8, 6, 2, 1, 1]
