"""Sends networks' weights from the driver to workers, which may have no internet."""

import io
from collections.abc import Mapping

import ray

from ..config import Config
from ..config_files import changed
from ..features.weights import weights_file, weights_identity
from ..storage.cache import cached_file

Parcels = Mapping[str, tuple[str, ray.ObjectRef]]  # section of the config -> file name, content


def send(config: Config) -> Parcels:
    parcels = {}
    for section, digest in weights_identity(config).items():
        path = weights_file(config.networks[section])
        parcels[section] = digest + path.suffix, ray.put(path.read_bytes())
    return parcels


def receive(config: Config, parcels: Parcels) -> Config:
    """The config with this node's copies as its weights files."""

    def copy(name: str, content: ray.ObjectRef) -> str:
        return str(cached_file(name, lambda: io.BytesIO(ray.get(content))))

    return changed(config, {f"{section}.weights": copy(*one) for section, one in parcels.items()})
