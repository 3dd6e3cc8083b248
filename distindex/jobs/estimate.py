"""Estimates a build's disk and memory before it starts."""

import logging

from rich.filesize import decimal

from ..config import Config
from ..errors import DistindexError
from ..storage.commits import WORK
from ..storage.store import Store
from .plan import Plan

WIDEST_NETWORK = 1536
ROW_BYTES = 200  # id, location and hash
log = logging.getLogger(__name__)


def check_room(plan: Plan, store: Store) -> None:
    config, training = plan.config, plan.training
    widths = {name: _unreduced_width(config, name) for name in config.channels}
    dims = sum(
        min(channel.dims or widths[name], widths[name]) for name, channel in config.channels.items()
    )
    images = sum(source.images for source in plan.indexed)
    row_bytes = 2 * dims + ROW_BYTES
    sample = 2 * sum(widths.values()) * training.images if training and config.reductions else 0
    needed = 2 * images * row_bytes + sample  # work files, then segments
    log.info(
        "%s images: up to %s on disk while building, %s of vectors, %s of memory to search.",
        f"{images:,}",
        decimal(needed),
        decimal(images * row_bytes),
        decimal(images * (4 * dims + ROW_BYTES)),
    )
    written = sum(entry.size for entry in store.list(WORK))  # by an interrupted run
    if needed - written > store.free_bytes():
        raise DistindexError(
            f"The build needs about {decimal(needed)}, and {store.uri} has "
            f"{decimal(int(store.free_bytes()))} free. "
            "Make room, or use a preset with fewer dimensions."
        )


def _unreduced_width(config: Config, channel: str) -> int:
    if channel not in config.samplers:
        return WIDEST_NETWORK
    parts = 2 if config.fisher_part(channel) == "both" else 1
    return parts * config.fisher.components * config.fisher.descriptor_dims
