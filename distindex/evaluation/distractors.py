"""Nested random subsets of an index's distractors, so that one count gives a whole curve."""

import numpy as np

from ..search.counting import Tiers
from ..storage.manifest import Manifest
from ..storage.segments import live_rows
from ..storage.store import Store


def distractor_tiers(store: Store, manifest: Manifest, seed: int) -> tuple[list[int], Tiers]:
    """The subsets' sizes, from none to all. Tier t holds what subset t adds to the one before."""
    segments = [
        (first, segment)
        for first, segment in zip(manifest.first_rows(), manifest.segments, strict=False)
        if segment.source in manifest.distractors
    ]
    total = sum(segment.images for _, segment in segments)
    if not total:
        return [], Tiers()
    sizes = [0, *(10**power for power in range(1, 12) if 1.2 * 10**power < total), total]
    shuffled = np.repeat(np.arange(1, len(sizes), dtype=np.uint8), np.diff(sizes))
    np.random.default_rng(seed).shuffle(shuffled)
    by_address, used = np.zeros(manifest.first_rows()[-1], np.uint8), 0
    for first, segment in segments:
        by_address[first + live_rows(store, segment)] = shuffled[
            used : (used := used + segment.images)
        ]
    return sizes, Tiers(by_address, len(sizes))
