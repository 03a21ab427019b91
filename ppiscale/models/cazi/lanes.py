"""Vector instructions for Numba, which unrolls a short loop of known length and then leaves it scalar.

Arrays are contiguous float32, addressed as if flat. `lanes` and `registers` must be constants.
"""

from itertools import product
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

LANES, TILE_ROWS = 8, 4  # floats in a register; rows of a `tile`
_FLOAT, _FAST = ir.FloatType(), ("reassoc", "contract", "nsz")
_instruction: Any = intrinsic(prefer_literal=True)


def _address(context: Any, builder: Any, kind: Any, array: Any, at: Any, vector: ir.VectorType) -> Any:
    return builder.bitcast(
        builder.gep(context.make_array(kind)(context, builder, array).data, [at]), vector.as_pointer()
    )


def _spread(builder: Any, number: Any, vector: ir.VectorType) -> Any:
    first = builder.insert_element(vector(None), number, ir.IntType(32)(0))
    return builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), vector.count)(None))


@_instruction
def dot(_typing: Any, left: Any, _left_at: Any, right: Any, _right_at: Any, lanes: Any) -> Any:
    """`left[left_at:][:lanes] @ right[right_at:][:lanes]`"""
    vector = ir.VectorType(_FLOAT, lanes.literal_value)

    def generate(context: Any, builder: Any, _signature: Any, given: Any) -> Any:
        first = builder.load(_address(context, builder, left, given[0], given[1], vector), align=4, typ=vector)
        second = builder.load(_address(context, builder, right, given[2], given[3], vector), align=4, typ=vector)
        name = f"llvm.vector.reduce.fadd.v{vector.count}f32"
        total = cgutils.get_or_insert_function(builder.module, ir.FunctionType(_FLOAT, [_FLOAT, vector]), name)
        return builder.call(total, [_FLOAT(0), builder.fmul(first, second, flags=_FAST)], fastmath=_FAST)

    return types.float32(left, types.int64, right, types.int64, lanes), generate


@_instruction
def add(_typing: Any, total: Any, _total_at: Any, _weight: Any, values: Any, _values_at: Any, lanes: Any) -> Any:
    """`total[total_at:][:lanes] += weight * values[values_at:][:lanes]`"""
    vector = ir.VectorType(_FLOAT, lanes.literal_value)

    def generate(context: Any, builder: Any, _signature: Any, given: Any) -> None:
        added = builder.load(_address(context, builder, values, given[3], given[4], vector), align=4, typ=vector)
        added = builder.fmul(_spread(builder, given[2], vector), added, flags=_FAST)
        into = _address(context, builder, total, given[0], given[1], vector)
        builder.store(builder.fadd(builder.load(into, align=4, typ=vector), added, flags=_FAST), into, align=4)

    return types.void(total, types.int64, types.float32, values, types.int64, lanes), generate


@_instruction
def tile(
    _typing: Any, left: Any, strides: Any, right: Any, start: Any, _step: Any, out: Any, _row: Any, _column: Any,
    registers: Any,
) -> Any:  # fmt: skip
    """`out = start + left @ right` in `TILE_ROWS` by `registers * LANES` from `row` and `column`, summed in registers.

    `left` is read by `strides`, and the rows of `start` lie `step` apart. Rows past the end repeat the last.
    """
    vector, whole = ir.VectorType(_FLOAT, LANES), cgutils.intp_t

    def generate(context: Any, builder: Any, signature: Any, given: Any) -> None:
        left, right, start, out = (
            context.make_array(signature.args[at])(context, builder, given[at]) for at in (0, 2, 3, 5)
        )
        (down, along), (count, width) = (cgutils.unpack_tuple(builder, each) for each in (given[1], out.shape))
        last = builder.sub(count, whole(1))
        rows = [builder.add(given[6], whole(row)) for row in range(TILE_ROWS)]
        rows = [builder.select(builder.icmp_signed("<", row, last), row, last) for row in rows]
        columns = [builder.add(given[7], whole(LANES * each)) for each in range(registers.literal_value)]

        def place(array: Any, row: Any, stride: Any, column: Any, kind: ir.Type = vector) -> Any:
            at = builder.add(builder.mul(row, stride), column)
            return builder.bitcast(builder.gep(array.data, [at]), kind.as_pointer())

        places = list(product(rows, columns))
        sums = [
            cgutils.alloca_once_value(builder, builder.load(place(start, row, given[4], column), align=4))
            for row, column in places
        ]
        with cgutils.for_range(builder, builder.extract_value(right.shape, 0)) as step:
            for (row, column), total in zip(places, sums, strict=True):
                factor = builder.load(place(left, row, down, builder.mul(step.index, along), _FLOAT))
                added = builder.load(place(right, step.index, width, column), align=4)
                added = builder.fmul(_spread(builder, factor, vector), added, flags=_FAST)
                builder.store(builder.fadd(builder.load(total), added, flags=_FAST), total)
        for (row, column), total in zip(places, sums, strict=True):
            builder.store(builder.load(total), place(out, row, width, column), align=4)

    return types.void(left, strides, right, start, types.int64, out, types.int64, types.int64, registers), generate
