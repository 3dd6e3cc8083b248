import hashlib
import os
import pickle

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from distindex import DistindexError
from distindex.config import ImageSettings
from distindex.errors import UnreadableImageError
from distindex.images.exclusions import Exclusions
from distindex.images.listing import INDEX_MARKER
from distindex.images.sources import open_sources
from distindex.images.stored import read_stored


def touch(root, *names):
    for name in names:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(os.fsencode(name))


def records(*specs, **options):
    units = [unit for source in open_sources(specs, **options) for unit in source.units]
    return [record for unit in units for record in pickle.loads(pickle.dumps(unit)).read()]


def ids(*specs, **options):
    return [record.id for record in records(*specs, **options)]


def table_file(path, row_group_size=None, **columns):
    path.parent.mkdir(exist_ok=True)
    pq.write_table(pa.table(columns), path, row_group_size=row_group_size)
    return path


def test_a_folder_gives_its_images_and_nothing_else(tmp_path):
    touch(
        tmp_path / "pics",
        "b [1].JPG",
        "a/é.png",
        "notes.txt",
        "._b.jpg",
        ".git/c.jpg",
        f"idx/{INDEX_MARKER}",
        "idx/x.parquet",
    )
    (tmp_path / "pics/a/again").symlink_to(tmp_path / "pics")
    assert ids(f"{tmp_path}/pics/") == ["pics/a/é.png", "pics/b [1].JPG"]
    assert ids(f"{tmp_path}/pics/[ai]*/*.p*") == ["pics/a/é.png"]


def test_odd_files_are_listed_and_can_be_found_again(tmp_path):
    touch(tmp_path, os.fsdecode(b"caf\xe9.jpg"))
    (tmp_path / "loop.jpg").symlink_to("loop.jpg")
    assert open_sources([tmp_path])[0].units[0].key
    old, loop = records(tmp_path)
    row = {"location": old.location, "row": None, "sha256": hashlib.sha256(old.load()).digest()}
    assert read_stored(row, ImageSettings()) == b"caf\xe9.jpg"
    with pytest.raises(UnreadableImageError, match="link"):
        loop.load()


def test_a_file_and_a_row_cannot_share_an_id(tmp_path):
    touch(tmp_path, "a.jpg")
    table_file(tmp_path / "rows.parquet", file_name=["a.jpg"], image=[b"x"])
    with pytest.raises(DistindexError, match="both a file and a Parquet row"):
        ids(tmp_path)


def test_only_an_images_extension_may_be_left_out_of_an_excluded_key(tmp_path):
    (tmp_path / "keys").write_text("SKU-17")
    assert Exclusions(tmp_path / "keys").positions(["s/SKU-17.1", "s/SKU-17", "s/SKU-17.JPG"]) == [
        1,
        2,
    ]


def test_files_globs_and_names(tmp_path, monkeypatch):
    touch(
        tmp_path,
        "pics/a.jpg",
        "pics/b.jpg",
        "pics/sub/c.jpg",
        "dt=2024/d.jpg",
        os.fsdecode(b"old/\xe9.jpg"),
    )
    monkeypatch.chdir(tmp_path)
    assert ids("pics/b.jpg", "pics/a.jpg") == ["pics/a.jpg", "pics/b.jpg"]
    assert ids("pics/*/*.jpg") == ["pics/sub/c.jpg"]
    assert ids("mine=pics/sub") == ["mine/c.jpg"]
    assert ids("dt=2024") == ["dt=2024/d.jpg"]
    assert ids("old") == ["old/\\xe9.jpg"]


def test_mistakes_are_named(tmp_path):
    touch(tmp_path, "empty/notes.txt", "bad.parquet")
    for name, message in (
        ("nowhere", "does not exist"),
        ("empty", "no images"),
        ("bad.parquet", "bad.parquet is not"),
    ):
        with pytest.raises(DistindexError, match=message):
            open_sources([tmp_path / name])


def test_a_units_key_follows_its_files(tmp_path):
    touch(tmp_path, "a.jpg")
    before = open_sources([tmp_path])[0].units[0].key
    assert open_sources([tmp_path])[0].units[0].key == before
    (tmp_path / "a.jpg").write_bytes(b"another picture")
    assert open_sources([tmp_path])[0].units[0].key != before


@pytest.mark.parametrize("row_group_size", [1, 7, 100, None])
def test_parquet_units_are_small_and_cover_every_row_in_any_order(tmp_path, row_group_size):
    images = [f"image {row}".encode() for row in range(300)]
    [source] = open_sources([table_file(tmp_path / "set.parquet", row_group_size, jpg=images)])
    assert max(map(len, source.units)) <= 16
    units = source.units[::2] + source.units[1::2][::-1]
    found = sorted(
        (record.row, record.id, record.load()) for unit in units for record in unit.read()
    )
    assert found == [(row, f"set/set.parquet/{row}", image) for row, image in enumerate(images)]
    assert [record.load() for record in source.units[0].select([1, 9]).read()] == [
        images[1],
        images[9],
    ]


def test_hugging_face_and_img2dataset_need_no_options(tmp_path):
    hub = table_file(
        tmp_path / "hub.parquet", image=[{"bytes": b"1", "path": "cat.jpg"}], label=[3]
    )
    assert [(record.id, record.load()) for record in records(hub)] == [("hub/cat.jpg", b"1")]
    table_file(tmp_path / "web/0.parquet", key=["007", "008"], url=["a", "b"], jpg=[b"1", None])
    good, failed = records(tmp_path / "web")
    assert (good.id, good.load(), failed.id) == ("web/007", b"1", "web/008")
    with pytest.raises(UnreadableImageError, match="empty"):
        failed.load()


def test_repeated_ids_never_merge_rows(tmp_path):
    for name in "ab":
        table_file(tmp_path / f"set/{name}.parquet", id=[1], sku=[name], image=[b"x"])
    assert ids(tmp_path / "set") == ["set/a.parquet/0", "set/b.parquet/0"]
    assert ids(tmp_path / "set", id_column="sku") == ["set/a", "set/b"]
    with pytest.raises(DistindexError, match="repeat, such as '1'"):
        ids(tmp_path / "set", id_column="id")
    with pytest.raises(DistindexError, match="It has: id, sku, image"):
        ids(tmp_path / "set", id_column="name")


def test_an_ambiguous_image_column_must_be_chosen(tmp_path):
    path = table_file(tmp_path / "set.parquet", left=[b"l"], right=[b"r"])
    with pytest.raises(DistindexError, match="left, right"):
        ids(path)
    assert [record.load() for record in records(path, image_column="right")] == [b"r"]
