"""format2/index was written by version 0.2.0, which gave answers.json.

It holds random vectors in two shards, with approximate indexes, rows that were added after those,
a kept column and a tombstone.
"""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

import distindex

KEPT = Path(__file__).with_name("format2")


def test_it_opens_whole_answers_as_it_did_and_can_be_changed(tmp_path, in_process):
    uri = shutil.copytree(KEPT / "index", tmp_path / "index")
    info = distindex.info(uri, verify=True)
    assert (info.format, info.images, info.index_type) == (2, 1299, "RR8,IVF8,PQ8x4fsr")
    with distindex.open(uri) as index:
        for expected in json.loads((KEPT / "answers.json").read_text()):
            [answer] = index.search(np.array(expected["vector"]), k=5)
            found = [
                [hit.id, pytest.approx(hit.score), hit.columns["group"]] for hit in answer.results
            ]
            assert found == expected["results"]
    assert distindex.remove(uri, "first/6").images == 1298
