"""Queries for a collection that has no labels: seeded, altered copies of its own images."""

import io
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from PIL import Image

from ..config import Config, ImageSettings
from ..images.decode import decode
from ..images.records import Record, unit_size
from ..images.resize import shrink
from ..images.stored import read_stored
from .truth import Judgement

ALTERATIONS = ("crop", "rotation", "recompression")
CROP_SIDES = (0.5, 0.8)
ROTATION_DEGREES = (10, 45)
RECOMPRESSED_QUALITY = (10, 30)
LONG_SIDE = 1024


def alter(pixels: np.ndarray, alteration: str, random: np.random.Generator) -> bytes:
    image, quality = Image.fromarray(pixels), 90
    if alteration == "crop":
        size = np.ceil(random.uniform(*CROP_SIDES, 2) * image.size).astype(int)
        corner = random.integers(0, image.size - size, endpoint=True)
        image = image.crop((*corner, *(corner + size)))
    elif alteration == "rotation":
        image = image.rotate(
            random.uniform(*ROTATION_DEGREES) * random.choice((-1, 1)), Image.Resampling.BICUBIC
        )
    else:
        image = Image.fromarray(shrink(pixels, max(max(image.size) // 2, 1)))
        quality = int(random.integers(*RECOMPRESSED_QUALITY, endpoint=True))
    buffer = io.BytesIO()
    image.save(buffer, "JPEG", quality=quality)
    return buffer.getvalue()


@dataclass(frozen=True)
class CopyUnit:
    originals: Sequence[
        dict[str, Any]
    ]  # rows of the index, each with a `query` id and `alteration`
    settings: ImageSettings
    seed: int

    def __len__(self) -> int:
        return len(self.originals)

    def select(self, positions: Sequence[int]) -> "CopyUnit":
        return replace(self, originals=[self.originals[position] for position in positions])

    def read(self) -> Iterator[Record]:
        return (
            Record(original["query"], partial(self._copy, original)) for original in self.originals
        )

    def _copy(self, original: dict[str, Any]) -> bytes:
        data = read_stored(original, self.settings)
        random = np.random.default_rng([self.seed, *original["sha256"]])
        pixels = shrink(decode(data, self.settings, LONG_SIDE), LONG_SIDE)
        return alter(pixels, original["alteration"], random)


def plan_copies(rows: pa.Table, config: Config) -> tuple[list[CopyUnit], list[Judgement], pa.Table]:
    """The queries, their truth, and the rows that it names. Identical files are all positives."""
    seed, kinds = config.evaluation.seed, len(ALTERATIONS)
    count = min(config.evaluation.copies, len(rows) * kinds)
    picks = np.sort(np.random.default_rng(seed).choice(len(rows) * kinds, count, replace=False))
    chosen = rows.take(picks // kinds)
    originals = [
        row | {"alteration": ALTERATIONS[kind], "query": f"{row['id']}#{ALTERATIONS[kind]}"}
        for row, kind in zip(chosen.to_pylist(), picks % kinds, strict=True)
    ]
    relevant = rows.filter(pc.is_in(rows["sha256"], chosen["sha256"]))
    twins = defaultdict(list)
    for row in relevant.to_pylist():
        twins[row["sha256"]].append(row["id"])
    size = unit_size(count)
    units = [
        CopyUnit(originals[start : start + size], config.images, seed)
        for start in range(0, count, size)
    ]
    return (
        units,
        [Judgement(row["query"], tuple(twins[row["sha256"]])) for row in originals],
        relevant,
    )
