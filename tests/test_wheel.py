import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

ROOT = Path(__file__).parents[1]


def test_the_wheel_has_every_file_of_the_package(tmp_path):
    """Built from just what the Dockerfile copies."""
    for name in ("pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, tmp_path)
    for name in ("configs", "distindex"):
        shutil.copytree(
            ROOT / name,
            tmp_path / name,
            symlinks=True,
            ignore=shutil.ignore_patterns("__pycache__"),
        )
    expected = {
        path.relative_to(tmp_path).as_posix() for path in (tmp_path / "distindex").rglob("*.*")
    }
    expected |= {f"distindex/presets/{path.name}" for path in (ROOT / "configs").iterdir()}
    build = "from setuptools.build_meta import build_wheel; build_wheel('dist')"
    subprocess.run([sys.executable, "-c", build], cwd=tmp_path, check=True, capture_output=True)
    [wheel] = (tmp_path / "dist").iterdir()
    assert {
        name for name in zipfile.ZipFile(wheel).namelist() if name.startswith("distindex/")
    } == expected
    assert {"distindex/py.typed", "distindex/server/static/page.js"} <= expected
