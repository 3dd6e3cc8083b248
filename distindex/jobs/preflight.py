"""The checks that make a hopeless build fail early."""

import logging
from collections.abc import Sequence

from rich.filesize import decimal

from ..cluster.crew import Crew
from ..cluster.isolation import Extractors
from ..config import Config
from ..errors import DistindexError
from ..images.records import Source
from ..images.sources import units_of
from ..search.choice import MOST_EXACT_IMAGES
from ..storage.commits import WORK
from ..storage.store import Store
from ..training.sampling import sample_units
from .indexing import APPROXIMATE
from .plan import Plan
from .sizes import ROW_BYTES, known_dims, stored_dims, unreduced_width

PROBED_IMAGES = 64
LEAST_READABLE_SHARE = 0.05
log = logging.getLogger(__name__)


def check_inputs(plan: Plan, store: Store, crew: Crew, extractors: Extractors) -> None:
    _require_room(plan, store)
    _require_factory(plan.config, crew)
    for sources in filter(None, (plan.collection, plan.distractors, plan.train)):
        _require_readable(sources, extractors)


def check_additions(plan: Plan, store: Store, extractors: Extractors) -> None:
    """A few new files may well all be broken. They are listed, as in a build."""
    _require_room(plan, store)
    if plan.images >= PROBED_IMAGES:
        _require_readable(plan.described, extractors)


def _require_factory(config: Config, crew: Crew) -> None:
    """Where the settings alone give the dimensions, which a factory string must suit."""
    if config.index.factory not in ("auto", "Flat"):
        dims = {name: known_dims(config, name) for name in config.channels}
        widths = {
            sum(dims[name] for name in space)
            for space in config.spaces
            if all(map(dims.get, space))
        }
        list(
            crew.helped(
                f"{APPROXIMATE}:check_factory", [(config.index.factory, width) for width in widths]
            )
        )


def _require_room(plan: Plan, store: Store) -> None:
    config, dims = plan.config, stored_dims(plan.config)
    widths = {name: unreduced_width(config, name) for name in config.channels}
    model = sum(
        4 * min(kept, widths[name]) * widths[name] for name, (kept, _) in config.reductions.items()
    )
    samples = 2 * sum(widths.values()) * plan.sample_size + 256 * config.training.descriptors * len(
        config.samplers
    )
    vectors = plan.images * (2 * dims + ROW_BYTES)
    # The vectors are written as work files, and then as segments.
    needed = (model + samples) * bool(plan.trains_on) + 2 * vectors
    approximate = plan.images > MOST_EXACT_IMAGES and config.index.factory != "Flat"
    codes = plan.images * dims * approximate  # at most, so they are no ground for a refusal
    log.info(
        "%s images need about %s of disk while building, %s after, and %s of memory to search.",
        f"{plan.images:,}",
        decimal(needed + codes),
        decimal(model * bool(plan.trains_on) + vectors + codes),
        decimal(plan.images * (3 * dims + ROW_BYTES)),
    )
    written = sum(entry.size for entry in store.list(WORK))  # by an interrupted run
    if needed - written > store.free_bytes():
        raise DistindexError(
            f"The build needs about {decimal(needed)}, and {store.uri} has "
            f"{decimal(int(store.free_bytes()))} free. Make room, or use a preset with fewer "
            "dimensions."
        )


def _require_readable(sources: Sequence[Source], extractors: Extractors) -> None:
    """Fail early if a random handful shows that almost nothing can be read."""
    units = sample_units(units_of(sources), PROBED_IMAGES, seed=0)
    probed = sum(map(len, units))
    problems = [
        line
        for _, lines in extractors.map("unreadable", [(unit,) for unit in units])
        for line in lines
    ]
    if probed - len(problems) < LEAST_READABLE_SHARE * probed:
        names = ", ".join(source.name for source in sources)
        raise DistindexError(
            f"{len(problems)} of {probed} images tried from {names} cannot be read, such as "
            f"{min(problems)}. Check that the source holds encoded images."
        )
