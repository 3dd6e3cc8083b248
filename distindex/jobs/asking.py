"""The vectors and images of an evaluation's queries, from the index or from their own source."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby

import numpy as np

from ..errors import DistindexError
from ..evaluation.truth.judgement import Truth
from ..evaluation.truth.scene import Scene
from ..images.precomputed import Precomputed
from ..images.queries import cropped
from ..images.records import Unit
from ..images.stored import StoredUnit
from ..search.scoring import take
from ..storage.vectors import Channels
from .session import BATCH_QUERIES, Session


@dataclass(frozen=True)
class Batch:
    numbers: np.ndarray  # of the judgements
    channels: Channels
    image: Callable[[int], Unit]  # of the judgement of a number

    def __getitem__(self, rows: slice | np.ndarray) -> "Batch":
        return Batch(self.numbers[rows], take(self.channels, rows), self.image)

    def images(self) -> list[Unit]:
        return list(map(self.image, self.numbers))


class Askers:
    def __init__(
        self, session: Session, scene: Scene, truth: Truth, outside: Sequence[Unit]
    ) -> None:
        self._session, self._scene, self._truth = session, scene, truth
        self._units = truth.units or outside
        self._starts = np.cumsum([0, *map(len, self._units)])

    def usable(self) -> list[int]:
        """The numbers of the judgements whose query is there, in the order that reads best."""
        askers = [
            (one.asker, number)
            for number, one in enumerate(self._truth.judgements)
            if one.asker is not None
        ]
        return [
            number
            for asker, number in sorted(askers)
            if self._truth.units or self._scene.askers.addresses[asker] >= 0
        ]

    def batches(self, numbers: Sequence[int]) -> Iterator[Batch]:
        boxes = not self._session.config.of_vectors and any(
            one.box for one in self._truth.judgements
        )
        return self._described(numbers) if self._units or boxes else self._stored(numbers)

    def _asker(self, number: int) -> int:
        return self._truth.judgements[number].asker or 0

    def _place(self, number: int) -> tuple[int, int]:
        unit = int(np.searchsorted(self._starts, self._asker(number), "right")) - 1
        return unit, self._asker(number) - self._starts[unit]

    def _image(self, number: int) -> Unit:
        judgement, config = self._truth.judgements[number], self._session.config
        if self._units:
            unit, position = self._place(number)
            image = self._units[unit].select([position])
        else:
            rows = self._scene.collection.rows.slice(self._asker(number), 1)
            image = StoredUnit(rows.to_pylist(), config.images)
        whole = config.of_vectors or isinstance(image, Precomputed)
        return image if whole or judgement.box is None else cropped(image, judgement.box)

    def _stored(self, numbers: Sequence[int]) -> Iterator[Batch]:
        for start in range(0, len(numbers), BATCH_QUERIES):
            chosen = np.array(numbers[start : start + BATCH_QUERIES])
            addresses = self._scene.collection.addresses[list(map(self._asker, chosen))]
            yield Batch(
                chosen,
                self._session.shards.channels(addresses, list(self._session.manifest.dims)),
                self._image,
            )

    def _described(self, numbers: Sequence[int]) -> Iterator[Batch]:
        if any(self._truth.judgements[number].box for number in numbers):
            units = list(map(self._image, numbers))
        else:
            places = groupby(map(self._place, numbers), lambda place: place[0])
            units = [
                self._units[unit].select([position for _, position in run]) for unit, run in places
            ]
        left = np.array(numbers)
        for vectors, _ in self._session.describe(units):
            own, left = np.split(left, [len(vectors.rows)])
            for number, reason in zip(own, vectors.rows["reason"].to_pylist(), strict=True):
                if reason:
                    self._note_unreadable(number, reason)
            if vectors.channels:
                yield Batch(own[vectors.readable], vectors.channels, self._image)

    def _note_unreadable(self, number: int, reason: str) -> None:
        name = self._truth.judgements[number].query
        if not self._scene.outside:
            raise DistindexError(
                f"The query {name} is made from an indexed image, but {reason}. Put it back, or "
                "build the index again."
            )
        self._scene.note("skipped", f"{name} ({reason})")
