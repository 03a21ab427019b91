"""Products in bytes: how their two sides are rounded, and laid out for `tiles`.

Both are rounded in blocks, each with its own scale, to at most 90 and to a length of at most 181. Then nothing
overflows 16 bits: a block's sum is at most 181² (Cauchy-Schwarz), and a pair of products with the left side shifted
above 0, as the instruction wants it, at most 2 · 180 · 90.
"""

from typing import Any

import numpy as np
from numba import njit

from ppiscale.features.encoders.tiles import (
    COLUMNS,
    LANES,
    LARGEST,
    ROWS,
    byte_tile,
    measure_blocks,
    measure_columns,
    pack_block,
    round_blocks,
)

kernel: Any = njit(fastmath=True, nogil=True, cache=True, error_model="numpy")
Panels = tuple[np.ndarray, np.ndarray, np.ndarray]


@njit(inline="always")
def _scale(squares: np.float32, top: np.float32, block: int) -> np.float32:
    """Of a block, from the sum of its squares and their largest."""
    longest = np.float32(181 - np.sqrt(block) / 2)  # leaves room for what rounding adds
    return np.sqrt(max(squares / (longest * longest), top / np.float32(LARGEST**2), np.float32(1e-30)))


@kernel
def round_rows(values: np.ndarray, centre: np.ndarray, pairs: np.ndarray, scales: np.ndarray) -> None:
    """The left side: `values - centre` [rows, width] to pairs (uint32 [rows, width / 2]) and scales [rows, blocks]."""
    blocks = scales.shape[1]
    block = len(centre) // blocks
    squares, tops, factors = np.empty(blocks, np.float32), np.empty(blocks, np.float32), np.empty(blocks, np.float32)
    for row in range(len(values)):
        measure_blocks((values[row], centre, squares, tops, blocks, block // LANES))
        for at in range(blocks):
            scales[row, at] = _scale(squares[at], tops[at], block)
            factors[at] = np.float32(1) / scales[row, at]
        round_blocks((values[row], centre, factors, pairs[row], blocks, block // LANES))


@kernel
def empty_panels(panels: int, blocks: int, block: int) -> Panels:
    """The right side, a tile's columns at a time.

    It has pairs of signed bytes, and for each block and column a scale and what takes the left side's shift back,
    modulo 2¹⁶.
    """
    packed, shape = np.empty((panels, blocks, block // 2, COLUMNS), np.uint16), (panels, blocks, COLUMNS)
    return packed, np.empty(shape, np.int16), np.empty(shape, np.float32)


@kernel
def round_columns(values: np.ndarray, panels: Panels, panel: int, block: int, scratch: np.ndarray) -> None:
    """One block of the right side, from `values` [block, COLUMNS]. `scratch` is [2, COLUMNS]."""
    packed, starts, steps = panels
    measure_columns((values, scratch[0], scratch[1], len(values)))
    for column in range(COLUMNS):
        scale = _scale(scratch[0, column], scratch[1, column], len(values))
        scratch[0, column] = np.float32(1) / scale
        steps[panel, block, column] = scale / np.float32(2**16)  # as a tile widens its sums
    pack_block((values, scratch, packed[panel, block], starts[panel, block], len(values) // 2))


@kernel
def pack_columns(values: np.ndarray, block: int) -> Panels:
    """The whole right side, from its transpose [columns, width]."""
    cut = values.reshape(len(values), -1, block)
    panels = empty_panels(-(-len(values) // COLUMNS), cut.shape[1], block)
    turned, scratch = np.zeros((block, COLUMNS), np.float32), np.empty((2, COLUMNS), np.float32)
    for panel in range(len(panels[0])):
        own = cut[panel * COLUMNS :][:COLUMNS]
        for index in range(cut.shape[1]):
            for at in range(block):
                for column in range(len(own)):
                    turned[at, column] = own[column, index, at]
            round_columns(turned, panels, panel, index, scratch)
    return panels


@kernel
def multiply(pairs: np.ndarray, scales: np.ndarray, panels: Panels, shift: np.ndarray, out: np.ndarray) -> None:
    """out = left @ right + shift. All have whole tiles of rows."""
    packed, starts, steps = panels
    _, blocks, depth, _ = packed.shape
    for panel in range(len(packed)):
        right, column = (packed[panel], starts[panel], steps[panel]), panel * COLUMNS
        for row in range(0, len(out), ROWS):
            byte_tile(((pairs[row], scales[row]), right, shift[column:], out[row, column:], len(shift), blocks, depth))
