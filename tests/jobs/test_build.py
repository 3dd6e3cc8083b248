from collections import Counter

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import distindex
from distindex import DistindexError
from distindex.jobs.workspace import Workspace
from distindex.storage.commits import open_manifest
from distindex.storage.store import Store
from tests.helpers import PHOTOS, QUICK, photo, views, write_holidays

pytestmark = pytest.mark.usefixtures("in_process")


def build(sources, index, settings=None, **options):
    return distindex.build(sources, index, config="fisher", set=QUICK | (settings or {}), **options)


@pytest.fixture
def images_read(monkeypatch):
    """By step, the images that builds hand to extractors."""
    counts, run = Counter(), Workspace.run

    def counting(work, title, method, tasks):
        counts[title] += sum(task.images for task in tasks if not work.has(task.name))
        run(work, title, method, tasks)

    monkeypatch.setattr(Workspace, "run", counting)
    return counts


@pytest.mark.parametrize("count", [1, 3])
def test_the_smallest_collections_work(tmp_path, count):
    for name in PHOTOS[:count]:
        photo(name).save(tmp_path / f"{name}.png")
    assert build(tmp_path, tmp_path / "index", shards=2).images == count
    with distindex.open(tmp_path / "index") as index:
        copy, stranger = index.search([views(photo("astronaut"))[1], photo("coins")])
    assert copy.results[0].id == f"{tmp_path.name}/astronaut.png"
    assert len(copy.results) == count
    assert copy.results[0].score > stranger.results[0].score + 0.1


def test_each_stage_is_redone_only_when_its_own_inputs_change(tmp_path, holidays, images_read):
    own = write_holidays(tmp_path / "own", PHOTOS[:2])
    options = {"distractors": holidays, "overwrite": True}
    settings = {"training.images": 20, "training.vocabulary_images": 10}

    def work_for(**changes):
        images_read.clear()
        build(own, tmp_path / "index", settings, **options | changes)
        return +images_read

    assert work_for() == {
        "Sampling descriptors": 10,
        "Describing the sample": 20,
        "Describing images": 4 + 6,
    }
    assert not (tmp_path / "index/work").exists()
    assert work_for(overwrite=False) == {}
    settings["channels.dense3.weight"] = 2
    with pytest.raises(DistindexError, match="--overwrite"):
        work_for(overwrite=False)
    assert work_for(shards=5) == {}
    assert distindex.info(tmp_path / "index").shards == 5
    photo("rocket").save(own / "100000.jpg")
    assert work_for() == {"Describing images": 6}
    lost = open_manifest(Store(str(tmp_path / "index"))).segments[0].channels["dense3"]
    (tmp_path / "index" / lost.name).unlink()
    assert work_for(overwrite=False) == {"Describing images": 6}
    assert distindex.info(tmp_path / "index", verify=True).images == 30
    settings["channels.dense3.dims"] = 32
    assert work_for() == {"Describing the sample": 20, "Describing images": 4 + 6}


def test_every_row_is_indexed_or_listed_and_parquet_equals_files(tmp_path, holidays):
    good = [path.read_bytes() for path in sorted(holidays.iterdir())[:3]]
    cells = {
        "key": ["a", "null", "b", "html", "c", "cut"],
        "jpg": [good[0], None, good[1], b"<html>", good[2], good[0][:900]],
    }
    pq.write_table(pa.table(cells), tmp_path / "web.parquet")
    built = build([tmp_path / "web.parquet", holidays], tmp_path / "index")
    assert (built.images, built.skipped) == (27, 3)
    skipped = distindex.skipped(tmp_path / "index").to_pydict()
    assert (skipped["id"], skipped["row"]) == (["web/null", "web/html", "web/cut"], [1, 3, 5])
    with distindex.open(tmp_path / "index", set={"evaluation.copies": 81}) as index:
        [answer] = index.search(good[1], k=2)
        assert {hit.id for hit in answer.results} == {"web/b", "holidays/100001.jpg"}
        assert answer.results[1].score > 0.999
        assert index.evaluate("copies").recall[5] > 0.9


def test_a_source_of_junk_fails_early(tmp_path):
    pq.write_table(pa.table({"jpg": [b"<html>"] * 5000}), tmp_path / "junk.parquet")
    with pytest.raises(DistindexError, match=r"64 of 64 images .* not an image"):
        build(tmp_path / "junk.parquet", tmp_path / "index")
    with pytest.raises(DistindexError, match="has not finished"):
        distindex.info(tmp_path / "index")


def test_a_build_that_would_fill_the_disk_is_refused(tmp_path, holidays, monkeypatch):
    monkeypatch.setattr(Store, "free_bytes", lambda store: 1000)
    with pytest.raises(DistindexError, match="needs about"):
        build(holidays, tmp_path / "index")
