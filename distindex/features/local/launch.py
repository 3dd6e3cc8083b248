"""Runs a kernel on the device that holds its tensors."""

import hashlib
from pathlib import Path
from typing import Any

import torch

from . import cpu
from .lanes import Kernel

# Numba's disk cache watches only the launcher's own file, so its key must carry the others' text.
_SOURCES = sorted(Path(__file__).parent.glob("*.py"))
SOURCE_DIGEST = hashlib.sha256(b"".join(path.read_bytes() for path in _SOURCES)).hexdigest()


def launch(body: Kernel, items: int, *args: Any) -> None:
    """Call `body` for each work item. `args` starts with a tensor; all are contiguous."""
    if items == 0:
        return
    if args[0].is_cuda:
        from . import cuda

        cuda.run(body, SOURCE_DIGEST, items, args)
    else:
        arrays = tuple(arg.numpy() if isinstance(arg, torch.Tensor) else arg for arg in args)
        cpu.launcher(body, SOURCE_DIGEST)(items, arrays)
