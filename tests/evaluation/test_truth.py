import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from distindex import DistindexError
from distindex.evaluation.truth.labels import folders
from distindex.evaluation.truth.names import candidates
from distindex.evaluation.truth.numbered import holidays, ukbench
from distindex.evaluation.truth.scene import Images, Scene
from distindex.evaluation.truth.table import from_table
from distindex.storage.vectors import as_rows

IDS = ["shop/007", "shop/7", "shop/008", "pics/a/Café.jpg", "pics/a/x, y.jpg", "pics/b/x, y.jpg"]


def images(ids):
    return Images(as_rows(pa.table({"id": ids})), np.arange(len(ids)))


def relevant(truth):
    return {one.query: one.relevant.tolist() for one in truth.judgements}


def read(tmp_path, content, name="truth.csv"):
    (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    scene = Scene(images(IDS))
    return relevant(from_table(scene, str(tmp_path / name))), scene.problems


@pytest.mark.parametrize(
    ("name", "found"),
    [
        ("shop/007", [0]),
        ("7", [1]),
        ("8", [2]),
        ("008.jpg", [2]),
        ("a/Café", [3]),
        ("CAFE\u0301.JPG", [3]),
        ("C:\\data\\pics\\a\\café.jpg", [3]),
        ("x, y", [4, 5]),
        ("flickr/007", []),
        ("c/Café.jpg", []),
        ("Café.png", []),
    ],
)
def test_names_match_as_exactly_as_they_can(name, found):
    assert candidates([name], images(IDS).rows) == {name: found}


@pytest.mark.parametrize(
    "content",
    [
        'query,relevant\n007,008\n007,Café\n7,"a/x, y.jpg"\n',
        "\ufeffQuery;RELEVANT\r\n007;008\r\n;\r\n\r\n007;café\r\n7;a/x, y.jpg",
        "Pairs, checked in "
        "May\n\nnote\trelevant\tquery\n\t008\t007\n\t008\tshop/007\nok\tCafé\t007\n\ta/x, y\t7\n",
        'sep=,\n query , relevant,\n007, 008,\nquery , relevant,\n007, Café.jpg\n7, "a/x, y.jpg"\r',
    ],
)
def test_pairs_as_people_save_them(tmp_path, content):
    found, problems = read(tmp_path, content)
    assert found == {"shop/007": [2, 3], "shop/7": [4]}
    assert not problems


def test_parquet_may_hold_numbers_and_lists(tmp_path):
    pq.write_table(pa.table({"Query": [7], "relevant": [["007", "008"]]}), tmp_path / "t.parquet")
    assert relevant(from_table(Scene(images(IDS)), str(tmp_path / "t.parquet"))) == {
        "shop/7": [0, 2]
    }


def test_names_that_fit_no_one_image_stay_positives_that_cannot_be_found(tmp_path):
    found, problems = read(tmp_path, 'id,label\n007,01\n008,01\ngone,01\n"x, y",01\n7,1\nCafé,\n')
    assert [np.sign(found[name]).tolist() for name in ("shop/007", "shop/7")] == [[1, -1, -1], []]
    assert len(found["gone"]) == 3
    assert (list(problems["absent"]), len(problems["ambiguous"])) == (["gone"], 1)
    assert "pics/a/Café.jpg" in problems["unlabelled"]


def test_a_query_is_not_its_own_match(tmp_path):
    assert read(tmp_path, "query,relevant\n007,shop/007\n007,7")[0] == {"shop/007": [1]}


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("007,008\n", "needs a header"),
        ("query,relevant\n007,008,7\n", "Line 2 .* more cells"),
        ("query,relevant\n007,008\n,7\n", "Line 3 .* has no query"),
        ('query,relevant\n007,"008\n7,008\n', "quote left open"),
        ("query,relevant,relevant\n007,008,7\n", "two columns, relevant and relevant"),
        ("id,filename,label\n7,008,a\n", "two columns, id and filename"),
        ("query,image,relevant\n" + "007,008,1\n007,7,0\n" * 3, "only marks"),
        ("query,relevant,grade\n007,008,2\n007,7,0\n", "Line 3 .* grade"),
        ("id;label\n007;a\n008,a\n", "Line 3 .* another separator"),
        ("id,label\n007,1\n008,1.0\n", "spelt in two ways"),
        ("id,label\n007,NA\n008,NA\n", "no label"),
        ("id,label\n007,Cat\n008,cat\n", "spelt in two ways"),
        ("id,label\nCafé,1\n".encode("cp1252"), "not UTF-8"),
    ],
)
def test_an_ambiguous_table_is_refused_with_the_cause(tmp_path, content, cause):
    with pytest.raises(DistindexError, match=cause):
        read(tmp_path, content)


def test_folders_of_two_sources_are_apart_and_meet_queries_by_their_path():
    collection = images(["a/cat/1", "a/cat/2", "b/cat/1", "dog/1"])
    assert relevant(folders(Scene(collection))) == {
        "a/cat/1": [1],
        "a/cat/2": [0],
        "b/cat/1": [],
        "dog/1": [],
    }
    assert relevant(folders(Scene(collection, images(["q/cat/9", "q/dog/9"])))) == {
        "q/cat/9": [0, 1, 2],
        "q/dog/9": [3],
    }
    with pytest.raises(DistindexError, match="every result would count as right"):
        folders(Scene(images(["flat/1", "flat/2"])))


def test_ukbench_counts_the_query_and_keeps_absent_images_in_the_truth():
    scene = Scene(images([f"u/ukbench{number:05d}.jpg" for number in range(7)]))
    found = list(relevant(ukbench(scene)).values())
    assert (found[1], found[6][:3], found[6][3] < 0) == ([0, 1, 2, 3], [4, 5, 6], True)
    assert list(scene.problems["absent"]) == ["ukbench00007"]


def test_names_that_do_not_fit_or_clash_are_refused():
    with pytest.raises(DistindexError, match=r"names like 100000\.jpg"):
        holidays(Scene(images(["pets/cat.jpg"])))
    with pytest.raises(DistindexError, match="cannot tell"):
        holidays(Scene(images(["a/100000.jpg", "b/100000.jpg"])))


def test_a_holidays_query_that_is_absent_stays_a_query():
    truth = holidays(Scene(images(["h/100000.jpg", "h/100001.jpg", "h/100101.jpg"])))
    assert [(one.query, one.asker) for one in truth.judgements] == [
        ("h/100000.jpg", 0),
        ("100100", None),
    ]
