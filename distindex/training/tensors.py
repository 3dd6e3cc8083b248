"""Vocabularies and projections as safetensors files, with names such as `dense3.means`."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import asdict

import safetensors.torch
import torch

from ..features.projection import Projection
from ..features.vocabulary import Mixture, Vocabulary
from ..storage.blobs import Blob, write_blob
from ..storage.store import Store


def write_vocabularies(store: Store, vocabularies: Mapping[str, Vocabulary]) -> Blob:
    def tensors(vocabulary: Vocabulary) -> dict[str, torch.Tensor]:
        return {
            "centre": vocabulary.centre,
            "basis": vocabulary.basis,
            **asdict(vocabulary.mixture),
        }

    return _write(store, {channel: tensors(one) for channel, one in vocabularies.items()})


def read_vocabularies(store: Store, blob: Blob, device: torch.device) -> dict[str, Vocabulary]:
    return {
        channel: Vocabulary(tensors.pop("centre"), tensors.pop("basis"), Mixture(**tensors))
        for channel, tensors in _read(store, blob, device).items()
    }


def write_projections(store: Store, projections: Mapping[str, Projection]) -> Blob:
    return _write(store, {channel: asdict(one) for channel, one in projections.items()})


def read_projections(store: Store, blob: Blob, device: torch.device) -> dict[str, Projection]:
    return {
        channel: Projection(**tensors) for channel, tensors in _read(store, blob, device).items()
    }


def _write(store: Store, channels: Mapping[str, Mapping[str, torch.Tensor]]) -> Blob:
    flat = {
        f"{channel}.{name}": tensor.contiguous().cpu()
        for channel, tensors in channels.items()
        for name, tensor in tensors.items()
    }
    return write_blob(store, safetensors.torch.save(flat), "safetensors")


def _read(store: Store, blob: Blob, device: torch.device) -> dict[str, dict[str, torch.Tensor]]:
    channels: dict[str, dict[str, torch.Tensor]] = defaultdict(dict)
    for key, tensor in safetensors.torch.load_file(blob.path(store), str(device)).items():
        channel, name = key.split(".")
        channels[channel][name] = tensor
    return channels
