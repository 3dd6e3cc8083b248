"""Each fault ends in the index of an undisturbed build, or in an error with the old one intact."""

import json
import os
import shutil
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import psutil
import pytest
import torch
from PIL import Image

import distindex
from distindex import DistindexError
from distindex.storage.commits import open_manifest
from distindex.storage.store import Store
from distindex.workers.memory import MemoryGuard
from tests import fragile
from tests.helpers import assert_same_index, contents, run
from tests.servers import running, wait_until


def config_file(folder, **options):
    (folder / "config.yaml").write_text(json.dumps(fragile.settings(**options)))
    return folder / "config.yaml"


@pytest.fixture(scope="module")
def calm(tmp_path_factory, ray_running):
    root = tmp_path_factory.mktemp("calm")
    distindex.build(
        fragile.write_images(root / "images", 64),
        root / "index",
        config=config_file(root),
        shards=2,
    )
    return root


def own_actor(name):
    for process in psutil.Process().children(recursive=True):
        with suppress(psutil.Error):
            if " ".join(process.cmdline()).startswith(f"ray::{name}"):
                return process


def test_an_extractor_and_the_trainer_are_killed(calm, tmp_path):
    (gate := tmp_path / "gate").mkdir()
    with ThreadPoolExecutor() as threads:
        build = threads.submit(
            distindex.build,
            calm / "images",
            tmp_path / "index",
            config=config_file(tmp_path, gate=str(gate)),
        )
        try:
            os.kill(int(wait_until(lambda: next(gate.iterdir(), None)).name), signal.SIGKILL)
            wait_until(lambda: own_actor("TrainerActor")).kill()
        finally:
            (gate / "open").touch()
        assert build.result().skipped == 0
    assert_same_index(tmp_path / "index", calm / "index")


def test_a_killed_shard_is_not_left_out_and_a_damaged_file_is_named(calm, tmp_path):
    uri, queries = (
        shutil.copytree(calm / "index", tmp_path / "index"),
        contents(calm / "index")[1][0],
    )
    with distindex.open(uri) as index:
        expected = index.search(queries, k=64)
        own_actor("ShardActor").kill()
        assert index.search(queries, k=64) == expected
        assert len(expected[0].results) == 64
    damaged = uri / open_manifest(Store(str(uri))).segments[0].channels["pixels"].name
    damaged.write_bytes(damaged.read_bytes()[:-1] + b"?")
    with (
        distindex.open(uri) as index,
        pytest.raises(DistindexError, match=f"{damaged.name} .* damaged"),
    ):
        index.search(queries)


def test_images_that_kill_or_hang_their_worker_are_isolated_and_listed(calm, tmp_path):
    images = shutil.copytree(calm / "images", tmp_path / "images")
    for name, colour in (("010-kills", fragile.KILLS), ("011-hangs", fragile.HANGS)):
        Image.new("RGB", (8, 8), colour).save(images / f"{name}.png")
    distindex.build(
        images,
        tmp_path / "index",
        model=calm / "index",
        trust_code=True,
        set={"resources.hang_seconds": 2},
    )
    listed = distindex.skipped(tmp_path / "index").to_pydict()
    assert listed["id"] == ["images/010-kills.png", "images/011-hangs.png"]
    assert [reason.split()[1] for reason in listed["reason"]] == ["kills", "hangs"]
    assert_same_index(tmp_path / "index", calm / "index")


def test_ctrl_c_ends_a_build_that_then_continues_in_little_gpu_memory(calm, tmp_path):
    (gate := tmp_path / "gate").mkdir()
    arguments = (
        "build",
        calm / "images",
        "--index",
        tmp_path / "index",
        "--config",
        config_file(tmp_path, gate=str(gate)),
    )
    with running(
        sys.executable, "-m", "distindex", *arguments, stderr=subprocess.PIPE, text=True
    ) as driver:
        extractor = int(wait_until(lambda: next(gate.iterdir(), None)).name)
        os.killpg(driver.pid, signal.SIGINT)  # as a terminal sends it
        assert "Traceback" not in driver.communicate(timeout=60)[1]
        assert driver.returncode == 130
        wait_until(
            lambda: (
                not psutil.pid_exists(extractor) or psutil.Process(extractor).status() == "zombie"
            )
        )
    (gate / "open").touch()
    assert run(*arguments, env=os.environ | {"FRAGILE_MOST_IMAGES": "3"}).returncode == 0
    assert_same_index(tmp_path / "index", calm / "index")


def test_no_memory_for_even_one_image_is_a_clear_error():
    def compute(images):
        raise torch.OutOfMemoryError

    with pytest.raises(OSError, match="extractors_per_gpu"):
        MemoryGuard().in_batches(compute, range(9))


def test_a_full_disk_leaves_the_old_index_and_the_work_goes_on_once_there_is_room(calm, tmp_path):
    """The disk fills after the build has checked for room."""
    (disk := tmp_path / "disk").mkdir()
    if subprocess.run(
        ["mount", "-t", "tmpfs", "-o", "size=4m", "none", disk], capture_output=True
    ).returncode:
        pytest.skip("only root can mount a small disk")
    try:
        (gate := tmp_path / "gate").mkdir()
        uri, options = (
            shutil.copytree(calm / "index", disk / "index"),
            {"config": config_file(tmp_path, gate=str(gate)), "overwrite": True},
        )
        with ThreadPoolExecutor() as threads:
            build = threads.submit(distindex.build, calm / "images", uri, **options)
            with suppress(OSError):
                wait_until(lambda: any(gate.iterdir()))
                (disk / "ballast").write_bytes(bytes(5 << 20))
            (gate / "open").touch()
            with pytest.raises(DistindexError, match="No space left"):
                build.result()
        assert distindex.info(uri, verify=True).shards == 2
        (disk / "ballast").unlink()
        assert distindex.build(calm / "images", uri, **options).shards == 1
        assert_same_index(uri, calm / "index")
    finally:
        subprocess.run(["umount", "--lazy", disk], check=True)


def test_a_damaged_parquet_file_stops_the_build_by_name_and_finished_work_is_kept(
    calm, tmp_path, caplog
):
    distindex.ingest(calm / "images", tmp_path / "set")
    more = fragile.write_images(tmp_path / "more", 900, seed=1)
    distindex.ingest(more, tmp_path / "late")
    part = tmp_path / "late/part-00000.parquet"
    whole, sources = part.read_bytes(), [tmp_path / "set", tmp_path / "late"]
    part.write_bytes(whole[:-20_000] + bytes(100) + whole[-19_900:])
    with pytest.raises(DistindexError, match=r"late/part-00000\.parquet is not a readable"):
        distindex.build(sources, tmp_path / "index", model=calm / "index", trust_code=True)
    with pytest.raises(DistindexError, match="has not finished"):
        distindex.info(tmp_path / "index")
    part.write_bytes(whole)
    assert (
        distindex.build(sources, tmp_path / "index", model=calm / "index", trust_code=True).images
        == 964
    )


def test_what_can_never_be_met_is_an_error(calm, tmp_path):
    options = {"model": calm / "index", "trust_code": True}
    if not torch.cuda.is_available():
        with pytest.raises(DistindexError, match="no GPU to work on"):
            distindex.build(
                calm / "images", tmp_path / "index", set={"resources.device": "gpu"}, **options
            )
