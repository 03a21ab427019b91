"""The innermost loops of the CPU kernels, as LLVM vector code: Numba by itself keeps no tile of sums in registers.

Numba's cache does not watch imports. After a change here or in `rounding`, delete `__pycache__/*.nbi`.
"""

from collections.abc import Callable, Iterator
from functools import reduce
from itertools import product
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

ROWS, COLUMNS = 4, 32  # of a tile
LANES = 8  # floats in a register
LARGEST = 90  # of a rounded number
_LEAST_WEIGHT = 2.0**23 * (127 - 40)  # the bits of 2⁻⁴⁰, whose square is not subnormal, which would be slow
_WHOLE = 1.5 * 2**23 + LARGEST  # Floats of this size are whole, and count in their first byte, here from LARGEST.
_BYTE, _SHORT, _INT, _FLOAT = ir.IntType(8), ir.IntType(16), ir.IntType(32), ir.FloatType()
_BYTES, _SHORTS = ir.VectorType(_BYTE, 4 * LANES), ir.VectorType(_SHORT, 2 * LANES)
_INTS, _FLOATS = ir.VectorType(_INT, LANES), ir.VectorType(_FLOAT, LANES)


class _Code:
    """Writes vector instructions. Places in an array are counted in its elements."""

    def __init__(self, builder: ir.IRBuilder) -> None:
        self.builder = builder

    def index(self, *terms: tuple[Any, Any]) -> ir.Value:
        """A sum of products."""
        total = cgutils.intp_t(0)
        for term in terms:
            factors = (cgutils.intp_t(factor) if isinstance(factor, int) else factor for factor in term)
            total = self.builder.add(total, self.builder.mul(*factors))
        return total

    def _place(self, data: ir.Value, at: ir.Value, kind: ir.Type) -> ir.Value:
        return self.builder.bitcast(self.builder.gep(data, [at]), kind.as_pointer())

    def load(self, data: ir.Value, at: ir.Value, element: ir.Type = _FLOAT, lanes: int = LANES) -> ir.Value:
        return self.builder.load(self._place(data, at, ir.VectorType(element, lanes)), align=1)

    def store(self, data: ir.Value, at: ir.Value, vector: ir.Value) -> None:
        self.builder.store(vector, self._place(data, at, vector.type), align=1)

    def spread(self, data: ir.Value, at: ir.Value, element: ir.Type = _FLOAT, lanes: int = LANES) -> ir.Value:
        """One element in all lanes."""
        one = self.load(data, at, element, 1)
        return self.builder.shuffle_vector(one, one, ir.VectorType(_INT, lanes)(None))

    def call(self, name: str, result: ir.Type, *arguments: ir.Value, flags: tuple[str, ...] = ()) -> ir.Value:
        kind = ir.FunctionType(result, [argument.type for argument in arguments])
        function = cgutils.get_or_insert_function(self.builder.module, kind, name)
        return self.builder.call(function, arguments, fastmath=flags)

    def multiply_add(self, one: ir.Value, other: ir.Value, total: ir.Value) -> ir.Value:
        return self.call(f"llvm.fmuladd.v{LANES}f32", _FLOATS, one, other, total)

    def larger(self, one: ir.Value, other: ir.Value) -> ir.Value:
        return self.call(f"llvm.maxnum.v{LANES}f32", _FLOATS, one, other, flags=("nnan",))

    def multiply_pairs(self, unsigned: ir.Value, signed: ir.Value) -> ir.Value:
        """Of bytes: each two neighbouring products, summed in 16 bits."""
        return self.call("llvm.x86.avx2.pmadd.ub.sw", _SHORTS, self.builder.bitcast(unsigned, _BYTES), signed)

    def loop(self, count: Any) -> Any:
        return cgutils.for_range(self.builder, self.index((count, 1)))

    def variable(self, first: ir.Value) -> ir.Value:
        return cgutils.alloca_once_value(self.builder, first)


def _all(kind: ir.VectorType, number: float) -> ir.Value:
    return kind([number] * kind.count)


def _intrinsic(write: Callable[..., None]) -> Any:
    """Makes `write` callable from Numba with a tuple. It gets each array as the address of its first element."""

    def generate(context: Any, builder: ir.IRBuilder, signature: Any, arguments: list[ir.Value]) -> None:
        def opened(kind: Any, value: ir.Value) -> Any:
            if isinstance(kind, types.Tuple | types.UniTuple):
                return list(map(opened, kind.types, cgutils.unpack_tuple(builder, value), strict=True))
            return context.make_array(kind)(context, builder, value).data if isinstance(kind, types.Array) else value

        write(_Code(builder), *opened(signature.args[0], arguments[0]))

    return intrinsic(lambda _typing, arguments: (types.void(arguments), generate))


def _measure(code: _Code, values: ir.Value, total: ir.Value, top: ir.Value) -> None:
    builder, squares = code.builder, code.builder.fmul(values, values)
    builder.store(builder.fadd(builder.load(total), squares), total)
    builder.store(code.larger(builder.load(top), squares), top)


@_intrinsic
def measure_blocks(code: _Code, values: Any, centre: Any, squares: Any, tops: Any, blocks: Any, registers: Any) -> None:
    """For each block of `values - centre`, which fills that many `registers`: its squares' sum, and their largest."""
    builder, at = code.builder, code.index
    with code.loop(blocks) as block:
        total, top = code.variable(_FLOATS(None)), code.variable(_FLOATS(None))
        with code.loop(registers) as step:
            place = at((at((block.index, registers), (step.index, 1)), LANES))
            _measure(code, builder.fsub(code.load(values, place), code.load(centre, place)), total, top)
        total = code.call("llvm.vector.reduce.fadd.v8f32", _FLOAT, _FLOAT(0), builder.load(total), flags=("fast",))
        top = code.call("llvm.vector.reduce.fmax.v8f32", _FLOAT, builder.load(top), flags=("fast",))
        builder.store(total, builder.gep(squares, [block.index]))
        builder.store(top, builder.gep(tops, [block.index]))


@_intrinsic
def round_blocks(code: _Code, values: Any, centre: Any, factors: Any, pairs: Any, blocks: Any, registers: Any) -> None:
    """Rounds `values - centre`, times each block's factor, plus LARGEST. Each of `pairs` gets two bytes twice."""
    builder, at = code.builder, code.index
    twice = ir.VectorType(_INT, 2 * LANES)([4 * (byte // 4 * 2 + byte % 2) for byte in range(2 * LANES)])
    with code.loop(blocks) as block, code.loop(registers) as step:
        register = at((block.index, registers), (step.index, 1))
        apart = builder.fsub(code.load(values, at((register, LANES))), code.load(centre, at((register, LANES))))
        whole = code.multiply_add(apart, code.spread(factors, block.index), _all(_FLOATS, _WHOLE))
        rounded = builder.bitcast(whole, _BYTES)
        code.store(pairs, at((register, LANES // 2)), builder.shuffle_vector(rounded, rounded, twice))


@_intrinsic
def measure_columns(code: _Code, values: Any, squares: Any, tops: Any, count: Any) -> None:
    """For each column of values [count, COLUMNS]: its squares' sum, and their largest."""
    builder, at = code.builder, code.index
    found = {column: [code.variable(_FLOATS(None)) for _ in range(2)] for column in range(0, COLUMNS, LANES)}
    with code.loop(count) as step:
        for column, variables in found.items():
            _measure(code, code.load(values, at((step.index, COLUMNS), (column, 1))), *variables)
    for column, (total, top) in found.items():
        code.store(squares, at((column, 1)), builder.load(total))
        code.store(tops, at((column, 1)), builder.load(top))


@_intrinsic
def pack_block(code: _Code, values: Any, factors: Any, packed: Any, starts: Any, depth: Any) -> None:
    """Rounds values [2 * depth, COLUMNS], times each column's factor, to the pairs of signed bytes [depth, COLUMNS].

    A register's even lanes get 8 columns and its odd lanes the next 8. `starts` gets their sums, times -LARGEST.
    """
    builder, at = code.builder, code.index

    def joined(wholes: list[ir.Value]) -> ir.Value:
        moved = (builder.shl(builder.bitcast(each, _INTS), _all(_INTS, 8 * byte)) for byte, each in enumerate(wholes))
        return reduce(builder.add, (builder.bitcast(each, _BYTES) for each in moved))

    for first in (0, 2 * LANES):
        own = {column: code.load(factors, at((column, 1))) for column in (first, first + LANES)}
        start, whole = code.variable(_SHORTS(None)), _all(_FLOATS, _WHOLE)
        with code.loop(depth) as step:
            wholes = [
                code.multiply_add(code.load(values, at((step.index, 2 * COLUMNS), (row + column, 1))), factor, whole)
                for (column, factor), row in product(own.items(), (0, COLUMNS))
            ]
            signed = builder.sub(joined(wholes), joined([whole] * 4))
            code.store(packed, at((step.index, COLUMNS), (first, 1)), signed)
            builder.store(builder.sub(builder.load(start), code.multiply_pairs(_all(_BYTES, LARGEST), signed)), start)
        code.store(starts, at((first, 1)), builder.load(start))


def _byte_block(code: _Code, left: Any, right: Any, block: Any, blocks: Any, depth: Any) -> Iterator[Any]:
    """One block's part of a tile, which is summed in 16 bits, two products to an instruction.

    Libraries widen every product to 32 bits, which on AVX2 takes the multiplier again and loses all that bytes gain.
    `left` and `right` are laid out as in `rounding`, and a block has `depth` pairs. Yields each register's row and
    first column, and two factors whose product it is, a column at a time.
    """
    builder, at = code.builder, code.index
    (pairs, scales), (packed, starts, steps) = left, right
    sums = {
        (row, column): code.variable(code.load(starts, at((block, COLUMNS), (column, 1)), _SHORT, 16))
        for row, column in product(range(ROWS), (0, 16))
    }
    with code.loop(depth) as step:
        pair = at((block, depth), (step.index, 1))
        for (row, column), total in sums.items():
            signed = code.load(packed, at((pair, COLUMNS), (column, 1)), _BYTE, 32)
            shifted = code.spread(pairs, at((at((row, blocks)), depth), (pair, 1)), _INT)
            builder.store(builder.add(builder.load(total), code.multiply_pairs(shifted, signed)), total)
    row_scales = [code.spread(scales, at((row, blocks), (block, 1))) for row in range(ROWS)]
    for column in range(0, COLUMNS, LANES):
        step = code.load(steps, at((block, COLUMNS), (column, 1)))
        for row, scale in enumerate(row_scales):
            # Read as 32 bits, an odd lane is 2¹⁶ times itself, off by less than 1; a shift makes the even ones so.
            lanes = builder.bitcast(builder.load(sums[row, column // 16 * 16]), _INTS)
            lanes = lanes if column % 16 else builder.shl(lanes, _all(_INTS, 16))
            yield row, column, builder.fmul(builder.sitofp(lanes, _FLOATS), step), scale


@_intrinsic
def byte_tile(code: _Code, left: Any, right: Any, shift: Any, out: Any, stride: Any, blocks: Any, depth: Any) -> None:
    """out ([ROWS, COLUMNS], its rows `stride` apart) = shift + left times right"""
    at = code.index
    for row, column in product(range(ROWS), range(0, COLUMNS, LANES)):
        code.store(out, at((row, stride), (column, 1)), code.load(shift, at((column, 1))))
    with code.loop(blocks) as block:
        for row, column, sums, scale in _byte_block(code, left, right, block.index, blocks, depth):
            place = at((row, stride), (column, 1))
            code.store(out, place, code.multiply_add(sums, scale, code.load(out, place)))


@_intrinsic
def weigh_tile(
    code: _Code, keys: Any, queries: Any, block: Any, offsets: Any, weights: Any, tops: Any, totals: Any
) -> None:
    """Scores are offsets [COLUMNS] + keys times queries. As integers, they are the bits of weights [ROWS, COLUMNS].

    `block` is the head, the number of heads and a head's pairs. For each column, `tops` is raised to the highest score,
    and `totals` by the weights.
    """
    builder, at = code.builder, code.index
    for row, column, sums, scale in _byte_block(code, keys, queries, *block):
        place = at((column, 1))
        if row == 0:
            top, total, offset = (code.load(each, place) for each in (tops, totals, offsets))
        scores = code.multiply_add(sums, scale, offset)
        bits = builder.fptosi(code.larger(scores, _all(_FLOATS, _LEAST_WEIGHT)), _INTS)
        weight = builder.bitcast(bits, _FLOATS)
        code.store(weights, at((row, COLUMNS), (column, 1)), weight)
        top, total = code.larger(top, scores), builder.fadd(total, weight)
        if row == ROWS - 1:
            code.store(tops, place, top)
            code.store(totals, place, total)
