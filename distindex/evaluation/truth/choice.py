"""Picks the ground truth that a TRUTH argument names."""

from collections.abc import Callable, Sequence
from functools import partial

from ...config import Config
from ...errors import DistindexError
from ...storage.files import absolute, files_at
from .copies import copies
from .judgement import Truth
from .labels import column, folders
from .numbered import holidays, ukbench
from .oxford import oxford
from .revisited import revisited
from .scene import Scene
from .table import from_table


def choose_truth(
    truth: str, config: Config, kept_columns: Sequence[str]
) -> Callable[[Scene], Truth]:
    named: dict[str, Callable[[Scene], Truth]] = {
        "holidays": holidays,
        "ukbench": ukbench,
        "copies": partial(copies, config=config),
        "folders": folders,
    }
    if truth in named:
        return named[truth]
    if truth in kept_columns:
        return partial(column, name=truth)
    location = absolute(truth)
    if files_at(location).is_file(location):
        return partial(
            revisited if location.lower().endswith(".pkl") else from_table, location=location
        )
    if truth and any(files_at(location).entries(location)):
        return partial(oxford, folder=location)
    raise DistindexError(
        f"Unknown ground truth {truth!r}. Choose from {', '.join([*named, *kept_columns])}; or "
        "give "
        "a CSV or Parquet table, an Oxford gt_files folder or a revisited gnd_*.pkl file."
    )
