"""Keeps an index warm, answers waiting questions in batches, and follows the index's commits."""

import logging
import queue
import threading
from collections import defaultdict
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import replace

from ..jobs.search import Answer
from ..jobs.session import Session
from ..storage.commits import latest_version
from .snapshot import Question, Snapshot

MOST_BATCH = 64
MOST_WAITING = 256
POLL_SECONDS = 1
RETRY_SECONDS = 30
log = logging.getLogger(__name__)

Waiting = tuple[Question, "Future[Answer | None]"]


class Service:
    """A session takes one thread at a time, so one thread answers for all requests."""

    def __init__(self, open_session: Callable[[], Session]) -> None:
        self._open_session = open_session
        self._waiting: queue.Queue[Waiting] = queue.Queue(MOST_WAITING)
        self._in_use, self._closing = threading.Lock(), threading.Event()
        self.snapshot = self._warm_snapshot()
        self._threads = [
            threading.Thread(target=loop, daemon=True) for loop in (self._answer, self._follow)
        ]
        for thread in self._threads:
            thread.start()

    def ask(self, question: Question) -> "Future[Answer | None]":
        """None is the answer for an image that has left the index. Raises queue.Full."""
        future: Future[Answer | None] = Future()
        self._waiting.put_nowait((question, future))
        return future

    def close(self) -> None:
        self._closing.set()
        for thread in self._threads:
            thread.join()
        self.snapshot.session.close()

    def _warm_snapshot(self) -> Snapshot:
        snapshot = Snapshot(self._open_session())
        try:
            snapshot.warm_up()
        except BaseException:
            snapshot.session.close()
            raise
        return snapshot

    def _answer(self) -> None:
        while not self._closing.is_set():
            kinds = defaultdict(list)
            with suppress(queue.Empty):  # none waits for company: a batch is what came meanwhile
                for count in range(MOST_BATCH):
                    question, future = self._waiting.get(block=not count, timeout=POLL_SECONDS)
                    if future.set_running_or_notify_cancel():
                        kinds[question.kind].append((question, future))
            for batch in kinds.values():
                with self._in_use:
                    self._settle(batch)

    def _settle(self, batch: list[Waiting]) -> None:
        try:
            current = [
                (one, future) for question, future in batch if (one := self._as_of_now(question))
            ]
            answers = self.snapshot.answer([question for question, _ in current]) if current else []
            found = {future: answer for (_, future), answer in zip(current, answers, strict=True)}
        except Exception as error:  # it is the requests' to report, and this thread must go on
            for _, future in batch:
                future.set_exception(error)
        else:
            for _, future in batch:
                future.set_result(found.get(future))

    def _as_of_now(self, question: Question) -> Question | None:
        """A row's address holds only in the snapshot that gave it."""
        if isinstance(question.image, bytes):
            return question
        row = self.snapshot.row(question.image["id"])
        return replace(question, image=row) if row else None

    def _follow(self) -> None:
        while not self._closing.wait(POLL_SECONDS):
            old = self.snapshot.session
            try:
                if latest_version(old.store) == old.version:
                    continue
                fresh = self._warm_snapshot()
            except Exception as error:  # whatever it is, the old state still answers
                log.warning("The index's new state cannot be served yet: %s", error)
                self._closing.wait(RETRY_SECONDS)
                continue
            with self._in_use:
                self.snapshot = fresh
            old.close()
            log.info("Now serving %s images.", f"{fresh.session.manifest.images:,}")
