"""The CPU's sparse products. They read each node's row in place, where a gather would copy it once per edge.

Node arrays are contiguous float32 [nodes, columns]; `starts` and `columns` are the edges in CSR form.
"""

import math
from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from numba import njit, prange
from numpy import ndarray

from ppiscale.models.cazi.lanes import add, dot

# Rows are dealt out in small blocks in turn, so that a run of hubs does not fall to one thread.
BLOCK, HANDS = 8, 32
_compiled: Any = njit(parallel=True, cache=True, fastmath={"reassoc", "contract", "arcp"}, error_model="numpy")


@_compiled
def edge_dot(starts: ndarray, columns: ndarray, left: ndarray, right: ndarray, out: ndarray) -> None:
    for hand in prange(HANDS):
        for block in range(hand * BLOCK, len(left), HANDS * BLOCK):
            for row in range(block, min(block + BLOCK, len(left))):
                for edge in range(starts[row], starts[row + 1]):
                    total, sender = np.float32(0), columns[edge]
                    for at in range(left.shape[1]):
                        total += left[row, at] * right[sender, at]
                    out[edge] = total


@_compiled
def weighted_sum(starts: ndarray, columns: ndarray, weights: ndarray, values: ndarray, out: ndarray) -> None:
    for hand in prange(HANDS):
        for block in range(hand * BLOCK, len(out), HANDS * BLOCK):
            for row in range(block, min(block + BLOCK, len(out))):
                out[row] = 0
                for edge in range(starts[row], starts[row + 1]):
                    weight, sender = weights[edge], columns[edge]
                    for at in range(out.shape[1]):
                        out[row, at] += weight * values[sender, at]


class Attention(NamedTuple):
    forward: Callable[..., None]
    backward: Callable[..., None]


@cache
def attention(heads: int, width: int, concat: bool) -> Attention:
    """Compiled for one shape, so that a head's short run of numbers is a few vector instructions.

    A row of `packed` is a node's queries, keys and values, `heads * width` each, and then its skip connection.
    """
    span, scale, lanes = heads * width, np.float32(width**-0.5), math.gcd(width, 32)
    outputs = span if concat else width
    length = 3 * span + outputs
    stride, share = (width, np.float32(1)) if concat else (0, np.float32(1 / heads))  # of a head in the output

    @_compiled
    def forward(starts: ndarray, columns: ndarray, packed: ndarray, weights: ndarray, out: ndarray) -> None:
        for hand in prange(HANDS):
            top, mass = np.empty(heads, np.float32), np.empty(heads, np.float32)
            for block in range(hand * BLOCK, len(out), HANDS * BLOCK):
                for row in range(block, min(block + BLOCK, len(out))):
                    for head in range(heads):
                        top[head], mass[head] = -np.inf, 0
                    for edge in range(starts[row], starts[row + 1]):
                        query, key = row * length, columns[edge] * length + span
                        for head in range(heads):
                            score = np.float32(0)
                            for at in range(head * width, head * width + width, lanes):
                                score += dot(packed, query + at, packed, key + at, lanes)
                            weights[edge, head], top[head] = score, max(top[head], score)
                    for edge in range(starts[row], starts[row + 1]):
                        for head in range(heads):
                            weights[edge, head] = np.exp(scale * (weights[edge, head] - top[head]))
                            mass[head] += weights[edge, head]
                    for at in range(outputs):
                        out[row, at] = packed[row, 3 * span + at]
                    for edge in range(starts[row], starts[row + 1]):
                        value = columns[edge] * length + 2 * span
                        for head in range(heads):
                            weights[edge, head] = weight = weights[edge, head] / mass[head]
                            into, taken = row * outputs + head * stride, value + head * width
                            for at in range(0, width, lanes):
                                add(out, into + at, share * weight, packed, taken + at, lanes)

    @_compiled
    def backward(
        starts: ndarray, columns: ndarray, reverse: ndarray, packed: ndarray, weights: ndarray, by_out: ndarray,
        by_score: ndarray, by_packed: ndarray,
    ) -> None:  # fmt: skip
        for hand in prange(HANDS):  # each node as a receiver: its scores, queries and skip
            mean = np.empty(heads, np.float32)
            for block in range(hand * BLOCK, len(packed), HANDS * BLOCK):
                for row in range(block, min(block + BLOCK, len(packed))):
                    mean[:] = 0
                    for at in range(3 * span):
                        by_packed[row, at] = 0
                    for at in range(outputs):
                        by_packed[row, 3 * span + at] = by_out[row, at]
                    for edge in range(starts[row], starts[row + 1]):
                        for head in range(heads):
                            mine = row * outputs + head * stride
                            value, pull = columns[edge] * length + 2 * span + head * width, np.float32(0)
                            for at in range(0, width, lanes):
                                pull += dot(by_out, mine + at, packed, value + at, lanes)
                            by_score[edge, head] = pull
                            mean[head] += weights[edge, head] * pull
                    for edge in range(starts[row], starts[row + 1]):
                        query, key = row * length, columns[edge] * length + span
                        for head in range(heads):
                            pull = scale * share * weights[edge, head] * (by_score[edge, head] - mean[head])
                            by_score[edge, head] = pull
                            for at in range(head * width, head * width + width, lanes):
                                add(by_packed, query + at, pull, packed, key + at, lanes)
        for hand in prange(HANDS):  # each node as a sender: its keys and values
            for block in range(hand * BLOCK, len(packed), HANDS * BLOCK):
                for row in range(block, min(block + BLOCK, len(packed))):
                    for edge in range(starts[row], starts[row + 1]):
                        back, receiver = reverse[edge], columns[edge]
                        for head in range(heads):
                            key, query = row * length + span + head * width, receiver * length + head * width
                            pull, weight, theirs = (
                                by_score[back, head],
                                weights[back, head],
                                receiver * outputs + head * stride,
                            )
                            for at in range(0, width, lanes):
                                add(by_packed, key + at, pull, packed, query + at, lanes)
                                add(by_packed, key + span + at, share * weight, by_out, theirs + at, lanes)

    return Attention(forward, backward)
