"""Describes an index from its manifest alone."""

from concurrent.futures import ThreadPoolExecutor
from datetime import datetime

import pyarrow as pa

from ..config import Config, Frozen
from ..storage.commits import open_manifest
from ..storage.files import Location
from ..storage.manifest import Effort, Manifest, SourceEntry, Training
from ..storage.segments import skipped_rows
from ..storage.store import open_store
from ..training.enough import is_provisional


class SourceInfo(SourceEntry):
    images: int


class IndexInfo(Frozen):
    images: int
    skipped: int
    shards: int
    dims: dict[str, int]
    index_type: str
    index_recall: float  # against exhaustive scoring, which a flat index is; the least of any k
    index_efforts: list[Effort]
    kept_columns: list[str]
    size_bytes: int
    sources: list[SourceInfo]
    training: Training | None
    provisional: bool  # `add` will fit the model again
    timings: dict[str, float]
    weights: dict[str, str]
    format: int
    committed: datetime
    config: Config


def info(uri: Location, *, verify: bool = False) -> IndexInfo:
    """With `verify`, every file is first checked against its checksum."""
    store = open_store(uri)
    manifest = open_manifest(store)
    with ThreadPoolExecutor() as threads:
        list(threads.map(lambda blob: blob.verify(store), set(manifest.blobs()) if verify else ()))
    return summarise(manifest)


def skipped(uri: Location) -> pa.Table:
    """The id, location, row and reason of each input that could not be read."""
    store = open_store(uri)
    return skipped_rows(store, open_manifest(store).segments).drop_columns("stamp")


def summarise(manifest: Manifest) -> IndexInfo:
    def images_of(source: SourceEntry) -> int:
        return sum(segment.images for segment in manifest.segments if segment.source == source.name)

    efforts = [effort for index in manifest.indexes for effort in index.efforts]
    return IndexInfo(
        index_type=manifest.index_type,
        index_recall=min((effort.recall for effort in efforts), default=1),
        index_efforts=efforts,
        kept_columns=manifest.kept_columns,
        provisional=is_provisional(manifest),
        timings=manifest.timings,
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
