"""Makes the extractors that a config's channels need."""

import pkgutil

import torch

from ..config import Config
from ..errors import DistindexError
from .dinov2 import Dinov2Extractor
from .extractor import Extractor
from .weights import weights_file


def network_extractors(config: Config, device: torch.device) -> list[Extractor]:
    extractors: list[Extractor] = []
    if "dinov2" in config.channels:
        extractors.append(Dinov2Extractor(config.dinov2, weights_file(config.dinov2), device))
    if config.cnn_channels and config.cnn.is_factory:
        try:
            extractors.append(pkgutil.resolve_name(config.cnn.model)(config.cnn, device))
        except Exception as error:  # the user's code may raise anything
            raise DistindexError(
                f"{config.cnn.model}(settings, device) failed: {error!r}"
            ) from error
    elif config.cnn_channels:
        from .cnn import CnnExtractor  # timm takes seconds to import

        extractors.append(
            CnnExtractor(config.cnn, config.cnn_channels, weights_file(config.cnn), device)
        )
    return extractors
