"""Ground truth from a table of `query,relevant` pairs or of `id,label` rows."""

import re
from collections import defaultdict
from collections.abc import Iterable

import numpy as np

from ...errors import DistindexError
from ...images.listing import is_parquet
from ...images.tables import read_columns
from . import labels
from .judgement import Judgement, Truth
from .scene import Scene

PAIRS = ("query", "query_id"), ("relevant", "relevant_id", "positive")
GRADED_PAIRS = *PAIRS, ("grade", "relevance", "score", "label", "match")
NOT_RELEVANT = re.compile(r"0*[.,]?0+|-.+|false|no|junk|bad", re.IGNORECASE)
MARK = re.compile("0|1|true|false|yes|no", re.IGNORECASE)
GAPS = ("NA", "N/A", "#N/A", "NaN", "nan", "NULL")
LABELS = (
    ("id", "image_id", "image", "file", "filename", "file_name", "path"),
    ("label", "class", "group"),
)


def from_table(scene: Scene, location: str) -> Truth:
    header, rows = read_columns(location, GRADED_PAIRS, PAIRS, LABELS)
    lists: dict[str, list[str]] = defaultdict(list)
    for place, (name, value, *grade) in rows:
        if not name:
            raise DistindexError(
                f"{place} of {location} has no {header[0][0]}. Fill it on every row."
            )
        if grade and NOT_RELEVANT.fullmatch(grade[0]):
            raise DistindexError(
                f"{place} of {location} has the grade {grade[0]}. Keep only the relevant pairs."
            )
        lists[name] += [value] if value else []
    values = dict.fromkeys(value for own in lists.values() for value in own)
    if header != LABELS:
        if all(map(MARK.fullmatch, values)) and sum(map(len, lists.values())) > 2 * len(values):
            raise DistindexError(
                f"The column relevant of {location} holds only marks, such as {min(values)}. It "
                "must name the relevant images."
            )
        return _pairs(scene, lists)
    if not is_parquet(location):
        _require_plain_labels(values, location)
    return labels.listed(scene, {name: own for name, own in lists.items() if own})


def _pairs(scene: Scene, lists: dict[str, list[str]]) -> Truth:
    """A query leaves its own ranking, unless it is from outside and is to find only its twin."""
    askers = scene.locate(lists, scene.askers)
    addresses = scene.addresses(name for own in lists.values() for name in own)
    merged: dict[int | str, set[int]] = defaultdict(set)  # one image may be spelt in two ways
    for name, own in lists.items():
        asker = askers[name]
        merged[name if asker is None else asker] |= {addresses[one] for one in own}

    def judgement(key: int | str, positives: set[int]) -> Judgement:
        name, asker = (scene.askers.ids[key], key) if isinstance(key, int) else (key, None)
        own = scene.own(asker)
        ignored = [] if scene.outside and positives <= set(own) else own
        return Judgement(name, asker, np.array(sorted(positives), int), ignored)

    return Truth([judgement(*one) for one in merged.items()])


def _require_plain_labels(names: Iterable[str], location: str) -> None:
    spellings: dict[str, str] = {}
    for name in names:
        if name in GAPS:
            raise DistindexError(
                f"The label {name} in {location} may mean no label. Leave such cells empty, or "
                "rename it."
            )
        if (first := spellings.setdefault(name.casefold().removesuffix(".0"), name)) != name:
            raise DistindexError(
                f"{first!r} and {name!r} in {location} may be one label spelt in two ways. Spell "
                "them alike if so; if not, rename one or use Parquet."
            )
