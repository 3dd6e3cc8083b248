import json

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import torch
import torchvision
from PIL import Image

import distindex
from distindex import DistindexError
from distindex.cluster.connect import connect
from tests.helpers import encoded, photo

COLOURS = {"red": (200, 20, 20), "green": (20, 200, 20), "blue": (20, 20, 200)}


@pytest.fixture(scope="module")
def example(pytestconfig):
    """The documented example's config, with its module importable here and on the workers."""
    folder = pytestconfig.rootpath / "docs/examples"
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(folder)
        patch.setenv("PYTHONPATH", str(folder), prepend=":")
        with connect():
            yield folder / "colours.yaml"


def flag(*names, width=30):
    image = Image.new("RGB", (100, 50), "white")
    for number, name in enumerate(names):
        image.paste(COLOURS[name], (number * width, 0, (number + 1) * width, 50))
    return image


def test_an_index_runs_its_code_only_when_trusted(example, holidays, tmp_path):
    assert distindex.build(holidays, tmp_path / "index", config=example).dims == {"colours": 125}
    with distindex.open(tmp_path / "index") as index:
        assert index.evaluate("holidays").queries == 8
        with pytest.raises(DistindexError, match=r"colours:Colours.*--trust-code"):
            index.search(photo("coffee"))
    with pytest.raises(DistindexError, match="--trust-code"):
        distindex.build(holidays, tmp_path / "other", model=tmp_path / "index")
    with distindex.open(tmp_path / "index", trust_code=True) as index:
        assert index.search(photo("coffee"), k=1)[0].results[0].id == "holidays/100100.jpg"


def test_vectors_of_edited_code_are_not_mixed_with_the_old(
    example, holidays, tmp_path, monkeypatch
):
    distindex.build(holidays, tmp_path / "index", config=example)
    monkeypatch.setattr("distindex.jobs.plan.factory_identity", lambda config: "edited")
    with pytest.raises(DistindexError, match="another model, weights or code"):
        distindex.build(holidays, tmp_path / "other", model=tmp_path / "index", trust_code=True)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"cnn.model": "no_such.module:make"}, "Cannot import no_such.module"),
        ({"channels.shapes": {}}, "no channel shapes"),
    ],
)
def test_mistakes_are_named(example, holidays, tmp_path, settings, message):
    with pytest.raises(DistindexError, match=message):
        distindex.build(holidays, tmp_path / "index", config=example, set=settings)


def test_scale_one_comes_from_the_collection_and_is_measured_once(
    example, holidays, tmp_path, monkeypatch
):
    torch.save(torchvision.models.resnet18().state_dict(), tmp_path / "weights.pth")
    (tmp_path / "own").mkdir()
    for name, size in (("coffee", (200, 100)), ("rocket", (100, 120))):
        photo(name).resize(size).save(tmp_path / f"own/{name}.jpg")
    settings = {"cnn.model": "resnet18", "cnn.weights": str(tmp_path / "weights.pth")}
    arguments, options = (
        (tmp_path / "own", tmp_path / "index"),
        {"config": "resnet50", "set": settings, "distractors": holidays},
    )
    assert distindex.build(*arguments, **options).config.cnn.long_side == 150
    monkeypatch.setattr("distindex.jobs.plan.collection_scale", None)
    assert (
        distindex.build(*arguments, shards=2, overwrite=True, **options).config.cnn.long_side == 150
    )


def test_classify_class_folders(example, tmp_path):
    """Two of the three classes look the same, so the SVM gets one of those right at best."""
    for name, colour in (("a", "red"), ("b", "blue"), ("c", "blue")):
        (tmp_path / "set" / name).mkdir(parents=True)
        for number in range(5 + 3 * (name == "a")):
            flag(colour).save(tmp_path / f"set/{name}/{number}.png")
    with pytest.raises(DistindexError, match="train_per_class"):
        distindex.classify(tmp_path / "set", tmp_path / "out", config=example)
    distindex.classify(
        tmp_path / "set",
        tmp_path / "out",
        config=example,
        set={"classification.train_per_class": 3},
    )
    report = json.loads((tmp_path / "out/report.json").read_text())
    assert (report["accuracy"], len(report["splits"]), report["classes"]) == (
        pytest.approx(2 / 3),
        10,
        3,
    )


def test_classify_multi_label_parquet_on_a_given_split(example, tmp_path):
    def write(name, pictures, labels):
        pq.write_table(
            pa.table({"image": [encoded(flag(*one), "PNG") for one in pictures], "labels": labels}),
            tmp_path / name,
        )
        return tmp_path / name

    sets = [["red"], ["green"], ["red", "green"], []]
    train = write("train.parquet", sets * 3, sets * 3)
    # The last picture is red but labelled green, so it comes after two others for that label.
    test = write(
        "test.parquet", [["green"], ["green", "green"], ["red"]], [["green"], [], ["green"]]
    )
    with pytest.raises(DistindexError, match="--test"):
        distindex.classify(train, tmp_path / "out", config=example)
    with pytest.raises(DistindexError, match="no training image has, such as -1"):
        distindex.classify(
            train, tmp_path / "out", config=example, test=write("hidden.parquet", [[]], [["-1"]])
        )
    report = distindex.classify(train, tmp_path / "out", config=example, test=test)
    assert report.map == pytest.approx((1 / 2 + 2 / 3) / 2)
