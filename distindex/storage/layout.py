"""How updates change an index's segments and shards, at a cost that follows the change.

New rows join a shard at its end, past what its FAISS files cover, and removed rows get tombstones.
A shard is rewritten only once enough of it has changed.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ..keys import key_of
from .manifest import FaissFile, Manifest, Segment, Slice, split_slices, whole_slices
from .segments import live_rows, read_vectors, skipped_rows, without_rows, write_segment
from .store import Store
from .vectors import Vectors, as_rows

IMAGES_PER_SHARD = 1_000_000
SEGMENT_ROWS = 32_768
SEGMENT_BYTES = 256 << 20
SMALL_SLICE = 4096
MOST_SMALL_SLICES = 8  # of one source in one shard
MOST_REMOVED_SHARE = 0.25
MOST_UNCOVERED_SHARE = 0.1
SMALL_SHARD_SHARE = 0.25  # of the mean


def most_segment_rows(dims: int) -> int:
    return min(SEGMENT_ROWS, SEGMENT_BYTES // (2 * dims))


def needs_filling(slices: Sequence[Slice], covered: int) -> bool:
    return _length(slices[covered:]) > MOST_UNCOVERED_SHARE * _length(slices)


def repack(store: Store, pieces: Sequence[tuple[Segment, Slice]]) -> Segment:
    """One segment of these slices' remaining rows."""
    parts = [
        read_vectors(store, segment, live_rows(store, segment, piece)) for segment, piece in pieces
    ]
    return write_segment(
        store, key_of("repacked", pieces), pieces[0][0].source, Vectors.join(parts)
    )


@dataclass
class _Shard:
    slices: list[Slice]
    files: list[FaissFile] = field(default_factory=list)  # for each approximate index, or none

    @property
    def covered(self) -> int:
        return self.files[0].slices if self.files else 0


class Layout:
    def __init__(self, store: Store, manifest: Manifest) -> None:
        self._store, self._manifest, self._changes = store, manifest, manifest.changes
        self.segments = list(manifest.segments)
        self._shards = [
            _Shard(list(slices), [index.files[number] for index in manifest.indexes])
            for number, slices in enumerate(manifest.shards)
        ]
        self._capacity = 2 * max(
            IMAGES_PER_SHARD, min(_length(slices) for slices in manifest.shards)
        )

    def remove(self, addresses: np.ndarray) -> None:
        firsts = self._manifest.first_rows()
        owners = np.searchsorted(firsts, addresses, "right") - 1
        for owner in np.unique(owners):
            self.segments[owner] = without_rows(
                self._store, self.segments[owner], addresses[owners == owner] - firsts[owner]
            )
        self._changes += len(addresses)

    def add(self, segments: Sequence[Segment]) -> None:
        """To the smallest shard, or if they would outweigh it, to all."""
        slices = whole_slices(segments, len(self.segments))
        self.segments += segments
        smallest = min(self._shards, key=self._images)
        takers = self._shards if _length(slices) > self._images(smallest) else [smallest]
        for shard, share in zip(takers, split_slices(slices, len(takers)), strict=True):
            shard.slices += share
        self._changes += _length(slices)

    def settled(self, spread: Callable[..., Iterable[Any]]) -> Manifest:
        """Compacted. A FAISS file that no longer fits its shard gives way to an empty one."""
        self._balance()
        jobs = [(shard, run) for shard in self._shards for run in self._to_repack(shard)]
        calls = [
            (self._store, [(self.segments[piece.segment], piece) for piece in run])
            for _, run in jobs
        ]
        for (shard, run), segment in zip(jobs, spread(repack, calls, self._store), strict=True):
            shard.slices = [piece for piece in shard.slices if piece not in run]
            shard.slices += whole_slices([segment], len(self.segments))
            self.segments.append(segment)
        return self._as_manifest()

    def _live(self, piece: Slice) -> int:
        segment = self.segments[piece.segment]
        return len(live_rows(self._store, segment, piece)) if segment.removed else piece.length

    def _images(self, shard: _Shard) -> int:
        return sum(map(self._live, shard.slices))

    def _balance(self) -> None:
        sizes = list(map(self._images, self._shards))
        while len(sizes) > 1 and min(sizes) <= SMALL_SHARD_SHARE * np.mean(sizes):
            small, taker = np.argsort(sizes, kind="stable")[:2]
            slices = self._shards[small].slices + self._shards[taker].slices
            self._shards[taker] = _Shard(
                sorted(slices, key=lambda piece: (piece.segment, piece.start))
            )
            sizes[taker] += sizes[small]
            del self._shards[small], sizes[small]
        shards: list[_Shard] = []
        for shard, size in zip(self._shards, sizes, strict=True):
            parts = 2 * size // self._capacity if size > self._capacity else 1
            shards += [shard] if parts == 1 else map(_Shard, split_slices(shard.slices, parts))
        self._shards = shards

    def _to_repack(self, shard: _Shard) -> Iterator[list[Slice]]:
        """Runs of slices that should each become one segment. None is under a FAISS file."""
        covered = shard.slices[: shard.covered]
        if needs_filling(shard.slices, shard.covered) or self._is_wasteful(covered):
            shard.files = []
        by_source = defaultdict(list)
        for piece in shard.slices[shard.covered :]:
            by_source[self.segments[piece.segment].source].append(piece)
        most_rows = most_segment_rows(sum(self._manifest.dims.values()))
        for pieces in by_source.values():
            small = [
                piece for piece in pieces if self._live(piece) < min(SMALL_SLICE, most_rows // 8)
            ]
            crowd = small if len(small) > MOST_SMALL_SLICES else []
            run: list[Slice] = []
            for piece in (
                piece for piece in pieces if piece in crowd or self._is_wasteful([piece])
            ):
                if run and sum(map(self._live, [*run, piece])) > most_rows:
                    yield run
                    run = []
                run.append(piece)
            yield from [run] if run else []

    def _is_wasteful(self, slices: Sequence[Slice]) -> bool:
        return sum(map(self._live, slices)) < (1 - MOST_REMOVED_SHARE) * _length(slices)

    def _as_manifest(self) -> Manifest:
        """Without the segments that no shard uses. Their skipped rows go to one for each source."""
        used, unused = defaultdict(list), defaultdict(list)
        for piece in (piece for shard in self._shards for piece in shard.slices):
            used[piece.segment].append(piece)
        for number, segment in enumerate(self.segments):
            if number not in used and (segment.skipped or not used):
                unused[segment.source].append(segment)
        numbers = {old: new for new, old in enumerate(sorted(used))}
        segments = [self._within(self.segments[old], used[old]) for old in numbers]
        segments += [self._skipped_only(same) for same in unused.values()]
        shards = [
            [piece.model_copy(update={"segment": numbers[piece.segment]}) for piece in shard.slices]
            for shard in self._shards
        ]
        indexes = []
        for number, index in enumerate(self._manifest.indexes):
            empty = FaissFile(file=index.trained, slices=0)
            files = [shard.files[number] if shard.files else empty for shard in self._shards]
            indexes.append(index.model_copy(update={"files": files}))
        return self._manifest.model_copy(
            update={
                "segments": segments,
                "shards": shards,
                "indexes": indexes,
                "changes": self._changes,
            }
        )

    def _within(self, segment: Segment, slices: Sequence[Slice]) -> Segment:
        """Rows that have moved to another segment get tombstones here."""
        if _length(slices) == segment.length:
            return segment
        inside = np.concatenate([np.arange(piece.start, piece.stop) for piece in slices])
        return without_rows(
            self._store, segment, np.setdiff1d(live_rows(self._store, segment), inside)
        )

    def _skipped_only(self, segments: Sequence[Segment]) -> Segment:
        """It has the index's dimensions, which an index with no rows left would otherwise lose."""
        segment = segments[0]
        if len(segments) > 1 or segment.length:
            rows = Vectors(as_rows(skipped_rows(self._store, segments)), {})
            segment = write_segment(self._store, key_of("skipped", segments), segment.source, rows)
        return segment.model_copy(update={"dims": self._manifest.dims})


def _length(slices: Iterable[Slice]) -> int:
    return sum(piece.length for piece in slices)
