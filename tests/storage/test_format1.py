"""format1/index was written by version 0.1.0, which gave answer.json for query.jpg.

It has two sources, two shards, a skipped image and a tombstone. Its photographs are scikit-image's.
"""

import json
import shutil
from pathlib import Path

import pytest

import distindex

KEPT = Path(__file__).with_name("format1")


def test_it_opens_whole_answers_as_it_did_and_can_be_changed(tmp_path, in_process):
    uri = shutil.copytree(KEPT / "index", tmp_path / "index")
    info = distindex.info(uri, verify=True)
    assert (info.format, info.images, info.shards) == (1, 14, 2)
    assert distindex.skipped(uri)["id"].to_pylist() == ["holidays/broken.jpg"]
    expected = {
        hit["id"]: hit["score"] for hit in json.loads((KEPT / "answer.json").read_text())["results"]
    }

    distindex.add(uri, f"new={KEPT / 'query.jpg'}")
    assert distindex.remove(uri, "flickr/100000.jpg").format == 2
    expected["new/query.jpg"] = 1
    del expected["flickr/100000.jpg"]
    with distindex.open(uri) as index:
        assert dict(index.search(KEPT / "query.jpg", k=99)[0].results) == pytest.approx(
            expected, abs=0.02
        )
        assert index.evaluate("holidays").queries == 3
