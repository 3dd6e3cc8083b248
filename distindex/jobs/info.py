"""Describes an index from its manifest alone."""

import os
from datetime import datetime

import pyarrow as pa

from ..config import Config, Frozen
from ..storage.commits import open_manifest
from ..storage.manifest import Manifest, SourceEntry, Training
from ..storage.segments import skipped_rows
from ..storage.store import open_store


class SourceInfo(SourceEntry):
    images: int


class IndexInfo(Frozen):
    images: int
    skipped: int
    shards: int
    dims: dict[str, int]
    index_type: str = "Flat"
    index_recall: float = 1  # against exhaustive scoring, which a flat index is
    size_bytes: int
    sources: list[SourceInfo]
    training: Training | None
    weights: dict[str, str]
    format: int
    committed: datetime
    config: Config


def info(uri: str | os.PathLike[str], *, verify: bool = False) -> IndexInfo:
    """With `verify`, every file is first checked against its checksum."""
    store = open_store(uri)
    manifest = open_manifest(store)
    for blob in manifest.blobs() if verify else ():
        blob.path(store)
    return summarise(manifest)


def skipped(uri: str | os.PathLike[str]) -> pa.Table:
    """The id, location, row and reason of each input that could not be read."""
    store = open_store(uri)
    return skipped_rows(store, open_manifest(store).segments)


def summarise(manifest: Manifest) -> IndexInfo:
    def images_of(source: SourceEntry) -> int:
        return sum(segment.images for segment in manifest.segments if segment.source == source.name)

    return IndexInfo(
        images=manifest.images,
        skipped=manifest.skipped,
        shards=len(manifest.shards),
        dims=manifest.dims,
        size_bytes=sum(blob.size for blob in set(manifest.blobs())),
        sources=[
            SourceInfo(**dict(source), images=images_of(source)) for source in manifest.sources
        ],
        training=manifest.training,
        weights=manifest.model.weights,
        format=manifest.format,
        committed=manifest.committed,
        config=manifest.config,
    )
