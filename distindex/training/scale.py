"""Scale 1.0 of Zheng et al. (2016): the larger of a collection's mean height and mean width."""

from collections.abc import Sequence
from contextlib import suppress

import numpy as np

from ..config import Config
from ..errors import DistindexError, UnreadableImageError
from ..images.decode import upright_size
from ..images.records import SourceUnit
from .sampling import sample_units

SAMPLED_IMAGES = 256
LONG_SIDES = (64, 1024)


def collection_scale(units: Sequence[SourceUnit], config: Config) -> int:
    """From the headers of a seeded sample."""
    sizes = []
    for unit in sample_units(units, SAMPLED_IMAGES, config.training.seed):
        for record in unit.read():
            with suppress(UnreadableImageError):
                sizes.append(upright_size(bytes(record.load()), config.images))
    if not sizes:
        raise DistindexError(
            "None of the images tried can be read. Check that the source holds encoded images."
        )
    return int(np.clip(round(np.mean(sizes, 0).max()), *LONG_SIDES))
