"""Queries for a collection that has no labels: seeded, altered copies of its own images."""

import io
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pyarrow.compute as pc
from PIL import Image

from ...config import Config, ImageSettings
from ...errors import DistindexError
from ...images.decode import decode
from ...images.records import Record, Row, in_units
from ...images.resize import shrink
from ...images.stored import read_stored
from .judgement import Judgement, Truth
from .scene import Scene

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
    originals: Sequence[Row]  # rows of the index, each with a `query` id and `alteration`
    settings: ImageSettings
    seed: int

    def __len__(self) -> int:
        return len(self.originals)

    def select(self, positions: Sequence[int]) -> "CopyUnit":
        return replace(self, originals=[self.originals[position] for position in positions])

    def read(self) -> Iterator[Record]:
        return (
            Record({"id": original["query"]}, partial(self._copy, original))
            for original in self.originals
        )

    def _copy(self, original: Row) -> bytes:
        data = read_stored(original, self.settings)
        random = np.random.default_rng([self.seed, *original["sha256"]])
        pixels = shrink(decode(data, self.settings, LONG_SIDE), LONG_SIDE)
        return alter(pixels, original["alteration"], random)


def copies(scene: Scene, config: Config) -> Truth:
    """Files that are identical to the original are all positives."""
    if scene.outside or config.of_vectors:
        raise DistindexError(
            "--truth copies makes its queries from indexed images: it takes neither --queries nor "
            "an index of vectors."
        )
    indexed = scene.collection.addresses >= 0
    rows, addresses = scene.collection.rows.filter(indexed), scene.collection.addresses[indexed]
    seed, kinds = config.evaluation.seed, len(ALTERATIONS)
    count = min(config.evaluation.copies, len(rows) * kinds)
    picks = np.sort(np.random.default_rng(seed).choice(len(rows) * kinds, count, replace=False))
    chosen = rows.take(picks // kinds)
    originals = [
        row | {"alteration": ALTERATIONS[kind], "query": f"{row['id']}#{ALTERATIONS[kind]}"}
        for row, kind in zip(chosen.to_pylist(), picks % kinds, strict=True)
    ]
    twins = defaultdict(list)
    for position in np.flatnonzero(pc.is_in(rows["sha256"], chosen["sha256"])):
        twins[rows["sha256"][position].as_py()].append(addresses[position])
    return Truth(
        [
            Judgement(row["query"], asker, np.array(twins[row["sha256"]]))
            for asker, row in enumerate(originals)
        ],
        units=[CopyUnit(run, config.images, seed) for run in in_units(originals)],
    )
