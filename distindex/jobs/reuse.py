"""What a build takes from other indexes: a model, and the vectors that were made with it."""

import os
from dataclasses import dataclass

from ..config import Config
from ..errors import DistindexError
from ..images.exclusions import Exclusions
from ..images.indexed import IndexedUnit
from ..images.records import Source
from ..keys import key_of
from ..storage.blobs import Blob
from ..storage.commits import open_manifest
from ..storage.files import Location, absolute, is_remote
from ..storage.manifest import Manifest, Model, Segment, SourceEntry
from ..storage.segments import live_rows, without_rows
from ..storage.store import Store, open_store


def is_index(spec: Location) -> bool:
    text = os.fspath(spec)
    return (is_remote(text) or "://" not in text) and Store(absolute(text)).is_index


@dataclass(frozen=True)
class Donor:
    store: Store
    manifest: Manifest

    @classmethod
    def open(cls, uri: Location) -> "Donor":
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

    def as_sources(self, as_distractors: bool) -> list[tuple[Source, SourceEntry]]:
        def source(entry: SourceEntry) -> Source:
            segments = [
                one for one in self.manifest.segments if one.source == entry.name and one.images
            ]
            units = [IndexedUnit(self.store, one, live_rows(self.store, one)) for one in segments]
            return Source(entry.name, entry.location, [*units], carried=self.manifest.kept_columns)

        return [
            (one, entry) for entry in self._entries(as_distractors) if (one := source(entry)).units
        ]

    def _entries(self, as_distractors: bool) -> list[SourceEntry]:
        return [
            one.model_copy(update={"distractor": one.distractor or as_distractors})
            for one in self.manifest.sources
        ]

    def _copy(self, blobs: list[Blob], target: Store) -> None:
        for blob in blobs:
            if not target.exists(blob.name):
                target.create(blob.name, blob.path(self.store).read_bytes())


@dataclass(frozen=True)
class IndexSource(Donor):
    """An index given as a source. Its images keep their ids, and its distractors stay so."""

    as_distractors: bool
    excluded: list[list[int]]  # rows, for each segment

    @classmethod
    def of(cls, donor: Donor, as_distractors: bool, exclusions: Exclusions | None) -> "IndexSource":
        excluded = [
            exclusions.positions(segment.rows.table(donor.store, ["id"])["id"].to_pylist())
            if exclusions
            else []
            for segment in donor.manifest.segments
        ]
        return cls(donor.store, donor.manifest, as_distractors, excluded)

    @property
    def entries(self) -> list[SourceEntry]:
        return self._entries(self.as_distractors)

    @property
    def key(self) -> str:
        """Of the fields that every format has."""
        segments = [one.model_dump(exclude={"id_range"}) for one in self.manifest.segments]
        return key_of(
            segments, [one.model_dump(exclude={"id_column"}) for one in self.entries], self.excluded
        )

    def copy_removals(self, target: Store) -> list[Blob]:
        self._copy(self.manifest.removals, target)
        return self.manifest.removals

    def copy_segments(self, target: Store) -> list[Segment]:
        self._copy([blob for segment in self.manifest.segments for blob in segment.blobs()], target)
        pairs = zip(self.manifest.segments, self.excluded, strict=True)
        return [without_rows(target, segment, excluded) for segment, excluded in pairs]
