"""Triton kernels for wide heads on a GPU, where a gathered row for each edge would cost more than the products.

Tensors of nodes are [nodes, heads, width] with any strides but the last; those of edges are float32 [edges, heads].
"""

import triton
import triton.language as tl
from torch import Tensor, float32

_TILE = 2048  # elements that a program loads at once


@triton.jit(do_not_specialize=["edges"])
def _edge_dot(  # type: ignore[no-untyped-def]
    rows, columns, left, left_node, left_head, right, right_node, right_head, out, edges,
    WIDTH: tl.constexpr, EDGES: tl.constexpr, BLOCK: tl.constexpr,
):  # fmt: skip
    edge, head = tl.program_id(0).to(tl.int64) * EDGES + tl.arange(0, EDGES), tl.program_id(1)
    real = edge < edges
    left += tl.load(rows + edge, real, 0)[:, None] * left_node + head * left_head
    right += tl.load(columns + edge, real, 0)[:, None] * right_node + head * right_head
    total = tl.zeros((EDGES, BLOCK), tl.float32)
    for first in range(0, WIDTH, BLOCK):
        at = first + tl.arange(0, BLOCK)[None, :]
        total += tl.load(left + at, at < WIDTH, 0).to(tl.float32) * tl.load(right + at, at < WIDTH, 0).to(tl.float32)
    tl.store(out + edge * tl.num_programs(1) + head, tl.sum(total, 1), real)


@triton.jit
def _weighted_sum(  # type: ignore[no-untyped-def]
    starts, columns, weights, values, values_node, values_head, out, out_node,
    WIDTH: tl.constexpr, EDGES: tl.constexpr, BLOCK: tl.constexpr,
):  # fmt: skip
    node, head = tl.program_id(0).to(tl.int64), tl.program_id(1)
    at = tl.program_id(2) * BLOCK + tl.arange(0, BLOCK)
    first, last = tl.load(starts + node), tl.load(starts + node + 1)
    total = tl.zeros((EDGES, BLOCK), tl.float32)
    while first < last:
        edge = first + tl.arange(0, EDGES)
        real = edge < last
        weight = tl.load(weights + edge * tl.num_programs(1) + head, real, 0)
        sender = values + tl.load(columns + edge, real, 0)[:, None] * values_node + head * values_head
        total += weight[:, None] * tl.load(sender + at[None, :], real[:, None] & (at < WIDTH)[None, :], 0)
        first += EDGES
    tl.store(out + node * out_node + head * WIDTH + at, tl.sum(total, 0), at < WIDTH)


def _tile(width: int, widest: int) -> tuple[int, int]:
    block = min(triton.next_power_of_2(width), widest)
    return min(_TILE // block, 16), block


def edge_dot(rows: Tensor, columns: Tensor, left: Tensor, right: Tensor) -> Tensor:
    """[edges, heads]: each receiver's row of `left` times its sender's row of `right`."""
    _, heads, width = left.shape
    out, (edges, block) = left.new_empty(len(rows), heads, dtype=float32), _tile(width, 256)
    operands = left, *left.stride()[:2], right, *right.stride()[:2]
    _edge_dot[triton.cdiv(len(rows), edges), heads](rows, columns, *operands, out, len(rows), width, edges, block)
    return out


def weighted_sum(starts: Tensor, columns: Tensor, weights: Tensor, values: Tensor, out: Tensor) -> None:
    """Each node's sum of its senders' `values`, into `out`, whose heads lie side by side."""
    nodes, heads, width = values.shape
    edges, block = _tile(width, 1024)
    operands = weights.contiguous(), values, *values.stride()[:2], out, out.stride(0)
    _weighted_sum[nodes, heads, triton.cdiv(width, block)](starts, columns, *operands, width, edges, block)
