"""Chooses the number of shards and the type of FAISS index, from the size and the memory."""

import math
from dataclasses import dataclass

from ..storage.layout import IMAGES_PER_SHARD
from ..storage.manifest import Manifest
from .scoring import Space

SMALL_BYTES = 256 << 20  # of stored vectors
MOST_EXACT_IMAGES = 200_000
INDEX_SHARE = 0.25  # of the memory; the rest holds the mapped vectors, and other work
SHARD_SHARE = 0.25  # of a node's memory
FLAT_BYTES_PER_GPU = 8 << 30  # half of the smallest usual card
MOST_CODES = 256  # in a longer vector, the errors of coarser codes even out
LEAST_FOR_TRAINING = 10_000


@dataclass(frozen=True)
class Memory:
    """Of the nodes that would hold the shards."""

    total: float
    smallest_node: float
    cores: int
    gpus: int


def is_small(manifest: Manifest) -> bool:
    stated = manifest.config.index.memory_gb
    return (
        not stated
        and manifest.images <= MOST_EXACT_IMAGES
        and _stored_bytes(manifest) <= SMALL_BYTES
    )


def choose_shards(manifest: Manifest, memory: Memory | None) -> int:
    """One for each million images while there are devices for them, and more if they must fit."""
    if memory is None:
        return 1
    size = _stored_bytes(manifest)
    by_speed = min(math.ceil(manifest.images / IMAGES_PER_SHARD), memory.gpus or memory.cores)
    by_gpus = min(math.ceil(size / FLAT_BYTES_PER_GPU), memory.gpus)
    by_memory = math.ceil(min(size, memory.total) / (SHARD_SHARE * memory.smallest_node))
    return max(by_speed, by_gpus, by_memory if memory.total > memory.smallest_node else 1)


def choose_factory(manifest: Manifest, space: Space, memory: Memory | None) -> str:
    """The exact index where that is fast and fits; else the most precise codes that fit."""
    images, factory = manifest.images, manifest.config.index.factory
    if factory != "auto":
        return factory
    if memory is None or images < LEAST_FOR_TRAINING:
        return "Flat"
    if _stored_bytes(manifest) <= FLAT_BYTES_PER_GPU * min(memory.gpus, len(manifest.shards)):
        return "Flat"
    all_dims = sum(manifest.dims[name] for one in manifest.config.spaces for name in one)
    bits = 8 * INDEX_SHARE * memory.total / (images * all_dims)  # that each dimension may take
    if images <= MOST_EXACT_IMAGES and bits >= 8:
        return "Flat" if bits >= 32 else "SQ8"
    root = math.sqrt(images / len(manifest.shards))
    if bits >= 8:  # their scan is so cheap that more lists would only slow the build
        return f"IVF{_power_of_two(1.5 * root)},SQ8"
    dims = sum(manifest.dims[name] for name in space)
    sizes = (1, 2, 4) if dims <= MOST_CODES else (2, 4)  # the dimensions that share 4 bits
    per_code = next((count for count in sizes if bits >= 4 / count), 8)
    rotated = math.ceil(dims / (2 * per_code)) * 2 * per_code
    # The rotation evens out the dimensions' variances, which codes of one size need.
    return f"RR{rotated},IVF{_power_of_two(3 * root)},PQ{rotated // per_code}x4fsr"


def _power_of_two(about: float) -> int:
    return 1 << max(round(math.log2(about)), 0)


def _stored_bytes(manifest: Manifest) -> int:
    return 2 * manifest.images * sum(manifest.dims.values())
