"""One state of the served index: answers for batches of questions, and its images by id."""

import threading
from collections import OrderedDict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from ..images.queries import CroppedUnit, MemoryUnit
from ..images.records import Box, Row, Unit
from ..images.stored import StoredUnit
from ..jobs.search import Answer, answer_batch
from ..jobs.session import Session
from ..storage.lookup import Lookup
from ..storage.segments import RECORD_COLUMNS
from ..storage.vectors import Vectors, as_rows

KNOWN_ROWS = 50_000
UNITS_PER_BATCH = 4  # so that several extractors share it
WARM_UP_SIDE = 96


@dataclass(frozen=True)
class Question:
    image: bytes | Row  # an upload, or an indexed image
    k: int
    rerank: tuple[str, ...] = ()
    box: Box | None = None

    @property
    def kind(self) -> tuple[tuple[str, ...], int, bool, bool]:
        """Questions of one kind are answered together."""
        return self.rerank, self.k, isinstance(self.image, bytes), self.box is None


class Snapshot:
    def __init__(self, session: Session) -> None:
        self.session = session
        self._rows: OrderedDict[str, Row] = OrderedDict()  # of recent results, for their thumbnails
        self._rows_lock = threading.Lock()

    def warm_up(self) -> None:
        """Start the actors, and take them through a search."""
        session, random = self.session, np.random.default_rng(0)
        noise = random.integers(256, size=(WARM_UP_SIDE, WARM_UP_SIDE, 3), dtype=np.uint8)
        session.shards.records(np.empty(0, int))
        for batch, images in session.describe(
            [] if session.config.of_vectors else [MemoryUnit([("", noise)])] * UNITS_PER_BATCH
        ):
            list(answer_batch(session, batch, images, (), 1))

    def row(self, image_id: str) -> Row | None:
        """Safe on any thread, since it asks no actor."""
        with self._rows_lock:
            if image_id in self._rows:
                return self._rows[image_id]
        found = Lookup(self.session.store, self.session.manifest, [image_id]).live(RECORD_COLUMNS)
        self._remember(rows := found.to_pylist())
        return next(iter(rows), None)

    def answer(self, questions: Sequence[Question]) -> list[Answer]:
        """For questions of one kind."""
        session, (chain, k, uploaded, whole) = self.session, questions[0].kind
        units = [self._unit(question) for question in questions]
        if whole and not uploaded:
            rows = [question.image for question in questions if isinstance(question.image, dict)]
            channels = session.shards.channels(
                np.array([row["address"] for row in rows]), list(session.manifest.dims)
            )
            batches = [
                (
                    Vectors(as_rows(pa.table({"id": [row["id"] for row in rows]})), channels),
                    lambda: units,
                )
            ]
        else:
            batches = list(session.describe(_joined(units) if whole else units))
        return [
            one
            for batch, images in batches
            for one in answer_batch(session, batch, images, chain, k, self._note_results)
        ]

    def _unit(self, question: Question) -> Unit:
        image = question.image
        unit: Unit = (
            MemoryUnit([(f"upload/{id(question)}", image)])
            if isinstance(image, bytes)
            else StoredUnit([image], self.session.config.images)
        )
        return CroppedUnit(unit, question.box) if question.box else unit

    def _note_results(self, addresses: np.ndarray) -> None:
        distinct = np.unique(addresses)
        self._remember(
            self.session.shards.records(distinct)
            .append_column("address", pa.array(distinct))
            .to_pylist()
        )

    def _remember(self, rows: Sequence[Row]) -> None:
        with self._rows_lock:
            self._rows.update((row["id"], row) for row in rows)
            while len(self._rows) > KNOWN_ROWS:
                self._rows.popitem(last=False)


def _joined(uploads: Sequence[Unit]) -> list[Unit]:
    images = [unit.images[0] for unit in uploads if isinstance(unit, MemoryUnit)]
    size = -(-len(images) // UNITS_PER_BATCH)
    return [MemoryUnit(images[start : start + size]) for start in range(0, len(images), size)]
