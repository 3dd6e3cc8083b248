"""The vocabulary of kernels that run on both targets.

A kernel handles one work item, such as an image row or a keypoint, with a team of lanes: one lane
on the CPU, where LLVM vectorises the `range(lane, n, lane_count())` loops, and a warp of 32 on a
GPU. The four primitives at the end have their CPU bodies here and their CUDA bodies in `cuda.py`.

Kernels wrap their literals in `f32`, since one bare float turns an expression into float64.
"""

from collections.abc import Callable
from typing import Any, TypeAlias, TypeVar

import numpy as np
from numba.extending import register_jitable

# Numba, not mypy, types the values inside kernels.
Array: TypeAlias = Any
f32: Any = np.float32
i32: Any = np.int32
i64: Any = np.int64
u64: Any = np.uint64

Function = TypeVar("Function", bound=Callable[..., Any])
Kernel: TypeAlias = Callable[[int, int, Array, Any], None]

WARP = 32
# LLVM narrows the vectors of a loop that writes less than this far after what it reads.
APART = 512
# Kernels allocate nothing, so reference counting (_nrt) would only get in the vectoriser's way.
CPU_OPTIONS = {"fastmath": True, "error_model": "numpy", "_nrt": False}
SHARED_FUNCTIONS: list[Callable[..., Any]] = []
SCRATCH_SIZES: dict[Kernel, int] = {}


def shared(function: Function) -> Function:
    """Make a function callable from kernels. It stays plain, which keeps cache keys stable."""
    SHARED_FUNCTIONS.append(function)
    register_jitable(forceinline=True, **CPU_OPTIONS)(function)
    return function


def kernel(scratch: int = 1) -> Callable[[Kernel], Kernel]:
    """Declare `body(item, lane, scratch, args)`, whose lanes share `scratch` float32 values."""

    def declare(body: Kernel) -> Kernel:
        SCRATCH_SIZES[body] = scratch
        return shared(body)

    return declare


@shared
def at(array: Array, index: int) -> float:
    """`array[index]` without the test for negative indices, which stops vectorisation."""
    return array[u64(index)]


@shared
def put(array: Array, index: int, value: float) -> None:
    array[u64(index)] = value


@shared
def lane_count() -> int:
    return 1


@shared
def lane_sum(value: float) -> float:
    """The sum of `value` over the team, given to every lane."""
    return value


@shared
def sync() -> None:
    """Order the team's scratch accesses before this call ahead of those after it."""


@shared
def fetch_add(array: Array, index: int, value: Any) -> Any:
    """Add to an element atomically and return what it held."""
    old = array[index]
    array[index] = old + value
    return old
