"""Ways to use a CPU's memory that Numba has no words for."""

from typing import Any

from llvmlite import ir
from numba.core import cgutils, types
from numba.extending import intrinsic
from numba.np.arrayobj import populate_array

PAIRS = 8


@intrinsic(prefer_literal=True)
def stack_array(typing_context: Any, size: Any, kind: Any) -> Any:
    """Stack memory cannot overlap an argument, so LLVM vectorises gathers that write to it."""
    array_type = kind.instance_type[::1]

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        element = context.get_data_type(array_type.dtype)
        data = cgutils.alloca_once(builder, element, size=size.literal_value)
        data.align = 64
        array = context.make_array(array_type)(context, builder)
        itemsize = context.get_constant(types.intp, context.get_abi_sizeof(element))
        populate_array(array, data, [args[0]], [itemsize], itemsize, meminfo=None)
        return array._getvalue()

    return array_type(size, kind), generate


@intrinsic
def copy_pairs(
    typing_context: Any, source: Any, shift: Any, indices: Any, first: Any, target: Any, place: Any
) -> Any:
    """Copy the float32 pairs at `shift` + each of PAIRS `indices` from `first` on.

    They go to `target` from `place` on, in one store.
    """

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        sources, numbers, targets = (
            builder.gep(context.make_array(kind)(context, builder, args[at]).data, [args[at + 1]])
            for at, kind in ((0, source), (2, indices), (4, target))
        )
        pair = ir.DoubleType()
        pairs = ir.VectorType(pair, PAIRS)(ir.Undefined)
        for slot in map(ir.IntType(32), range(PAIRS)):
            address = builder.gep(sources, [builder.load(builder.gep(numbers, [slot]))])
            value = builder.load(builder.bitcast(address, pair.as_pointer()), align=4)
            pairs = builder.insert_element(pairs, value, slot)
        builder.store(pairs, builder.bitcast(targets, pairs.type.as_pointer()), align=4)
        return context.get_dummy_value()

    return types.void(source, shift, indices, first, target, place), generate
