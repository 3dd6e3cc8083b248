"""What a build takes from other indexes: a model, and the vectors that were made with it."""

import os
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ..config import Config
from ..errors import DistindexError
from ..images.exclusions import Exclusions
from ..images.listing import INDEX_MARKER, SourceSpec
from ..keys import key_of
from ..storage.blobs import Blob, write_array
from ..storage.commits import open_manifest
from ..storage.manifest import Manifest, Model, Segment, SourceEntry
from ..storage.segments import live_rows
from ..storage.store import Store, open_store


def is_index(spec: SourceSpec) -> bool:
    return os.path.exists(Path(spec).expanduser() / INDEX_MARKER)  # noqa: PTH110 - never raises


@dataclass(frozen=True)
class Donor:
    store: Store
    manifest: Manifest

    @classmethod
    def open(cls, uri: SourceSpec) -> "Donor":
        store = open_store(uri)
        return cls(store, open_manifest(store))

    def require_same_vectors(self, config: Config, model: Model) -> None:
        own = self.manifest.config
        ours, theirs = (
            one.extraction | {"dimensions or whitening": one.reductions} for one in (config, own)
        )
        differing = sorted(
            key for key in ours.keys() | theirs.keys() if ours.get(key) != theirs.get(key)
        )
        if differing:
            raise DistindexError(
                f"{self.store.uri} was built with other settings for: {', '.join(differing)}. "
                "Leave --config out to take its settings; weights, fusion and shards may differ."
            )
        if model.identity != self.manifest.model.identity:
            raise DistindexError(
                f"{self.store.uri} was built with another model, weights or code, so its vectors "
                "do not compare with the others. Build indexes that belong together with one "
                "--model, or give the images instead."
            )

    def copy_model(self, target: Store) -> Model:
        self._copy(self.manifest.model.blobs(), target)
        return self.manifest.model

    def _copy(self, blobs: list[Blob], target: Store) -> None:
        for blob in blobs:
            target.create(blob.name, blob.path(self.store).read_bytes())


@dataclass(frozen=True)
class IndexSource(Donor):
    """An index given as a source. Its images keep their ids, and its distractors stay so."""

    as_distractors: bool
    excluded: list[list[int]]  # rows, for each segment

    @classmethod
    def of(cls, donor: Donor, as_distractors: bool, exclusions: Exclusions | None) -> "IndexSource":
        excluded = [
            exclusions.positions(segment.rows.table(donor.store)["id"].to_pylist())
            if exclusions
            else []
            for segment in donor.manifest.segments
        ]
        return cls(donor.store, donor.manifest, as_distractors, excluded)

    @property
    def entries(self) -> list[SourceEntry]:
        return [
            one.model_copy(update={"distractor": one.distractor or self.as_distractors})
            for one in self.manifest.sources
        ]

    @property
    def key(self) -> str:
        return key_of(self.manifest.segments, self.entries, self.excluded)

    def copy_segments(self, target: Store) -> list[Segment]:
        segments = []
        for segment, excluded in zip(self.manifest.segments, self.excluded, strict=True):
            self._copy(segment.blobs(), target)
            if excluded:
                removed = np.setdiff1d(
                    np.arange(segment.length),
                    np.setdiff1d(live_rows(self.store, segment), excluded),
                )
                tombstones = write_array(target, removed)
                changes = {
                    "key": key_of(segment.key, tombstones),
                    "removed": tombstones,
                    "removed_count": len(removed),
                }
                segment = segment.model_copy(update=changes)
            segments.append(segment)
        return segments
