"""Finds repeated ids in eight bytes of memory an id."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence

import numpy as np


def repeated(batches: Callable[[], Iterable[Sequence[str]]]) -> list[str]:
    """The ids that occur more than once. `batches` is called again if their hashes suggest any."""
    hashes = np.concatenate(
        [np.empty(0, np.int64), *(np.fromiter(map(hash, ids), np.int64) for ids in batches())]
    )
    hashes.sort()
    suspects = set(hashes[1:][hashes[1:] == hashes[:-1]].tolist())
    counts = Counter(
        name for ids in (batches() if suspects else ()) for name in ids if hash(name) in suspects
    )
    return [name for name, count in counts.items() if count > 1]
