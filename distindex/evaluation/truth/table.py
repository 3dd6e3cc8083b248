"""Ground truth from a table of `query,relevant` pairs or of `id,label` rows."""

from collections import defaultdict
from collections.abc import Iterable

import numpy as np

from ...errors import DistindexError
from ...images.listing import PARQUET_SUFFIXES
from ...images.tables import read_columns
from . import labels
from .judgement import Judgement, Truth
from .scene import Scene

PAIRS = ("query", "query_id"), ("relevant", "relevant_id", "positive")
LABELS = (
    ("id", "image_id", "image", "file", "filename", "file_name", "path"),
    ("label", "class", "group"),
)


def from_table(scene: Scene, location: str) -> Truth:
    header, rows = read_columns(location, PAIRS, LABELS)
    lists: dict[str, list[str]] = defaultdict(list)
    for place, (name, value) in rows:
        if not name:
            raise DistindexError(
                f"{place} of {location} has no {header[0][0]}. Fill it on every row."
            )
        lists[name] += [value] if value else []
    if header == PAIRS:
        return _pairs(scene, lists)
    if not location.lower().endswith(PARQUET_SUFFIXES):
        _require_one_spelling((label for own in lists.values() for label in own), location)
    return labels.listed(scene, {name: own for name, own in lists.items() if own})


def _pairs(scene: Scene, lists: dict[str, list[str]]) -> Truth:
    """An indexed query leaves its own ranking. One from outside may have its twin as a match."""
    askers = scene.locate(lists, scene.askers)
    addresses = scene.addresses(name for own in lists.values() for name in own)
    merged: dict[int | str, set[int]] = defaultdict(set)  # one image may be spelt in two ways
    for name, own in lists.items():
        asker = askers[name]
        merged[name if asker is None else asker] |= {addresses[one] for one in own}

    def judgement(key: int | str, positives: set[int]) -> Judgement:
        name, asker = (scene.askers.ids[key], key) if isinstance(key, int) else (key, None)
        ignored = [one for one in scene.own(asker) if not (scene.outside and one in positives)]
        return Judgement(name, asker, np.array(sorted(positives), int), ignored)

    return Truth([judgement(*one) for one in merged.items()])


def _require_one_spelling(names: Iterable[str], location: str) -> None:
    spellings: dict[str, str] = {}
    for name in names:
        if (first := spellings.setdefault(name.casefold(), name)) != name:
            raise DistindexError(
                f"The labels {first!r} and {name!r} in {location} differ only in letter case. "
                "Spell them alike if they are one label; if not, rename one or use Parquet."
            )
