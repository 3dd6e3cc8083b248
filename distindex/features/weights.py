"""Finds a network's weights and their identity, without importing torch."""

import hashlib
from pathlib import Path

from ..config import Config, Dinov2Settings
from ..errors import DistindexError


def weights_file(settings: Dinov2Settings) -> Path:
    """The user's file, else the hub's: from its cache, or downloaded into it."""
    if settings.weights:
        if not Path(settings.weights).is_file():
            raise DistindexError(
                f"There is no weights file {settings.weights}. Name it with --set "
                "dinov2.weights=FILE."
            )
        return Path(settings.weights)

    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    repository, name = f"timm/{settings.model}", "model.safetensors"
    if isinstance(cached := try_to_load_from_cache(repository, name), str):
        return Path(cached)
    try:
        return Path(hf_hub_download(repository, name))
    except Exception as error:  # the hub's client raises its HTTP library's errors too
        raise DistindexError(
            f"Cannot download {repository} from huggingface.co ({type(error).__name__}). Name a "
            "local copy "
            "with --set dinov2.weights=FILE, or build with --config fisher, which needs no "
            "download."
        ) from error


def weights_identity(config: Config) -> dict[str, str]:
    """The SHA-256 of each network's weights file."""
    if "dinov2" not in config.channels:
        return {}
    with weights_file(config.dinov2).open("rb") as file:
        return {config.dinov2.model: hashlib.file_digest(file, "sha256").hexdigest()}


def require_weights(config: Config, identity: dict[str, str]) -> None:
    if weights_identity(config) != identity:
        raise DistindexError(
            f"{weights_file(config.dinov2)} is not the weights file that the index was built with, "
            "whose "
            f"SHA-256 is {identity[config.dinov2.model]}. Name that one with --set "
            "dinov2.weights=FILE."
        )
