"""The CPU's products of many nodes with a small matrix for each layer, of which BLAS spends half on copying.

Arrays are contiguous float32, and a row of `pieces` is a layer, a first node and an end.
"""

from typing import Any

import numpy as np
from numba import njit, prange
from numpy import ndarray

from ppiscale.models.cazi.lanes import LANES, TILE_ROWS, tile

MOST_WEIGHTS = 1 << 14  # of a layer's matrix, which must stay in the cache
_PIECE, _AT_ONCE = 256, 64  # nodes: a thread's turn, and what stays in its nearest cache
_compiled: Any = njit(parallel=True, cache=True, fastmath={"reassoc", "contract"})


def fits(inputs: int, outputs: int) -> bool:
    return inputs * outputs <= MOST_WEIGHTS and inputs % LANES == outputs % LANES == 0


def pieces_of(sizes: list[int]) -> ndarray:
    """Each layer's run in parts of about one size. They do not depend on the threads, so neither do the sums."""
    pieces, first = [], 0
    for layer, size in enumerate(sizes):
        count = -(-size // _PIECE)
        pieces += [(layer, first + size * at // count, first + size * (at + 1) // count) for at in range(count)]
        first += size
    return np.array(pieces, np.int64).reshape(-1, 3)


@njit(cache=True)
def _product(left: ndarray, strides: tuple[int, int], right: ndarray, start: ndarray, out: ndarray) -> None:
    """out = start + left @ right, with `left` read by these `strides`. A `start` of one row serves all."""
    rows, width = out.shape
    step = width * (len(start) > 1)
    for column in range(0, width, 2 * LANES):
        for row in range(0, rows, TILE_ROWS):
            if column + LANES < width:
                tile(left, strides, right, start, step, out, row, column, 2)
            else:
                tile(left, strides, right, start, step, out, row, column, 1)


@_compiled
def forward(pieces: ndarray, nodes: ndarray, weight: ndarray, bias: ndarray, out: ndarray) -> None:
    for piece in prange(len(pieces)):
        layer, end = pieces[piece, 0], pieces[piece, 2]
        for first in range(pieces[piece, 1], end, _AT_ONCE):
            last = min(first + _AT_ONCE, end)
            _product(nodes[first:last], (nodes.shape[1], 1), weight[layer], bias[layer : layer + 1], out[first:last])


@_compiled
def backward(
    pieces: ndarray, nodes: ndarray, turned: ndarray, by_out: ndarray, by_nodes: ndarray, by_weight: ndarray,
    by_bias: ndarray,
) -> None:  # fmt: skip
    """`turned` is the weight transposed. Adds to `by_weight` and `by_bias`."""
    inputs, outputs = nodes.shape[1], by_out.shape[1]
    zeros, parts = np.zeros((1, inputs), np.float32), np.empty((len(pieces), inputs + 1, outputs), np.float32)
    for piece in prange(len(pieces)):
        layer, end = pieces[piece, 0], pieces[piece, 2]
        of_weight, of_bias = parts[piece, :inputs], parts[piece, inputs]
        parts[piece] = 0
        for first in range(pieces[piece, 1], end, _AT_ONCE):
            last = min(first + _AT_ONCE, end)
            own = by_out[first:last]
            for row in range(len(own)):
                for column in range(outputs):
                    of_bias[column] += own[row, column]
            _product(own, (outputs, 1), turned[layer], zeros, by_nodes[first:last])
            _product(nodes[first:last], (1, inputs), own, of_weight, of_weight)
    for piece in range(len(pieces)):
        layer = pieces[piece, 0]
        for column in range(outputs):
            by_bias[layer, column] += parts[piece, inputs, column]
        for row in range(inputs):
            for column in range(outputs):
                by_weight[layer, row, column] += parts[piece, row, column]
