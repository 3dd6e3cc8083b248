"""A real cluster of separate Ray nodes, with a head that offers no core, and MinIO for storage."""

import json
import os
import signal
import subprocess
import sys
import tempfile
from contextlib import ExitStack
from pathlib import Path

import pytest

import distindex
from distindex.cluster.connect import QUIET_ENVIRONMENT
from distindex.storage.store import Store
from tests import fragile
from tests.helpers import QUICK, assert_same_index, run, upload
from tests.servers import RAY, faulty_proxy, free_port, is_listening, kill, running, wait_until

# Dies as soon as the first call of the given name has come back.
DYING_DRIVER = """
import os, signal, sys
from distindex.cli.main import main
from distindex.cluster import pool, shards
from distindex.jobs import build

fatal, original_map, original_ask = sys.argv.pop(1), pool.Pool.map, shards.ask_each

def reach(stage):
    if stage == fatal:
        os.kill(os.getpid(), signal.SIGKILL)

def dying_map(self, method, calls, *args, **options):
    for result in original_map(self, method, calls, *args, **options):
        reach(method + ("-final" if method == "write_vectors" and calls[0][1].projections else ""))
        yield result

pool.Pool.map = dying_map
shards.ask_each = lambda *args: reach(args[2]) or original_ask(*args)
build.clear_up = lambda store: reach("committed")
main()
"""

# `ray start` refuses to add a node to a cluster that listens on loopback only.
NODE = """
import signal, sys
from ray._private import node, parameter

settings = parameter.RayParams(
    gcs_address=sys.argv[1], num_cpus=1, num_gpus=0, resources={"TPU": 0},
    object_store_memory=300_000_000, dashboard_agent_listen_port=0, include_log_monitor=False,
)
node.Node(settings, head=False, shutdown_at_exit=False, spawn_reaper=False)
signal.pause()
"""


class Cluster(ExitStack):
    def __init__(self, root):
        super().__init__()
        self.folder = Path(
            self.enter_context(
                tempfile.TemporaryDirectory(prefix="ray", dir="/tmp", ignore_cleanup_errors=True)
            )
        )
        (self.folder / "ray_bootstrap_config.yaml").write_text(
            "{}"
        )  # else the head asks a metadata address
        port, self.dashboard_port = free_port(), free_port()
        self.address = f"127.0.0.1:{port}"
        self.environment = (
            os.environ
            | QUIET_ENVIRONMENT
            | {"RAY_AUTH_TOKEN": "token", "PYTHONPATH": str(root), "RAY_TMPDIR": str(self.folder)}
        )
        self.environment["PATH"] = f"{Path(RAY).parent}:{os.environ['PATH']}"
        head = (
            "--head",
            "--block",
            "--num-cpus=0",
            "--num-gpus=0",
            '--resources={"TPU": 0}',
            "--object-store-memory=300000000",
        )
        ports = (
            f"--port={port}",
            f"--dashboard-port={self.dashboard_port}",
            f"--ray-client-server-port={free_port()}",
            "--min-worker-port=0",
            "--max-worker-port=0",
        )
        self._start(RAY, "start", *head, *ports)

    def add_node(self):
        return self._start(sys.executable, "-c", NODE, self.address)

    def run(self, *arguments, variables=None, **options):
        return run(
            *arguments,
            "--address",
            self.address,
            env=self.environment | (variables or {}),
            **options,
        )

    def _start(self, *command):
        """Nodes have a home of their own, without the weights that the driver has."""
        home = {
            "HOME": str(self.folder),
            "HF_HOME": str(self.folder),
            "HF_HUB_CACHE": str(self.folder),
            "HF_HUB_OFFLINE": "1",
            "DISTINDEX_CACHE": str(self.folder / "cache"),
        }
        return self.enter_context(
            running(*command, env=self.environment | home, stdout=subprocess.DEVNULL)
        )


@pytest.fixture(scope="module")
def empty_cluster(minio, pytestconfig):
    with Cluster(pytestconfig.rootpath) as cluster:
        wait_until(lambda: is_listening(cluster.dashboard_port))
        yield cluster


def options_of(settings):
    return [f"--set={key}={value}" for key, value in settings.items()]


def test_a_build_waits_for_a_first_node_takes_on_another_and_outlives_the_first(
    empty_cluster, bucket, tmp_path
):
    cluster, images = (
        empty_cluster,
        upload(fragile.write_images(tmp_path / "images", 96), f"{bucket}/images"),
    )
    (gate := tmp_path / "gate").mkdir()
    (tmp_path / "config.yaml").write_text(json.dumps(fragile.settings(gate=str(gate))))
    build = "build", images, "--config", tmp_path / "config.yaml", "--index"
    impatient = cluster.run(*build, f"{bucket}/index", "--set=resources.wait_seconds=1")
    assert (impatient.returncode, "No node with a CPU joined" in impatient.stderr) == (2, True)

    def await_extractors(driver, count):
        wait_until(lambda: len(list(gate.iterdir())) == count or driver.poll())
        assert driver.poll() is None, driver.stderr.read()

    command = (
        sys.executable,
        "-m",
        "distindex",
        *build,
        f"{bucket}/index",
        "--address",
        cluster.address,
    )
    with running(*command, env=cluster.environment, stderr=subprocess.PIPE, text=True) as driver:
        assert any("Waiting" in line for line in driver.stderr)
        first = cluster.add_node()
        await_extractors(driver, 1)
        second = cluster.add_node()
        await_extractors(driver, 2)
        kill(first)
        (gate / "open").touch()
        assert driver.wait(240) == 0, driver.stderr.read()
    assert cluster.run(*build, tmp_path / "calm").returncode == 0
    assert_same_index(f"{bucket}/index", tmp_path / "calm")
    kill(second)


@pytest.fixture(scope="module")
def cluster(empty_cluster):
    for _ in range(2):
        empty_cluster.add_node()
    return empty_cluster


def test_ray_job_submit_and_the_ray_submit_script(
    cluster, bucket, holidays, dinov2_weights, pytestconfig
):
    photos, index = upload(holidays, f"{bucket}/holidays"), f"{bucket}/index"
    job = "distindex", "build", photos, "--index", index, "--shards=2", *options_of(QUICK)
    submit = (
        RAY,
        "job",
        "submit",
        f"--address=http://127.0.0.1:{cluster.dashboard_port}",
        "--",
        *job,
        f"--set=dinov2.weights={dinov2_weights}",
    )
    built = subprocess.run(submit, env=cluster.environment, capture_output=True, text=True)
    assert (built.returncode, "succeeded" in built.stdout) == (0, True), built.stdout + built.stderr

    # Only the driver can fetch the default weights, so the workers must get them from it.
    script = sys.executable, pytestconfig.rootpath / "deploy/submit.py"
    search = "search", index, f"{photos}/100100.jpg", "--json", "-k3", "--set=dinov2.weights=null"
    (cluster.folder / "cache").rename(cluster.folder / "earlier")
    found = subprocess.run(
        [*script, *search], env=cluster.environment, capture_output=True, text=True
    )
    assert {hit["id"][:13] for hit in json.loads(found.stdout)["results"]} == {"holidays/1001"}, (
        found.stderr
    )
    digest = distindex.info(index).weights["dinov2"]
    assert (cluster.folder / f"cache/files/{digest}.safetensors").exists()

    assert (
        cluster.run("evaluate", index, "--truth=holidays", "--out", f"{bucket}/report").returncode
        == 0
    )
    assert json.loads(Store(bucket).read("report/report.json"))["map"] > 0.9
    assert b"data:image/jpeg" in Store(bucket).read("report/report.html")


def test_the_driver_is_killed_in_each_stage(cluster, bucket, holidays, tmp_path):
    settings = QUICK | {"index.factory": "SQ8", "training.images": 20}
    build = (
        "build",
        holidays,
        "--config=fisher-128",
        "--workers=1",
        *options_of(settings),
        "--address",
        cluster.address,
        "--index",
    )
    stages = (
        "sample_descriptors",
        "fit_vocabularies",
        "write_vectors",
        "fit_projections",
        "write_vectors-final",
        "pack_segment",
        "distindex.search.approximate:fill",
        "propose",
        "committed",
    )
    for stage in stages:
        with pytest.raises(distindex.DistindexError):
            distindex.info(f"{bucket}/index")
        killed = subprocess.run(
            [sys.executable, "-c", DYING_DRIVER, stage, *build, f"{bucket}/index"],
            env=cluster.environment,
        )
        assert killed.returncode == -signal.SIGKILL, stage
    assert "up to date" in run(*build, f"{bucket}/index", env=cluster.environment).stderr
    assert not list(Store(f"{bucket}/index").list("work"))
    assert run(*build, tmp_path / "calm", env=cluster.environment).returncode == 0
    assert_same_index(f"{bucket}/index", tmp_path / "calm")


def test_paths_that_workers_cannot_see_are_named(cluster, bucket, tmp_path):
    """/proc/self/cwd is another folder in each process."""
    fragile.write_images(tmp_path / "images", 4)
    (tmp_path / "config.yaml").write_text(json.dumps(fragile.settings()))
    for source, index in (
        (tmp_path / "images", "/proc/self/cwd/index"),
        ("/proc/self/cwd/images", f"{bucket}/index"),
    ):
        result = cluster.run(
            "build", source, "--index", index, "--config", tmp_path / "config.yaml", cwd=tmp_path
        )
        assert (
            result.returncode,
            "cannot see" in result.stderr,
            "/proc/self/cwd/i" in result.stderr,
        ) == (2, True, True), result.stderr


def test_s3_errors_are_retried_and_never_taken_for_bad_images(minio, bucket, tmp_path):
    images, outage = upload(fragile.write_images(tmp_path / "images", 40), f"{bucket}/images"), True
    (tmp_path / "config.yaml").write_text(
        json.dumps(fragile.settings() | {"channels": {"pixels": {}}})
    )
    build = (
        "build",
        images,
        "--config",
        tmp_path / "config.yaml",
        "--workers=1",
        "--index",
        f"{bucket}/index",
    )

    def fault_of(method, path, number):
        if outage:
            return "refused" if path.endswith("007.png") else None
        return {0: "refused", 6: "cut short", 12: "answer lost"}.get(number % 20)

    with faulty_proxy(minio, fault_of) as endpoint:
        failed = run(
            *build, env=os.environ | {"AWS_ENDPOINT_URL": endpoint, "AWS_MAX_ATTEMPTS": "1"}
        )
        assert (failed.returncode, "007.png" in failed.stderr) == (2, True), failed.stderr
        outage = False
        assert run(*build, env=os.environ | {"AWS_ENDPOINT_URL": endpoint}).returncode == 0
    info = distindex.info(f"{bucket}/index", verify=True)
    assert (info.images, info.skipped) == (40, 0)
