import hashlib
import io
import json
import os
import pickle
import tarfile
import tracemalloc

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from distindex import DistindexError
from distindex.config import ImageSettings
from distindex.errors import UnreadableImageError
from distindex.images.exclusions import Exclusions
from distindex.images.listing import Listing
from distindex.images.records import Columns
from distindex.images.sources import open_listing, open_sources
from distindex.images.stored import read_stored
from distindex.storage.store import INDEX_MARKER


def touch(root, *names):
    for name in names:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(os.fsencode(name))


def records(*specs, image_column=None, id_column=None, keep=()):
    units = [
        unit
        for source in open_sources(specs, Columns(image_column, id_column, keep))
        for unit in source.units
    ]
    return [record for unit in units for record in pickle.loads(pickle.dumps(unit)).read()]


def ids(*specs, **options):
    return [record.row["id"] for record in records(*specs, **options)]


def table_file(path, /, row_group_size=None, **columns):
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
        f"idx/data/{'0' * 64}.parquet",
    )
    (tmp_path / "pics/a/again").symlink_to(tmp_path / "pics")
    assert ids(f"{tmp_path}/pics/") == ["pics/a/é.png", "pics/b [1].JPG"]
    assert ids(f"{tmp_path}/pics/[ai]*/*.p*") == ["pics/a/é.png"]


def test_odd_files_are_listed_and_can_be_found_again(tmp_path):
    touch(tmp_path, os.fsdecode(b"caf\xe9.jpg"))
    (tmp_path / "loop.jpg").symlink_to("loop.jpg")
    assert open_sources([tmp_path])[0].units[0].key
    old, loop = records(tmp_path)
    row = {
        "location": old.row["location"],
        "row": None,
        "sha256": hashlib.sha256(old.load()).digest(),
    }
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
        (record.row["row"], record.row["id"], record.load())
        for unit in units
        for record in unit.read()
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
    assert [(record.row["id"], record.load()) for record in records(hub)] == [("hub/cat.jpg", b"1")]
    table_file(tmp_path / "web/0.parquet", key=["007", "008"], url=["a", "b"], jpg=[b"1", None])
    good, failed = records(tmp_path / "web")
    assert (good.row["id"], good.load(), failed.row["id"]) == ("web/007", b"1", "web/008")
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


def write_tar(path, members):
    path.parent.mkdir(exist_ok=True)
    with tarfile.open(path, "w") as tar:
        for name, data in members.items():
            member = tarfile.TarInfo(name)
            member.size = len(data)
            tar.addfile(member, io.BytesIO(data))
    return path


def outcomes(*specs, **options):
    """By id: the bytes, or the reason. Each image must also be found again from its row."""
    found = {}
    for record in records(*specs, **options):
        try:
            found[record.row["id"]] = data = record.load()
        except UnreadableImageError as error:
            found[record.row["id"]] = str(error)
        else:
            row = record.row | {"sha256": hashlib.sha256(data).digest()}
            assert read_stored(row, ImageSettings()) == data
    return found


def kept(*specs, **options):
    return [json.loads(record.row["kept"] or "{}") for record in records(*specs, **options)]


def test_webdataset_tars_beside_their_metadata(tmp_path):
    long = "deep/" * 30 + "é"
    write_tar(
        tmp_path / "web/0.tar",
        {
            "01.jpg": b"1",
            "01.json": b'{"sku": 7, "x": 0}',
            "01.cls": b"3\n",
            "._01.jpg": b"",
            "02.json": b"{",
        },
    )
    write_tar(tmp_path / "web/1.tar", {f"{long}.PNG": b"3" * 700})
    table_file(tmp_path / "web/0.parquet", key=["01"], url=["http://example.com/1.jpg"])
    assert outcomes(tmp_path / "web") == {
        "web/01": b"1",
        "web/02": "the sample has no image",
        f"web/{long}": b"3" * 700,
    }
    assert kept(tmp_path / "web", keep=("sku", "cls")) == [{"sku": 7, "cls": "3"}, {}, {}]
    assert ids(tmp_path / "web/0.tar") == ["0/01", "0/02"]

    again = write_tar(tmp_path / "web/2.tar", {"01.jpg": b"4", "05.jpg": b"5"})
    assert ids(tmp_path / "web")[::3] == ["web/0.tar/01.jpg", "web/2.tar/01.jpg"]
    for length in (1024, 1540):
        again.write_bytes(
            write_tar(again, {"01.jpg": b"4", "05.jpg": b"5" * 99}).read_bytes()[:length]
        )
        with pytest.raises(DistindexError, match=r"2\.tar is not a whole"):
            ids(tmp_path / "web")


def test_a_column_of_paths(tmp_path):
    touch(tmp_path, "pics/a.jpg", "pics/b.jpg")
    paths = [
        "pics/a.jpg",
        str(tmp_path / "pics/b.jpg"),
        "gone.jpg",
        None,
        "https://example.com/c.jpg",
    ]
    table = table_file(
        tmp_path / "list.parquet", id=list("abcde"), photo=paths, box=[[1.0, 2.0]] * 5
    )
    with pytest.raises(DistindexError, match="photo, box"):
        ids(table)
    assert outcomes(table, image_column="photo") == {
        "list/a": b"pics/a.jpg",
        "list/b": b"pics/b.jpg",
        "list/c": "a file that does not exist",
        "list/d": "the cell holds no path",
        "list/e": "only paths and s3:// URIs are read",
    }
    touch(tmp_path, "pics/c.jpg")
    assert len(ids(tmp_path)) == 3  # beside the images, it is their metadata
    hub = pa.array(
        [{"bytes": None, "path": "pics/a.jpg"}],
        pa.struct({"bytes": pa.binary(), "path": pa.string()}),
    )
    assert outcomes(table_file(tmp_path / "hub.parquet", image=hub)) == {
        "hub/pics/a.jpg": b"pics/a.jpg"
    }
    with pytest.raises(DistindexError, match="must be downloaded first"):
        ids(table_file(tmp_path / "urls.parquet", url=paths[4:]))


def test_a_partitioned_folder_as_spark_leaves_it(tmp_path):
    for year, key in ((2023, "a"), (2024, "b")):
        image = pa.array([key.encode()], pa.large_binary())
        table_file(
            tmp_path / f"dt={year}/part-0.parquet", id=[key], content=image, price=[year / 2]
        )
    table_file(tmp_path / "_temporary/part-0.parquet", id=["a"], content=[b"old"])
    table_file(tmp_path / "report/queries.parquet", query=["a.jpg"])
    touch(tmp_path, "_SUCCESS", "dt=2023/.part-0.parquet.crc", "report/report.html")
    assert outcomes(f"set={tmp_path}") == {"set/a": b"a", "set/b": b"b"}
    assert kept(tmp_path, keep=("dt", "price")) == [
        {"dt": "2023", "price": 1011.5},
        {"dt": "2024", "price": 1012},
    ]


def test_files_with_no_extension_count_if_nothing_else_does_and_a_pipe_is_not_opened(tmp_path):
    touch(tmp_path, "hashes/3f2a", "hashes/_SUCCESS", "pics/README", "pics/a.jpg", "a.dat")
    os.mkfifo(tmp_path / "pics/pipe.jpg")
    assert ids(tmp_path / "hashes", f"one={tmp_path / 'a.dat'}") == ["hashes/3f2a", "one/a.dat"]
    assert outcomes(tmp_path / "pics") == {
        "pics/a.jpg": b"pics/a.jpg",
        "pics/pipe.jpg": "the file is empty",
    }


def test_a_long_listing_is_never_held_as_names():
    files = (
        (f"folder/{number:07d}.jpg", (number, 10**18 + number, 0o100644))
        for number in range(100_000)
    )
    tracemalloc.start()
    source = open_listing(Listing("many", "/many", files, False), Columns())
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (source.images, peak < 10 << 20) == (100_000, True)  # a list of them takes 25 MB


def test_a_stray_picture_does_not_take_the_place_of_paths_or_vectors(tmp_path):
    touch(tmp_path, "a/plot.png", "b/plot.png")
    table_file(
        tmp_path / "a/list.parquet",
        path=[f"/elsewhere/{row}.jpg" for row in range(5)],
        md5=[bytes(16)] * 5,
    )
    np.save(tmp_path / "b/vectors.npy", np.ones((5, 3)))
    for name in "ab":
        with pytest.raises(DistindexError, match="Give only one kind"):
            ids(tmp_path / name)
    table_file(tmp_path / "a/more.parquet", path=[None, None])
    assert len(ids(tmp_path / "a/*.parquet")) == 7


def test_a_backup_beside_the_images_adds_only_what_they_lack_and_links_count(tmp_path):
    touch(tmp_path, "a.jpg", "code.tar")
    with tarfile.open(
        write_tar(tmp_path / "backup.tar", {"x/a.jpg": b"a.jpg", "x/b.jpg": b"b"}), "a"
    ) as tar:
        for name, kind, target in (
            ("x/c.jpg", tarfile.SYMTYPE, "b.jpg"),
            ("d.jpg", tarfile.LNKTYPE, "x/b.jpg"),
        ):
            link = tarfile.TarInfo(name)
            link.type, link.linkname = kind, target
            tar.addfile(link)
    assert outcomes(f"s={tmp_path}") == {
        "s/a.jpg": b"a.jpg",
        "s/x/b": b"b",
        "s/x/c": b"b",
        "s/d": b"b",
    }


def test_a_glob_below_a_folder_with_brackets_skips_sparks_leftovers(tmp_path):
    touch(tmp_path, "trip [2020]/a/1.jpg", "trip [2020]/_temporary/1.jpg")
    assert ids(tmp_path / "trip [2020]/*") == ["trip [2020]/a/1.jpg"]
