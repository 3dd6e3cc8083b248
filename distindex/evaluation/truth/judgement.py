"""What every kind of ground truth comes down to: queries, and what each should find."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from ...images.records import Box, Unit


@dataclass(frozen=True, slots=True)
class Judgement:
    """Images are addresses. One that is not in the index has a negative address of its own."""

    query: str
    asker: int | None  # the query's position in `Scene.askers`, if it is there
    positives: np.ndarray
    ignored: Sequence[int] | np.ndarray = ()  # they leave the ranking, and the positives too
    box: Box | None = None

    @property
    def relevant(self) -> np.ndarray:
        return (
            self.positives[~np.isin(self.positives, self.ignored)]
            if len(self.ignored)
            else self.positives
        )


@dataclass(frozen=True)
class Truth:
    judgements: Sequence[Judgement]
    # The same queries, judged by each of several protocols, of which `judgements` is one.
    protocols: Mapping[str, Sequence[Judgement]] = field(default_factory=dict)
    has_ns_score: bool = False
    caps_precision: bool = False  # at the rank of a query's last positive
    units: Sequence[Unit] = ()  # queries that the truth makes itself, by `asker`
