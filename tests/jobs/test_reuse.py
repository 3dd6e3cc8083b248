import shutil

import pytest

import distindex
from distindex import DistindexError
from distindex.jobs.workspace import Workspace
from tests.helpers import PHOTOS, QUICK, photo, write_holidays

OPTIONS = {"config": "fisher-128", "set": QUICK}


@pytest.fixture(scope="module")
def root(tmp_path_factory, in_process):
    """An index of distractors whose images are gone, and one built with them in the usual way."""
    root = tmp_path_factory.mktemp("reuse")
    own, flickr = (
        write_holidays(root / "own", PHOTOS[:3]),
        write_holidays(root / "flickr", PHOTOS[3:]),
    )
    distindex.build(flickr, root / "million", **OPTIONS)
    distindex.build(own, root / "direct", distractors=flickr, **OPTIONS)
    shutil.rmtree(flickr)
    return root


def found(index, query, **settings):
    with distindex.open(index, set=settings) as opened:
        return dict(opened.search(query, k=100)[0].results)


def test_an_index_as_distractors_is_not_described_again(root, tmp_path):
    built = distindex.build(root / "own", tmp_path / "both", distractors=root / "million")
    assert [(one.name, one.images, one.distractor) for one in built.sources] == [
        ("own", 9, False),
        ("flickr", 15, True),
    ]
    assert found(tmp_path / "both", photo("coins")) == pytest.approx(
        found(root / "direct", photo("coins")), abs=2e-3
    )


def test_other_weights_fusion_and_shards_start_no_actor(root, tmp_path, monkeypatch):
    monkeypatch.setattr(Workspace, "extractors", None)
    monkeypatch.setattr(Workspace, "trainer", None)
    settings = {"fusion.rule": "adaptive", "channels.dense3.weight": 3}
    distindex.build(root / "direct", tmp_path / "again", set=settings, shards=2)
    again = found(tmp_path / "again", photo("coffee"))
    assert again == found(root / "direct", photo("coffee"), **settings)
    assert next(iter(again)) == "own/100100.jpg"


def test_a_model_is_reused_and_keys_are_excluded(root, tmp_path):
    keys = tmp_path / "keys.txt"
    keys.write_bytes("\ufeff100400\r\n flickr/100001.jpg \r\n\r\nown/100000\r\n".encode())
    built = distindex.build(
        root / "own",
        tmp_path / "index",
        distractors=root / "million",
        model=root / "direct",
        exclude=keys,
    )
    expected = found(root / "direct", photo("rocket")).keys() - {
        "flickr/100400.jpg",
        "flickr/100001.jpg",
        "own/100000.jpg",
    }
    assert found(tmp_path / "index", photo("rocket")).keys() == expected
    assert built.images == 21

    for key, message in (
        ("100000.jpg", "names images of flickr and own"),
        ("nothing.jpg", "No excluded key"),
    ):
        keys.write_text(key)
        with pytest.raises(DistindexError, match=message):
            distindex.build(
                root / "own", tmp_path / "other", distractors=root / "million", exclude=keys
            )


def test_vectors_of_different_models_are_never_mixed(root, tmp_path):
    with pytest.raises(DistindexError, match="other settings for: fisher"):
        distindex.build(
            root / "own", tmp_path / "index", model=root / "million", set={"fisher.upright": True}
        )
    distindex.build(root / "own", tmp_path / "own", **OPTIONS)
    with pytest.raises(DistindexError, match="another model"):
        distindex.build(tmp_path / "own", tmp_path / "index", distractors=root / "million")
