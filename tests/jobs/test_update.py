import json
import os
import shutil

import numpy as np
import pyarrow.parquet as pq
import pytest

import distindex
from distindex import DistindexError
from distindex.jobs import update
from distindex.jobs.workspace import Workspace
from distindex.search.scoring import Queries
from distindex.storage import layout
from distindex.storage.commits import open_manifest
from distindex.storage.store import Store
from distindex.storage.vectors import unit_rows
from tests import fragile
from tests.helpers import assert_same_index, contents, cosines, group_of, write_vectors

pytestmark = pytest.mark.usefixtures("in_process")


@pytest.fixture
def described(monkeypatch):
    counts, run = [], Workspace.run

    def counting(work, title, method, tasks):
        counts.extend(task.images for task in tasks if not work.has(task.name))
        run(work, title, method, tasks)

    monkeypatch.setattr(Workspace, "run", counting)
    return counts


@pytest.mark.parametrize("seed", range(4))
def test_random_updates_agree_with_a_numpy_model(tmp_path, monkeypatch, seed):
    monkeypatch.setattr(layout, "IMAGES_PER_SHARD", 12)
    random, uri, model = np.random.default_rng(seed), tmp_path / "index", {}

    def offer(step, count):
        source, keys = f"s{random.integers(2)}", random.choice(60, count, replace=False).tolist()
        values = random.normal(size=(count, 6))
        model.update(
            {f"{source}/{key}": (row, step) for key, row in zip(keys, values, strict=True)}
        )
        path = write_vectors(tmp_path / f"{step}.parquet", keys, values, step=[step] * count)
        return f"{source}={path}"

    distindex.build(offer(0, 20), uri, shards=1 + seed, keep_columns="step")
    for step in range(1, 45):
        if random.random() < 0.6 or not model:
            before, count = len(model), int(random.choice([1, 1, 2, 5, 40]))
            change = distindex.add(uri, offer(step, count))
            assert (change.added, change.replaced) == (len(model) - before, count - change.added)
        else:
            gone = random.permutation(list(model))[: random.choice([1, 1, 3, 25, 200])].tolist()
            assert distindex.remove(uri, gone).removed == len([model.pop(name) for name in gone])
        manifest = open_manifest(store := Store(str(uri)))
        group, query = group_of(store, manifest), random.normal(size=(1, 6))
        found = group.search(Queries.in_space({"vector": unit_rows(query)}, {"vector": 1}), 500)
        scores = cosines(query, [row for row, _ in model.values()])[0] if model else []
        assert next(found.hits(500)) == sorted(
            zip(model, scores, strict=True), key=lambda hit: -hit[1]
        )
        kept = group.records(found.addresses[0], ["kept"])["kept"].to_pylist()
        assert [json.loads(one)["step"] for one in kept] == [
            model[name][1] for name in found.ids[0]
        ]
        assert (
            sum(piece.length for shard in manifest.shards for piece in shard) <= len(model) / 0.75
        )
        assert max(map(len, manifest.shards)) <= 2 * (layout.MOST_SMALL_SLICES + 1)
    assert distindex.info(uri, verify=True).images == len(model)


@pytest.fixture
def pictures(tmp_path):
    """40 images in an index whose channel is whole, so that it needs no training."""
    (tmp_path / "config.yaml").write_text(
        json.dumps(fragile.settings() | {"channels": {"pixels": {}}})
    )
    folder = fragile.write_images(tmp_path / "2023/photos", 40)
    (folder / "broken.png").write_text("text")
    distindex.build(folder, tmp_path / "index", config=tmp_path / "config.yaml")
    return folder, tmp_path / "index"


def add(uri, *sources, **options):
    return distindex.add(uri, sources, trust_code=True, **options)


def test_only_what_has_changed_is_described(pictures, described, tmp_path):
    folder, uri = pictures
    os.utime(folder / "001.png", (0, 0))
    assert (add(uri, folder).unchanged, described, open_manifest(Store(str(uri))).number) == (
        41,
        [],
        1,
    )

    new = fragile.write_images(tmp_path / "new", 3, seed=1)
    for number, name in enumerate(("002.png", "broken.png", "new.png")):
        shutil.copy(new / f"{number:03d}.png", folder / name)
    (folder / "003.png").write_text("no longer an image")
    change = add(uri, folder)
    assert (change.added, change.replaced, change.unreadable, sum(described)) == (2, 1, 1, 4)
    assert distindex.skipped(uri)["id"].to_pylist() == ["photos/003.png"]
    distindex.build(new, tmp_path / "other", config=tmp_path / "config.yaml")
    stored = dict(zip(*contents(uri), strict=True))
    assert (stored["photos/002.png"] == contents(tmp_path / "other")[1][0]).all()
    assert "photos/003.png" in stored

    described.clear()
    assert (add(uri, tmp_path / "other").added, add(uri, tmp_path / "other").unchanged) == (3, 3)


def test_removed_images_stay_out_until_they_are_asked_for(pictures, tmp_path):
    folder, uri = pictures
    (tmp_path / "ids.txt").write_bytes(
        b"\xef\xbb\xbfphotos/001.png\r\n\r\nphotos/002.png \r\nphotos/broken.png"
    )
    change = distindex.remove(uri, "photos/000.png", from_file=tmp_path / "ids.txt")
    assert (change.removed, change.images, change.skipped) == (3, 37, 0)
    assert distindex.remove(uri, "photos/000.png").removed == 0
    assert distindex.build(folder, uri, config=tmp_path / "config.yaml").images == 37
    os.utime(folder / "001.png", (0, 0))
    assert add(uri, folder).left_out == 4
    assert add(uri, folder / "000.png").images == 38
    assert add(uri, folder, restore=True).images == 40
    with pytest.raises(DistindexError, match=r"Nothing was removed. Did you mean photos/005.png"):
        distindex.remove(uri, ["photos/004.png", "005"])
    assert distindex.info(uri).images == 40


def test_a_known_name_from_a_new_place_must_be_meant(pictures, tmp_path):
    other = fragile.write_images(tmp_path / "2024/photos", 2, seed=1)
    with pytest.raises(DistindexError, match="OTHER=SOURCE"):
        add(pictures[1], other)
    assert add(pictures[1], f"y24={other}").added == 2
    assert add(pictures[1], f"photos={other}").replaced == 2


def test_an_interrupted_add_changes_nothing_and_continues_and_a_rival_cannot_also_win(
    pictures, described, monkeypatch, tmp_path
):
    uri, commit = pictures[1], update.commit
    more = fragile.write_images(tmp_path / "more", 20, seed=1)

    def lose_the_race(store, manifest):
        monkeypatch.setattr(update, "commit", commit)
        monkeypatch.setattr(update, "clear_up", lambda store: None)
        distindex.remove(uri, "photos/000.png")
        commit(store, manifest)

    monkeypatch.setattr(update, "commit", lose_the_race)
    with pytest.raises(DistindexError, match="Another command changed"):
        add(uri, more)
    assert distindex.info(uri, verify=True).images == 39
    assert (add(uri, more).images, sum(described)) == (59, 20)


def test_a_provisional_model_is_refitted_if_its_images_are_still_there(tmp_path, caplog):
    (config := tmp_path / "config.yaml").write_text(json.dumps(fragile.settings()))
    few, more = (
        fragile.write_images(tmp_path / name, count, count)
        for name, count in (("few", 4), ("more", 40))
    )
    assert distindex.build(few, tmp_path / "index", config=config).provisional
    distindex.remove(tmp_path / "index", "few/003.png")
    (few / "003.png").unlink()
    shutil.copytree(tmp_path / "index", tmp_path / "orphan")

    change = add(tmp_path / "index", more)
    assert (change.added, change.training.images, change.provisional) == (40, 43, False)
    distindex.build([few, more], tmp_path / "fresh", config=config)
    (ids, values), (fresh_ids, fresh) = contents(tmp_path / "index"), contents(tmp_path / "fresh")
    assert values[np.argsort(ids)] == pytest.approx(fresh[np.argsort(fresh_ids)], abs=0.01)

    shutil.rmtree(few)
    change = add(tmp_path / "orphan", more)
    assert (change.images, change.training.images) == (43, 4)
    assert "fitted on only 4 images, is kept" in caplog.text


def test_ingest_and_export_carry_ids_bytes_and_columns(pictures, tmp_path):
    folder, uri = pictures
    (folder / "empty.png").touch()
    assert dict(distindex.ingest(folder, tmp_path / "packed/photos")) == {
        "images": 42,
        "files": 1,
        "unreadable": 1,
    }
    packed = pq.read_table(tmp_path / "packed/photos").to_pydict()
    assert packed["image"] == [(folder / name).read_bytes() or None for name in packed["id"]]
    distindex.build(tmp_path / "packed/photos", tmp_path / "same", config=tmp_path / "config.yaml")
    assert_same_index(tmp_path / "same", uri)
    for out, cause in (
        (tmp_path / "packed/photos", "--overwrite"),
        (uri, "holds other files"),
    ):
        with pytest.raises(DistindexError, match=cause):
            distindex.ingest(folder / "000.png", out)
    (tmp_path / "link.parquet").symlink_to(tmp_path / "packed/photos/part-00000.parquet")
    for source in ("packed", "link.parquet"):
        with pytest.raises(DistindexError, match="outside it"):
            distindex.ingest(tmp_path / source, tmp_path / "packed/photos", overwrite=True)

    write_vectors(
        tmp_path / "shop.parquet",
        ["a", "b", "c"],
        np.eye(3),
        sku=["007", None, "x"],
        score=[1, 2, 3],
    )
    distindex.build(tmp_path / "shop.parquet", tmp_path / "shop", keep_columns=["sku", "score"])
    distindex.remove(tmp_path / "shop", "shop/c")
    for out in ("exported", "exported.parquet") * 2:
        distindex.export(tmp_path / "shop", tmp_path / out)
        assert pq.read_table(
            tmp_path / out, columns=["id", "vector", "sku", "source_score"]
        ).to_pylist() == [
            {"id": "shop/a", "vector": [1, 0, 0], "sku": "007", "source_score": 1},
            {"id": "shop/b", "vector": [0, 1, 0], "sku": None, "source_score": 2},
        ]
    with pytest.raises(DistindexError, match="did not write it"):
        distindex.export(tmp_path / "shop", tmp_path / "shop.parquet")


def test_no_other_way_of_adding_brings_a_removed_image_back_or_one_in_twice(pictures, tmp_path):
    folder, uri = pictures
    add(uri, more := fragile.write_images(folder / "more", 2, seed=1))
    distindex.remove(uri, ["more/000.png", "more/001.png"])
    distindex.build(uri, uri, shards=2, overwrite=True, trust_code=True)
    assert add(uri, more).left_out == 2
    add(uri, folder)
    fragile.write_images(folder / "sub", 1, seed=2)
    add(uri, folder)
    with pytest.raises(DistindexError, match=r"has photos/sub/000\.png already"):
        add(uri, folder / "sub")

    source = write_vectors(tmp_path / "shop/a.parquet", ["a", "b"], np.eye(2), sku=[1, 2]).parent
    distindex.build(source, tmp_path / "vectors")
    distindex.export(tmp_path / "vectors", source / "exported")
    assert add(tmp_path / "vectors", source).unchanged == 2
    for arguments, options, cause in (
        (source, {"id_column": "sku"}, "added again"),
        (source / "a.parquet", {}, "part of the source"),
    ):
        with pytest.raises(DistindexError, match=cause):
            add(tmp_path / "vectors", arguments, **options)
