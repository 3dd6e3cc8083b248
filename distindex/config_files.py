"""Reads a config from a preset or a YAML file, and applies KEY=VALUE overrides."""

import os
from collections.abc import Iterable, Mapping
from fnmatch import fnmatch
from pathlib import Path
from typing import Any

import yaml
from pydantic import ValidationError

from .config import Config
from .errors import DistindexError

DEFAULT_PRESET = "hybrid"
PRESETS = {path.stem: path for path in sorted(Path(__file__).with_name("presets").glob("*.yaml"))}
# The settings that leave an index's vectors as they are.
QUERY_SETTINGS = (
    "channels.*.weight",
    "cnn.weights",
    "dinov2.weights",
    "evaluation.*",
    "fusion.*",
    "geometric.*",
    "graph.*",
    "images.column",
    "images.max_pixels",
    "qe.*",
    "resources.*",
)

Overrides = Mapping[str, Any]


def load_config(config: str | os.PathLike[str], overrides: Overrides | None = None) -> Config:
    return _validated(_read(str(config), Path(), ()), overrides or {})


def changed(config: Config, overrides: Overrides) -> Config:
    return _validated(config.model_dump(), overrides)


def for_queries(config: Config, overrides: Overrides) -> Config:
    for key in overrides:
        if not any(fnmatch(key, pattern) for pattern in QUERY_SETTINGS):
            raise DistindexError(
                f"{key} cannot be set on an index that is already built. "
                f"These can: {', '.join(QUERY_SETTINGS)}."
            )
        if key.startswith("channels.") and key.split(".")[1] not in config.channels:
            raise DistindexError(
                f"The index has only these channels: {', '.join(config.channels)}."
            )
    return changed(config, {"resources.device": "auto", **overrides})  # the build's may not be here


def parse_overrides(assignments: Iterable[str]) -> dict[str, Any]:
    overrides = {}
    for assignment in assignments:
        key, equals, value = assignment.partition("=")
        if not equals or not value.strip():
            raise DistindexError(
                f"--set takes KEY=VALUE, such as fisher.upright=true, not {assignment!r}."
            )
        overrides[key.strip()] = _parse_yaml(value, f"The value of {key}")
    return overrides


def _parse_yaml(text: str | bytes, origin: str) -> Any:
    try:
        return yaml.safe_load(text)
    except yaml.YAMLError as error:
        raise DistindexError(f"{origin} is not valid YAML: {error}") from error


def _read(name: str, folder: Path, extended_by: tuple[Path, ...]) -> dict[str, Any]:
    path = PRESETS.get(name, folder / name).resolve()
    if not path.is_file():
        raise DistindexError(f"{name} is neither a file nor a preset ({', '.join(PRESETS)}).")
    if path in extended_by:
        raise DistindexError(f"{path} extends itself.")
    settings = _parse_yaml(path.read_bytes(), str(path))
    if not isinstance(settings, dict):
        raise DistindexError(f"{path} must hold settings, such as 'extends: fisher'.")
    if "extends" not in settings and "channels" not in settings:
        raise DistindexError(
            f"{path} needs a 'channels' section, or a line such as 'extends: hybrid'."
        )
    parent = settings.pop("extends", None)
    return _merged(
        _read(str(parent), path.parent, (*extended_by, path)) if parent else {}, settings
    )


def _merged(base: Any, changes: Any) -> Any:
    if not (isinstance(base, dict) and isinstance(changes, dict)):
        return changes
    return base | {key: _merged(base.get(key), value) for key, value in changes.items()}


def _validated(settings: dict[str, Any], overrides: Overrides) -> Config:
    for key, value in overrides.items():
        for part in reversed(key.split(".")):
            value = {part: value}
        settings = _merged(settings, value)
    try:
        return Config.model_validate(settings)
    except ValidationError as error:
        problems = "; ".join(_explain(problem) for problem in error.errors())
        raise DistindexError(f"Bad settings: {problems}. See docs/configuration.md.") from error


def _explain(problem: Any) -> str:
    key = ".".join(str(part) for part in problem["loc"] if part != "[key]")
    if problem["type"] == "extra_forbidden":
        return f"there is no setting {key}"
    message = problem["msg"].removeprefix("Value error, ")
    return f"{key}: {message}" if key else message
