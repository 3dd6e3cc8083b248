"""The question that shards answer by counting: how many rows of which kind rank before these?"""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Limits:
    """For each query, some rows from worst to best. Padding has the score infinity."""

    scores: np.ndarray  # [queries, n]
    id_numbers: np.ndarray  # [queries, n], into `ids`
    ids: np.ndarray  # in order

    @property
    def nbytes(self) -> int:
        return self.scores.nbytes + self.id_numbers.nbytes


@dataclass(frozen=True)
class Tiers:
    """Sorts rows into `count` kinds, which are counted apart."""

    by_address: np.ndarray | None = None  # uint8
    count: int = 1

    @property
    def nbytes(self) -> int:
        return 0 if self.by_address is None else self.by_address.nbytes

    def of(self, addresses: np.ndarray) -> np.ndarray:
        return (
            np.zeros(len(addresses), np.uint8)
            if self.by_address is None
            else self.by_address[addresses]
        )
