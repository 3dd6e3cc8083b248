"""Finds each network's weights and their identity. The presets' networks need no torch for that."""

import importlib.util
from pathlib import Path

from ..config import CnnSettings, Config, Dinov2Settings
from ..errors import DistindexError
from ..storage.blobs import file_digest

TORCHVISION = "torchvision/"


def weights_file(settings: Dinov2Settings | CnnSettings) -> Path:
    """The user's file, else the publisher's: from its cache, or downloaded into it."""
    setting = "cnn.weights" if isinstance(settings, CnnSettings) else "dinov2.weights"
    if settings.weights:
        if not Path(settings.weights).is_file():
            raise DistindexError(
                f"There is no weights file {settings.weights}. Name it with --set {setting}=FILE."
            )
        return Path(settings.weights)
    try:
        return (_from_torchvision if settings.model.startswith(TORCHVISION) else _from_hub)(
            settings.model
        )
    except Exception as error:  # each client raises its HTTP library's errors too
        cause = str(error).strip().partition("\n")[0][:200]
        raise DistindexError(
            f"Cannot fetch the weights of {settings.model} ({cause}). Check the name, give a local "
            f"copy with --set {setting}=FILE, or build with --config fisher, which needs no "
            "download."
        ) from error


def _from_hub(model: str) -> Path:
    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    repository, name = f"timm/{model}", "model.safetensors"
    if "." not in model:
        import timm

        repository = getattr(timm.get_pretrained_cfg(model), "hf_hub_id", None) or repository
    cached = try_to_load_from_cache(repository, name)
    return Path(cached if isinstance(cached, str) else hf_hub_download(repository, name))


def _from_torchvision(model: str) -> Path:
    import torch.hub
    from torchvision.models import get_model_weights

    url = get_model_weights(model.removeprefix(TORCHVISION))["IMAGENET1K_V1"].url
    path = Path(torch.hub.get_dir(), "checkpoints", Path(url).name)
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        torch.hub.download_url_to_file(
            url, str(path), hash_prefix=path.stem.rpartition("-")[2], progress=False
        )
    return path


def weights_identity(config: Config) -> dict[str, str]:
    """By section, the SHA-256 of each weights file. A factory may have none."""
    return {
        section: file_digest(str(weights_file(settings)))
        for section, settings in config.networks.items()
        if settings.weights or not (isinstance(settings, CnnSettings) and settings.is_factory)
    }


def require_weights(config: Config, identity: dict[str, str]) -> None:
    found = weights_identity(config)
    for section in found.keys() | identity.keys():
        if found.get(section) != identity.get(section):
            raise DistindexError(
                f"{config.networks[section].weights or 'The download'} is not the weights file "
                f"that the index was built with, whose SHA-256 is {identity.get(section)}. Name "
                f"that one with --set {section}.weights=FILE."
            )


def factory_identity(config: Config) -> str | None:
    """The SHA-256 of a factory's module, so that a build sees when it has been edited."""
    if not (config.cnn_channels and config.cnn.is_factory):
        return None
    module = config.cnn.model.partition(":")[0]
    try:
        spec = importlib.util.find_spec(module)
    except (ImportError, ValueError):
        spec = None
    if spec is None or spec.origin is None:
        raise DistindexError(
            f"Cannot import {module}, which cnn.model names. Install it, or add its folder to "
            "PYTHONPATH."
        )
    return file_digest(spec.origin)


def require_trust(config: Config, trusted: bool) -> None:
    """For a config that came from an index, which anyone may have made."""
    if config.cnn_channels and config.cnn.is_factory and not trusted:
        raise DistindexError(
            f"The index describes images by running the Python code {config.cnn.model}. "
            "If you trust that code, pass --trust-code."
        )
