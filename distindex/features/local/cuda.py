"""Compiles a kernel for CUDA, a warp to each work item. Imported only where a GPU is used."""

import functools
import warnings
from collections.abc import Callable
from types import FunctionType
from typing import Any

import torch
from numba_cuda_mlir import cuda, types

from . import lanes, patches
from .lanes import SCRATCH_SIZES, SHARED_FUNCTIONS, WARP, Array, Kernel, f32

WARPS_PER_BLOCK = 4
ALL_LANES = 0xFFFFFFFF

warnings.filterwarnings("ignore", "Grid size .* will likely result in GPU under-utilization")


def _lane_count() -> int:
    return WARP


def _lane_sum(value: float) -> float:
    for step in range(5):
        value += cuda.shfl_xor_sync(ALL_LANES, value, 16 >> step)
    return value


def _sync() -> None:
    cuda.syncwarp()


def _fetch_add(array: Array, index: int, value: Any) -> Any:
    return cuda.atomic.add(array, index, value)


PRIMITIVES: dict[Any, Callable[..., Any]] = {
    lanes.lane_count: _lane_count,
    lanes.lane_sum: _lane_sum,
    lanes.sync: _sync,
    lanes.fetch_add: _fetch_add,
    patches.fill_patch: patches.fill_patch_on_gpu,
}
_body: Any = None  # bound for each kernel; as a closure cell it would unsettle the cache key


def _rebound(function: Callable[..., Any], names: dict[str, Any]) -> FunctionType:
    """A copy with other globals, and without annotations, which the compiler would misread."""
    return FunctionType(
        function.__code__, function.__globals__ | names, closure=function.__closure__
    )


@functools.cache
def _device_function(function: Callable[..., Any]) -> Any:
    """Overloads would need no copies, but are compiled anew at each call site, for minutes."""
    function = PRIMITIVES.get(function, function)
    used = {name: function.__globals__.get(name) for name in function.__code__.co_names}
    callees = {
        name: _device_function(value) for name, value in used.items() if value in SHARED_FUNCTIONS
    }
    return cuda.jit(device=True, fastmath=True, forceinline=True, inline="never")(
        _rebound(function, callees)
    )


@functools.cache
def _array_type(dtype: torch.dtype, dimensions: int) -> Any:
    return types.Array(getattr(types, str(dtype).removeprefix("torch.")), dimensions, "C")


def run(body: Kernel, digest: str, items: int, args: tuple[Any, ...]) -> None:
    for arg in args:
        if isinstance(arg, torch.Tensor):
            # Numba would work the type out on every launch, at ten times the launch's own cost.
            arg._numba_type_ = _array_type(arg.dtype, arg.ndim)  # type: ignore[attr-defined]
    launcher(body, digest)[-(-items // WARPS_PER_BLOCK), WARPS_PER_BLOCK * WARP](items, args)


@functools.cache
def launcher(body: Kernel, digest: str) -> Any:
    size = SCRATCH_SIZES[body]

    def launch(items: int, args: Any) -> None:
        digest  # noqa: B018 - closure cells are part of the cache key
        scratch = cuda.shared.array((WARPS_PER_BLOCK, size), f32)
        warp = cuda.threadIdx.x >> 5
        item = cuda.blockIdx.x * WARPS_PER_BLOCK + warp
        if item < items:
            _body(item, cuda.threadIdx.x & 31, scratch[warp], args)

    bound = _rebound(launch, {"_body": _device_function(body)})
    bound.__qualname__ = f"cuda_{body.__name__}"  # names the cache file
    return cuda.jit(fastmath=True, cache=True)(bound)
