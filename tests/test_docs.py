import json
import re
import shutil

import yaml

from distindex.config import Config
from distindex.config_files import PRESETS, load_config


def blocks(path, language):
    return re.findall(rf"```{language}\n(.*?)```", path.read_text(), re.DOTALL)


def test_every_setting_is_documented_with_its_default(pytestconfig):
    page = (pytestconfig.rootpath / "docs/configuration.md").read_text()
    rows = re.findall(r"^\| `(\w+\.\w+)`(?: †)? \| (.*?) \|", page, re.MULTILINE)
    defaults = Config(channels={"dinov2": {}}).model_dump(mode="json", exclude={"channels"})
    expected = {
        f"{section}.{key}": value
        for section, values in defaults.items()
        for key, value in values.items()
    }
    assert {key: yaml.safe_load(value) for key, value in rows} == expected
    assert all(f"`{preset}`" in page for preset in PRESETS)


def test_the_documented_configs_load(pytestconfig, tmp_path):
    examples = blocks(pytestconfig.rootpath / "docs/configuration.md", "yaml")
    assert examples
    for example in examples:
        (tmp_path / "config.yaml").write_text(example)
        assert load_config(tmp_path / "config.yaml").channels


def test_the_python_example_runs(pytestconfig, holidays, tmp_path, monkeypatch, capsys):
    [example] = blocks(pytestconfig.rootpath / "docs/python-api.md", "python")
    shutil.copytree(holidays, tmp_path / "holidays")
    monkeypatch.chdir(tmp_path)
    exec(example, {})
    lines = capsys.readouterr().out.splitlines()
    assert lines[0].split()[0] == "holidays/100000.jpg"
    report = json.loads((tmp_path / "report/report.json").read_text())
    assert float(lines[-1]) == report["recall"]["10"] > 0.9
