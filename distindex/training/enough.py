"""How many images a model needs."""

from ..config import Config
from ..storage.manifest import Manifest

# Whitening a sample close to its rank puts all of its images equally far apart, so whitening
# rises from none to the full setting between these numbers of samples for each kept dimension.
WHITENING_RAMP = (1, 4)


def enough_images(config: Config) -> int:
    for_projections = WHITENING_RAMP[1] * max(
        (dims for dims, _ in config.reductions.values()), default=0
    )
    for_vocabularies = config.training.vocabulary_images * bool(config.samplers)
    return min(max(for_projections, for_vocabularies), config.training.images)


def is_provisional(manifest: Manifest) -> bool:
    """A model from --train or from another index is the user's choice, and is never replaced."""
    training = manifest.training
    if not training or training.role == "train" or manifest.borrowed_model:
        return False
    own = set(training.sources) <= {source.name for source in manifest.sources}
    return own and max(training.images, manifest.images) < enough_images(manifest.config)
