import json
import re
import shlex
import shutil
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import typer
import yaml
from typer.testing import CliRunner

from distindex.cli.main import app
from distindex.config import Config
from distindex.config_files import PRESETS, load_config
from tests.helpers import PHOTOS, encoded, photo, views, write_holidays

ROOT = Path(__file__).parents[1]
PAGES = [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")]


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)


def commands(page):
    """The arguments of each distindex command, also of those that are sent to a cluster."""
    for line in "".join(blocks(page, "sh")).replace("\\\n", "").splitlines():
        if found := re.match(r"(?:ray job submit -- )?distindex (.*)|ray submit .* -- (.*)", line):
            yield shlex.split(found[1] or found[2], comments=True)


def test_every_setting_is_documented_with_its_default():
    page = (ROOT / "docs/configuration.md").read_text()
    rows = re.findall(r"^\| `(\w+\.\w+)`(?: †)? \| (.*?) \|", page, re.MULTILINE)
    defaults = Config(channels={"dinov2": {}}).model_dump(mode="json", exclude={"channels"})
    expected = {
        f"{section}.{key}": value
        for section, values in defaults.items()
        for key, value in values.items()
    }
    assert {key: yaml.safe_load(value) for key, value in rows} == expected
    assert all(f"`{preset}`" in page for preset in PRESETS)


def test_the_documented_configs_load(tmp_path):
    examples = blocks("docs/configuration.md", "yaml")
    assert examples
    for example in examples:
        (tmp_path / "config.yaml").write_text(example)
        assert load_config(tmp_path / "config.yaml").channels


def test_links_lead_to_files_and_headings():
    links = [
        (page, *link)
        for page in PAGES
        for link in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text())
    ]
    assert links
    for page, name, anchor in links:
        target = page.parent / name if name else page
        assert target.exists(), (page, name)
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [heading.lower().replace(" ", "-") for heading in headings], (
                page,
                anchor,
            )


def test_every_command_has_valid_options():
    """Also those that need a cluster or a whole data set to run."""
    found = [command for page in PAGES for command in commands(page)]
    assert len(found) > 20
    for verb, *arguments in found:
        typer.main.get_command(app).commands[verb].make_context(verb, arguments)


@pytest.fixture
def folder(tmp_path, monkeypatch, holidays, in_process):
    """The files that the examples name. The default preset is a quicker one here."""
    monkeypatch.chdir(tmp_path)
    quick = {
        "extends": "fisher-128",
        "fisher": {"components": 8},
        "training": {"descriptors": 4096, "images": 12},
    }
    Path("quick.yaml").write_text(json.dumps(quick))
    monkeypatch.setitem(PRESETS, "hybrid", tmp_path / "quick.yaml")
    shutil.copytree(holidays, "holidays")
    for name, photos in (("photos", PHOTOS[:3]), ("more", PHOTOS[3:4]), ("flickr", PHOTOS[4:6])):
        write_holidays(tmp_path / name, photos)
    for name in PHOTOS[:2]:
        write_holidays(tmp_path / "albums" / name, [name])
    images = [encoded(view) for name in PHOTOS[6:] for view in views(photo(name))]
    pq.write_table(pa.table({"image": images, "sku": list("aaabbb")}), "shop.parquet")
    photo("coffee").save("query.jpg")
    Path("keys.txt").write_text("100001")
    return tmp_path


def test_the_commands_of_the_guide_and_of_the_evaluation_page_run(folder):
    for arguments in (*commands("docs/guide.md"), *commands("docs/evaluation.md")):
        result = CliRunner().invoke(app, arguments, catch_exceptions=False)
        assert result.exit_code == 0, arguments
    assert pq.read_table("vectors.parquet").num_rows == 9 + 6 + 3 - 1
    assert Path("results.csv").read_text().startswith("query,rank,id,score,sku")
    assert json.loads(Path("report/report.json").read_text())["queries"] == 6


def test_the_commands_of_the_readme_run(folder):
    """All but `serve`, which does not return and has tests of its own."""
    for arguments in (one for one in commands("README.md") if one[0] != "serve"):
        assert CliRunner().invoke(app, arguments, catch_exceptions=False).exit_code == 0, arguments
    assert json.loads(Path("report/report.json").read_text())["queries"] == 8


def test_the_python_example_runs(folder, capsys):
    [example] = blocks("docs/python-api.md", "python")
    exec(example, {})
    lines = capsys.readouterr().out.splitlines()
    assert lines[0].split()[0] == "holidays/100000.jpg"
    report = json.loads((folder / "report/report.json").read_text())
    assert float(lines[-1]) == report["recall"]["10"] > 0.9
