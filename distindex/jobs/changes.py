"""Finds the part of a source that an index does not hold yet."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..images.files import PERMISSION_DENIED
from ..images.records import Source, SourceUnit
from ..storage.lookup import Lookup
from ..storage.manifest import Manifest
from ..storage.store import Store

PASSING_REASONS = f"max_pixels|{PERMISSION_DENIED}"  # these can change while the file does not
SAME_IMAGE = ["id", "sha256", "location", "row", "kept"]

Identify = Callable[[Sequence[SourceUnit]], pa.Table]


@dataclass(frozen=True)
class Difference:
    new: Source  # what must be described
    unchanged: int
    left_out: int  # because they were removed


def compare(
    store: Store, manifest: Manifest, source: Source, identify: Identify, restore: bool
) -> Difference:
    """By the files' stamps. Only an image of a known id and another stamp is read, to be hashed.

    A removed image stays out while its bytes are the same, unless it is plainly asked for: by
    `restore`, by itself, or in other files that hold nothing but removed images.
    """
    rows = pa.concat_tables(unit.rows().select(["id", "stamp"]) for unit in source.units)
    known = Lookup(store, manifest, rows["id"].to_pylist())
    live, removed = known.live(["id", "stamp"]), known.removed()
    is_live = pc.is_in(rows["id"], live["id"]).to_numpy()
    was_removed = pc.is_in(rows["id"], removed["id"]).to_numpy() & ~is_live
    as_removed = _has_stamp(rows, removed)
    if restore or (was_removed.all() and (len(rows) == 1 or not as_removed.any())):
        was_removed[:] = False
    skipped = known.skipped()
    may_pass = pc.match_substring_regex(skipped["reason"], "." if restore else PASSING_REASONS)
    unchanged = _has_stamp(rows, live) | _has_stamp(rows, skipped.filter(pc.invert(may_pass)))
    left_out = was_removed & ~unchanged & as_removed

    if (doubtful := (is_live | was_removed) & ~unchanged & ~left_out).any():
        hashed = identify(_selected(source.units, doubtful))
        indexed = Lookup(store, manifest, hashed["id"].to_pylist()).live(SAME_IMAGE)
        unchanged[doubtful] = _occur_in(hashed, indexed, SAME_IMAGE)
        left_out[doubtful] = _occur_in(hashed, removed, ["id", "sha256"]) & was_removed[doubtful]
    new = replace(source, units=_selected(source.units, ~unchanged & ~left_out))
    return Difference(new, int(unchanged.sum()), int(left_out.sum()))


def _has_stamp(rows: pa.Table, known: pa.Table) -> np.ndarray:
    """By the last that is known of each id."""
    last = pc.subtract(len(known) - 1, pc.index_in(rows["id"], known["id"].combine_chunks()[::-1]))
    return pc.equal(rows["stamp"], known["stamp"].take(last)).fill_null(False).to_numpy()


def _occur_in(rows: pa.Table, known: pa.Table, columns: Sequence[str]) -> np.ndarray:
    def values(table: pa.Table) -> Iterable[tuple[object, ...]]:
        return zip(*(table[name].to_pylist() for name in columns), strict=True)

    found = set(values(known))
    return np.array([row in found for row in values(rows)])


def _selected(units: Sequence[SourceUnit], wanted: np.ndarray) -> list[SourceUnit]:
    masks = np.split(wanted, np.cumsum([len(unit) for unit in units])[:-1])
    return [
        unit if mask.all() else unit.select(np.flatnonzero(mask).tolist())
        for unit, mask in zip(units, masks, strict=True)
        if mask.any()
    ]
