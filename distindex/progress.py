"""Progress with rate and time left: a bar on a terminal, and log lines elsewhere."""

import logging
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from datetime import timedelta

from rich.console import Console
from rich.progress import BarColumn, Progress

LOG_EVERY_SECONDS = 15
SETTLING_SECONDS = 2
log = logging.getLogger(__name__)
console = Console(stderr=True)
_timings: ContextVar[dict[str, float]] = ContextVar("timings")


@contextmanager
def timed() -> Iterator[dict[str, float]]:
    """Collects the seconds of the steps inside it, by their titles."""
    timings: dict[str, float] = {}
    token = _timings.set(timings)
    try:
        yield timings
    finally:
        _timings.reset(token)


def _seconds_of(title: str, started: float) -> float:
    seconds, timings = max(time.monotonic() - started, 1e-3), _timings.get({})
    timings[title] = round(timings.get(title, 0) + seconds, 3)
    return seconds


@contextmanager
def progress(title: str, total: int, unit: str = "images") -> Iterator[Callable[[int], None]]:
    """Yields a function that takes the number of newly finished items."""
    started = logged = time.monotonic()
    done = 0
    first: tuple[float, int] | None = None  # when the first items came, and how many
    columns = "{task.description:<24}", BarColumn(), "{task.fields[status]}"
    bar = Progress(
        *columns,
        console=console,
        disable=not console.is_terminal,
        transient=True,
        redirect_stdout=False,
    )
    task = bar.add_task(title, total=total, status=f"0/{total:,} {unit}")

    def advance(count: int) -> None:
        nonlocal done, first, logged
        now = time.monotonic()
        done += count
        first = first or (now, done)
        # The wait for the first items includes start-up, which says nothing about the time left.
        since, before = first if now - first[0] > SETTLING_SECONDS else (started, 0)
        rate = max(done - before, 1) / max(now - since, 1e-3)
        left = timedelta(seconds=round((total - done) / rate))
        status = f"{done:,}/{total:,} {unit}, {rate:,.1f}/s, {left} left"
        bar.update(task, completed=done, status=status)
        if bar.disable and now - logged > LOG_EVERY_SECONDS:
            log.info("%s: %s", title, status)
            logged = now

    with bar:
        yield advance
    if done:
        seconds = _seconds_of(title, started)
        log.info("%s: %s %s in %.1f s, %.1f/s", title, f"{done:,}", unit, seconds, done / seconds)


@contextmanager
def step(title: str) -> Iterator[None]:
    """For work that cannot be counted."""
    started = time.monotonic()
    with console.status(title):
        yield
    log.info("%s: %.1f s", title, _seconds_of(title, started))
