"""The loops over a shard's edges.

Row `r` owns the entries `starts[r]:stops[r]`, one for each of its edges. They are in order of their mark:
`2 * fold`, plus 1 where the edge of a directed network points at the owner. A fold is thus one run, easy to leave out.
"""

from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numba.extending import intrinsic

_GOLDEN = np.uint64(0x9E3779B97F4A7C15)
_AHEAD, _FLOATS_PER_LINE = 12, 16  # entries between asking for a row of memory and needing it; a cache line


@intrinsic
def _prefetch(_typing: Any, address: Any) -> Any:
    def generate(_context: Any, builder: Any, _signature: Any, arguments: Any) -> None:
        pointer, flag = ir.IntType(8).as_pointer(), ir.IntType(32)
        signature = ir.FunctionType(ir.VoidType(), [pointer, flag, flag, flag])
        function = builder.module.declare_intrinsic("llvm.prefetch.p0", fnty=signature)
        builder.call(function, [builder.inttoptr(arguments[0], pointer), flag(0), flag(3), flag(1)])  # read, keep, data

    return numba.void(numba.intp), generate


@numba.njit(inline="always")
def _mix(state: np.uint64) -> np.uint64:
    """SplitMix64's output function (Steele, Lea and Flood 2014)."""
    state = (state ^ (state >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    state = (state ^ (state >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return state ^ (state >> np.uint64(31))


@numba.njit(nogil=True, cache=True)
def draw_entries(
    starts: np.ndarray,
    stops: np.ndarray,
    marks: np.ndarray,
    entities: np.ndarray,
    without: int,
    fanout: int,
    seed: np.uint64,
) -> np.ndarray:
    """int64 [entities, fanout]: entries outside the fold `without`, uniform and distinct; -1 where they run out.

    The random numbers follow from the seed and the entity, so who else is asked for, and of which shard, is no matter.
    """
    drawn = np.full((len(entities), fanout), -1, np.int64)
    for row, entity in enumerate(entities):
        gap = skipped = 0
        if without >= 0:
            own = marks[starts[row] : stops[row]]
            gap = int(np.searchsorted(own, 2 * without))
            skipped = int(np.searchsorted(own, 2 * without + 2)) - gap
        count, state = stops[row] - starts[row] - skipped, _mix(seed + np.uint64(entity))
        taken = min(count, fanout)
        for column in range(taken):  # Floyd's algorithm
            choice = last = count - taken + column
            if count > fanout:
                state += _GOLDEN
                choice = np.int64((_mix(state) >> np.uint64(32)) * np.uint64(last + 1) >> np.uint64(32))
                for earlier in range(column):
                    if drawn[row, earlier] == choice:
                        choice = last
            drawn[row, column] = choice
        for column in range(taken):
            drawn[row, column] += starts[row] + skipped * (drawn[row, column] >= gap)
    return drawn


@numba.njit(nogil=True, cache=True)
def number_found(known: np.ndarray, found: np.ndarray, most: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """`known` (distinct) with the new ones of `found` behind; the places in `found` that are not -1; and who is there.

    There are `most` entities in all.
    """
    room = min(len(known) + len(found), most)
    bits = int(np.log2(room + 1)) + 2
    table, entities = np.full(1 << bits, -1, np.int32), np.empty(room, np.int32)  # open addressing
    places, numbers, count, filled = np.empty(len(found), np.int64), np.empty(len(found), np.int32), 0, 0
    for at in range(-len(known), len(found)):
        entity = known[len(known) + at] if at < 0 else found[at]
        if entity >= 0:
            slot = np.int64(np.uint64(entity) * _GOLDEN >> np.uint64(64 - bits))
            while table[slot] >= 0 and entities[table[slot]] != entity:
                slot = (slot + 1) & (len(table) - 1)
            if table[slot] < 0:
                table[slot], entities[count], count = count, entity, count + 1
            if at >= 0:
                places[filled], numbers[filled], filled = at, table[slot], filled + 1
    return entities[:count], places[:filled], numbers[:filled]


@numba.njit(nogil=True, cache=True)
def copy_rows(source: np.ndarray, rows: np.ndarray, target: np.ndarray, places: np.ndarray) -> None:
    """`target[places] = source[rows]` on bytes [rows, width], without the copy between."""
    address, width = np.intp(source.ctypes.data), source.shape[1]
    for at in range(len(rows)):
        later = address + np.intp(rows[min(at + _AHEAD // 3, len(rows) - 1)]) * width
        for offset in range(0, width, 4 * _FLOATS_PER_LINE):
            _prefetch(later + offset)  # type: ignore[call-arg]
        row, place = np.uint64(rows[at]), np.uint64(places[at])
        for column in range(np.uint64(source.shape[1])):
            target[place, column] = source[row, column]


@numba.njit(nogil=True, cache=True)
def count_degrees(
    starts: np.ndarray, stops: np.ndarray, marks: np.ndarray, layers: np.ndarray, without: int, counts: np.ndarray
) -> None:
    """Adds to `counts` [rows, roles, 1 + layers]."""
    for row in range(len(starts)):
        for at in range(starts[row], stops[row]):
            if marks[at] >> 1 != without:
                role = marks[at] & 1
                counts[row, role, 0] += 1
                for layer in range(counts.shape[2] - 1):
                    counts[row, role, 1 + layer] += layers[at, layer >> 3] >> (layer & 7) & 1


@numba.njit(nogil=True, cache=True)
def sum_neighbours(
    starts: np.ndarray, stops: np.ndarray, marks: np.ndarray, neighbours: np.ndarray, without: int, block: np.ndarray
) -> np.ndarray:
    """[rows, roles, width] from `block` [entities, roles, width]. A source meets its neighbours as targets."""
    _, roles, width = block.shape
    sums = np.zeros((len(starts), roles, width), np.float32)
    flat, totals = block.reshape(-1), sums.reshape(-1)  # with unsigned positions, the inner loop is vectorized
    address = np.intp(flat.ctypes.data)
    for row in range(len(starts)):
        for at in range(starts[row], stops[row]):
            later = neighbours[min(at + _AHEAD, len(neighbours) - 1)] * roles * width
            for offset in range(later, later + roles * width + 1, _FLOATS_PER_LINE):  # a row may straddle lines
                _prefetch(address + 4 * offset)  # type: ignore[call-arg]
            if marks[at] >> 1 != without:
                role = marks[at] & 1
                own = np.uint64((row * roles + role) * width)
                other = np.uint64((neighbours[at] * roles + roles - 1 - role) * width)
                for column in range(np.uint64(width)):
                    totals[own + column] += flat[other + column]
    return sums


@numba.njit(nogil=True, cache=True)
def counting_order(keys: np.ndarray, kinds: int) -> np.ndarray:
    """A stable `argsort` of keys below `kinds`, in linear time."""
    places, order = np.zeros(kinds + 1, np.int64), np.empty(len(keys), np.int64)
    for key in keys:
        places[key + 1] += 1
    places = np.cumsum(places)
    for at, key in enumerate(keys):
        order[places[key]] = at
        places[key] += 1
    return order
