"""Compiles a kernel into a loop over its work items, cached on disk."""

import functools
from typing import Any

import numba
from numba.core import cgutils, types
from numba.extending import intrinsic
from numba.np.arrayobj import populate_array

from .lanes import CPU_OPTIONS, SCRATCH_SIZES, Kernel


@intrinsic(prefer_literal=True)
def _stack_floats(typing_context: Any, size: Any) -> Any:
    """Stack memory cannot overlap an argument, so LLVM vectorises gathers that write to it."""
    array_type = types.float32[::1]

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        element = context.get_data_type(types.float32)
        data = cgutils.alloca_once(builder, element, size=size.literal_value)
        data.align = 64
        array = context.make_array(array_type)(context, builder)
        itemsize = context.get_constant(types.intp, 4)
        populate_array(array, data, [args[0]], [itemsize], itemsize, meminfo=None)
        return array._getvalue()

    return array_type(size), generate


@functools.cache
def launcher(body: Kernel, digest: str) -> Any:
    size = SCRATCH_SIZES[body]

    def launch(items: int, args: Any) -> None:
        digest  # noqa: B018 - closure cells are part of the cache key
        scratch = _stack_floats(size)
        for item in range(items):
            body(item, 0, scratch, args)

    launch.__qualname__ = f"cpu_{body.__name__}"  # names the cache file
    return numba.njit(cache=True, nogil=True, **CPU_OPTIONS)(launch)
