"""Reads weights files."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import safetensors.torch
import torch

from ..errors import DistindexError


@contextmanager
def naming(model: str, weights: Path) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # each file format fails in its own way
        raise DistindexError(
            f"{weights} does not hold the weights of {model}: {error!s:.300}"
        ) from error


def read_state(weights: Path) -> dict[str, torch.Tensor]:
    if weights.suffix == ".safetensors":
        return safetensors.torch.load_file(weights)
    state = torch.load(weights, "cpu", weights_only=True)
    return state.get("state_dict") or state.get("model") or state
