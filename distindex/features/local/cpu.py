"""Compiles a kernel into a loop over its work items, cached on disk."""

import functools
from typing import Any

import numba

from .cpu_memory import stack_array
from .lanes import CPU_OPTIONS, SCRATCH_SIZES, Kernel, f32


@functools.cache
def launcher(body: Kernel, digest: str) -> Any:
    size = SCRATCH_SIZES[body]

    def launch(items: int, args: Any) -> None:
        digest  # noqa: B018 - closure cells are part of the cache key
        scratch = stack_array(size, f32)
        for item in range(items):
            body(item, 0, scratch, args)

    launch.__qualname__ = f"cpu_{body.__name__}"  # names the cache file
    return numba.njit(cache=True, nogil=True, **CPU_OPTIONS)(launch)
