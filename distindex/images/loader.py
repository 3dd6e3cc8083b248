"""Reads and decodes a unit's images on a pool of threads, each image once for all extractors."""

import hashlib
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np

from ..config import ImageSettings
from ..errors import UnreadableImageError
from .decode import decode
from .records import Box, Record, Row, read_ahead

# Encoded bytes wait in memory until a thread is free, so only this many a thread are read ahead.
READ_AHEAD = 8

Preparer = Callable[[np.ndarray, float], Any]  # as `Extractor.prepare`


@dataclass(frozen=True)
class Loaded:
    row: Row  # with a sha256 or a reason
    prepared: list[Any]  # one for each preparer, or none if the image is unreadable


class Loader:
    def __init__(self, settings: ImageSettings, threads: int) -> None:
        self._settings, self._window = settings, READ_AHEAD * threads
        cv2.setNumThreads(0)  # these threads take whole images instead
        self._threads = ThreadPoolExecutor(threads, "decode")

    def load(
        self, records: Iterable[Record], preparers: Sequence[Preparer], long_side: int
    ) -> Iterator[Loaded]:
        pending: deque[Future[Loaded]] = deque()
        for record in read_ahead(records):
            pending.append(
                self._threads.submit(load_image, record, self._settings, preparers, long_side)
            )
            if len(pending) > self._window:
                yield pending.popleft().result()
        yield from (future.result() for future in pending)


def load_image(
    record: Record, settings: ImageSettings, preparers: Sequence[Preparer], long_side: int
) -> Loaded:
    row = dict(record.row)
    try:
        image = record.load()
        if isinstance(image, bytes):
            row["sha256"] = hashlib.sha256(image).digest()
            image = decode(image, settings, None if record.box else long_side)
        part = _crop(image, record.box) if record.box else image
    except UnreadableImageError as error:
        return Loaded(row | {"reason": str(error)}, [])
    share = max(part.shape[:2]) / max(image.shape[:2])
    return Loaded(row, [prepare(part, share) for prepare in preparers])


def _crop(pixels: np.ndarray, box: Box) -> np.ndarray:
    left, top, right, bottom = (max(round(edge), 0) for edge in box)
    part = pixels[top:bottom, left:right]
    if not part.size:
        raise UnreadableImageError(
            f"the box covers none of its {pixels.shape[1]} x {pixels.shape[0]} pixels"
        )
    return np.ascontiguousarray(part)
