"""Seeded samples of a collection, drawn as positions within its units."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ..images.records import SourceUnit

# Reading a few rows costs almost a whole row group, so a sample visits only so many units.
MOST_UNITS = 512


@dataclass(frozen=True)
class Sampled:
    """The positions in a unit whose unreduced vectors are in the work file `name`."""

    positions: Sequence[int]
    name: str


def draw_sample(
    units: Sequence[SourceUnit], images: int, seed: int
) -> list[tuple[SourceUnit, list[int]]]:
    """Up to `images` images, as units in their own order, each with its rising positions."""
    if not units:
        return []
    random = np.random.default_rng(seed)
    order = random.permutation(len(units))
    lengths = np.array([len(unit) for unit in units])
    enough = int(np.searchsorted(lengths[order].cumsum(), images)) + 1
    visited = np.sort(order[: max(enough, MOST_UNITS)])
    ends = lengths[visited].cumsum()
    picks = np.sort(random.choice(ends[-1], min(images, ends[-1]), replace=False))
    by_unit = np.split(picks, np.searchsorted(picks, ends[:-1]))
    return [
        (units[number], (rows - (end - lengths[number])).tolist())
        for number, end, rows in zip(visited, ends, by_unit, strict=True)
        if len(rows)
    ]


def sample_units(units: Sequence[SourceUnit], images: int, seed: int) -> list[SourceUnit]:
    return [unit.select(positions) for unit, positions in draw_sample(units, images, seed)]
