"""Products of rows of bytes with queries of bytes, in vector instructions that Numba cannot find.

A tile is ROWS rows by LANES queries. Each lane of a register adds up one query, four bytes a step.
"""

from typing import Any

from llvmlite import ir
from numba import config, types
from numba.core import cgutils
from numba.core.codegen import get_host_cpu_features
from numba.extending import intrinsic

_TARGET = get_host_cpu_features() if config.CPU_FEATURES is None else config.CPU_FEATURES
_FEATURES = set(_TARGET.split(","))
HAS_VNNI = bool({"+avx512vnni", "+avxvnni"} & _FEATURES)
ROWS, LANES, STEP = 8, 16 if "+avx512bw" in _FEATURES else 8, 4

_INT16, _INT32 = ir.IntType(16), ir.IntType(32)
_SUMS, _PAIRS = ir.VectorType(_INT32, LANES), ir.VectorType(_INT16, 2 * LANES)
_FIRST = _INT32(0)


@intrinsic
def multiply_tile(
    typing_context: Any,
    address: Any,
    count: Any,
    width: Any,
    queries: Any,
    bases: Any,
    floors: Any,
    sums: Any,
    above: Any,
) -> Any:
    """Of `count` uint8 rows at `address`, the last of which is repeated to fill the tile.

    `queries` is int8 [steps, LANES, STEP]. The last step reads the end of a row, so it may overlap
    the one before. `sums` [ROWS, LANES] gets the products plus `bases` [LANES], modulo 2^32, and
    `above` a bit for each of them that exceeds `floors` [LANES].
    """
    kinds = address, count, width, queries, bases, floors, sums, above

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        address, count, width = args[:3]
        queries, bases, floors, sums, above = (
            context.make_array(kind)(context, builder, value).data
            for kind, value in zip(kinds[3:], args[3:], strict=True)
        )

        def element(start: Any, kind: Any, number: Any = _FIRST) -> Any:
            return builder.gep(builder.bitcast(start, kind.as_pointer()), [number])

        def least(first: Any, second: Any) -> Any:
            return builder.select(builder.icmp_signed("<", first, second), first, second)

        whole, last = address.type, builder.sub(count, count.type(1))
        starts = [
            builder.add(address, builder.mul(least(whole(row), last), width)) for row in range(ROWS)
        ]
        base = builder.load(element(bases, _SUMS), align=1)
        totals = [cgutils.alloca_once_value(builder, base) for _ in starts]
        steps = builder.udiv(builder.add(width, whole(STEP - 1)), whole(STEP))
        with cgutils.for_range(builder, steps) as loop:
            offset = least(builder.mul(loop.index, whole(STEP)), builder.sub(width, whole(STEP)))
            signed = builder.load(element(queries, _SUMS, loop.index), align=1)
            for start, total in zip(starts, totals, strict=True):
                place = builder.inttoptr(builder.add(start, offset), _INT32.as_pointer())
                unsigned = _in_each_lane(builder, builder.load(place, align=1))
                builder.store(_add_products(builder, builder.load(total), unsigned, signed), total)
        floor, bits = builder.load(element(floors, _SUMS), align=1), ir.IntType(ROWS * LANES)(0)
        for row, total in enumerate(map(builder.load, totals)):
            builder.store(total, element(sums, _SUMS, whole(row)), align=1)
            mask = builder.bitcast(builder.icmp_signed(">", total, floor), ir.IntType(LANES))
            moved = builder.shl(builder.zext(mask, bits.type), bits.type(row * LANES))
            bits = builder.or_(bits, moved)
        builder.store(bits, element(above, bits.type), align=1)
        return context.get_dummy_value()

    return types.void(types.int64, types.int64, types.int64, *kinds[3:]), generate


def _in_each_lane(builder: Any, value: Any) -> Any:
    first = builder.insert_element(_SUMS(ir.Undefined), value, _FIRST)
    return builder.shuffle_vector(first, first, _SUMS([0] * LANES))


def _add_products(builder: Any, sums: Any, unsigned: Any, signed: Any) -> Any:
    """To each lane, those of its four pairs of bytes."""
    if HAS_VNNI:
        kind, name = ir.FunctionType(_SUMS, [_SUMS] * 3), f"llvm.x86.avx512.vpdpbusd.{32 * LANES}"
        instruction = cgutils.get_or_insert_function(builder.module, kind, name)
        return builder.call(instruction, [sums, unsigned, signed])
    # In this form LLVM finds the multiply-add of 16-bit pairs, which every x86 has.
    wide, eight = ir.VectorType(_INT32, 2 * LANES), _PAIRS([8] * 2 * LANES)
    pairs = [builder.bitcast(one, _PAIRS) for one in (unsigned, signed)]
    for ours, theirs in (pairs, [builder.shl(one, eight) for one in pairs]):
        products = builder.mul(
            builder.sext(builder.lshr(ours, eight), wide),
            builder.sext(builder.ashr(theirs, eight), wide),
        )
        even, odd = (
            builder.shuffle_vector(products, products, _SUMS(list(range(first, 2 * LANES, 2))))
            for first in (0, 1)
        )
        sums = builder.add(sums, builder.add(even, odd))
    return sums
