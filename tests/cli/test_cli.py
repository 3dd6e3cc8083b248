import csv
import json
import shutil

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from distindex import DistindexError
from distindex.cli.answers import choose_writer
from distindex.jobs.search import Answer
from distindex.search.ranking import Hit
from tests.helpers import QUICK, run


@pytest.fixture(scope="module")
def index(tmp_path_factory, holidays):
    folder = tmp_path_factory.mktemp("cli") / "index"
    options = [f"--set={key}={value}" for key, value in QUICK.items()]
    built = run(
        "build", holidays, "--index", folder, "--config", "fisher-128", "--shards", 2, *options
    )
    assert built.returncode == 0, built.stderr
    assert "images in" in built.stderr
    return folder


def test_help_loads_no_heavy_library():
    result = run("--help", python=["-X", "importtime"])
    imported = {line.rpartition("|")[2].strip() for line in result.stderr.splitlines()}
    assert "typer" in imported
    assert not imported & {"torch", "ray", "faiss", "numba", "pyarrow"}


def test_info(index):
    assert (
        json.loads(run("info", index, "--json").stdout).items()
        >= {"images": 24, "skipped": 0, "shards": 2}.items()
    )


def test_search_prints_json_lines_and_its_status_tells_of_a_bad_query(index, holidays, tmp_path):
    (tmp_path / "bad.jpg").write_text("text")
    result = run(
        "search",
        index,
        holidays / "100100.jpg",
        tmp_path / "bad.jpg",
        "-k",
        3,
        "--json",
        python=["-X", "importtime"],
    )
    good, bad = map(json.loads, result.stdout.splitlines())
    assert good["query"] == good["results"][0]["id"] == "holidays/100100.jpg"
    assert len(good["results"]) == 3
    assert (result.returncode, bad["results"], bad["error"]) == (
        1,
        [],
        "not an image in a known format",
    )
    assert not any(line.endswith("| torch") for line in result.stderr.splitlines())


def test_evaluate_prints_a_table_and_writes_the_report(index, tmp_path):
    result = run("evaluate", index, "--truth", "holidays", "--out", tmp_path / "report")
    report = json.loads((tmp_path / "report/report.json").read_text())
    assert report["map"] > 0.9
    assert f"{report['map']:.4f}" in result.stdout
    assert "recall@K" in result.stdout


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("build nowhere --index {new}", "does not exist"),
        ("build {images} --index {new} --config fischer", "fisher-128"),
        ("build {images} --index {new} --shards 0", "at least 1"),
        ("build {images} --index {images} --config fisher", "holds other files"),
        ("build {images} --index {index} --config fisher", "--overwrite"),
        ("build {images} --distractors {images} --index {new} --config fisher", "Two sources"),
        ("search {index} {images} --rerank best", "qe, graph, geometric"),
        ("classify {images} --out {new}", "has no label"),
        ("search {new} {images}", "no index"),
        ("search {index} {images} --box 1,2,3", "four numbers"),
        ("search {index} {images} --out results.xlsx", ".parquet"),
        ("evaluate {index} --truth ukbench --out {new}", "ukbench00000.jpg"),
        ("evaluate {index} --truth oxford --out {new}", "holidays, ukbench, copies"),
    ],
)
def test_a_mistake_gets_status_2_and_its_cause(index, holidays, tmp_path, arguments, cause):
    result = run(
        *(
            word.format(index=index, images=holidays, new=tmp_path / "new")
            for word in arguments.split()
        )
    )
    assert (result.returncode, result.stdout) == (2, "")
    assert cause in result.stderr
    assert "Traceback" not in result.stderr
    assert not (tmp_path / "new").exists()


@pytest.mark.parametrize("name", ["out.csv", "out.parquet", "out.jsonl"])
def test_only_earlier_results_are_overwritten(tmp_path, name):
    for _ in range(2):
        choose_writer(False, str(tmp_path / name))([Answer("q", [Hit("a", 0.5)])])
    (tmp_path / name).write_text("query,notes\n")
    with pytest.raises(DistindexError, match="did not write it"):
        choose_writer(False, str(tmp_path / name))


def test_a_report_does_not_replace_a_users_queries(index, tmp_path):
    pq.write_table(pa.table({"image": [b"mine"]}), tmp_path / "queries.parquet")
    assert run("evaluate", index, "--truth", "holidays", "--out", tmp_path).returncode == 2
    assert pq.read_table(tmp_path / "queries.parquet").column_names == ["image"]


def test_ids_stay_text_in_spreadsheets_and_terminals(tmp_path, capsys):
    answers = [Answer("=cmd/q.jpg", [Hit("a/\x1b[2J[red].jpg", 0.5)])]
    for out in (None, tmp_path / "out.csv", tmp_path / "out.parquet"):
        choose_writer(False, out and str(out))(answers)
    assert "a/\\x1b[2J[red].jpg" in capsys.readouterr().out
    assert list(csv.reader((tmp_path / "out.csv").read_text().splitlines()))[1][0] == "'=cmd/q.jpg"
    assert pq.read_table(tmp_path / "out.parquet").to_pylist() == [
        {"query": "=cmd/q.jpg", "rank": 1, "id": answers[0].results[0].id, "score": 0.5}
    ]


def test_add_and_remove_print_their_counts(index, holidays, tmp_path):
    uri = shutil.copytree(index, tmp_path / "index")
    assert run("remove", uri, "holidays/100000.jpg").stdout.split() == [
        "Removed",
        "1",
        "Images",
        "23",
    ]
    routine = run("add", uri, holidays)
    assert (routine.stdout.split()[-2:], "--restore" in routine.stderr) == (["Images", "23"], True)
    assert run("add", uri, holidays, "--restore").stdout.split()[:2] == ["Added", "1"]
