"""A narrow convolution on a CPU, as one step of autograd.

Its projections are the widest tensors of a step, and the first touch of fresh memory takes longer than computing them.
So they and their gradient live in one `Room`, and are computed again on the way back.
"""

import math
from typing import Any

import numpy as np
import torch
from torch import Tensor

from ppiscale.models.cazi import kernels, narrow
from ppiscale.models.cazi.graph import MessageGraph
from ppiscale.models.cazi.sparse import as_arrays


class Room:
    """Memory that each call may overwrite."""

    def __init__(self) -> None:
        self._numbers = np.empty(0, np.float32)

    def __reduce__(self) -> tuple[Any, ...]:
        return Room, ()

    def take(self, *shape: int) -> np.ndarray:
        if len(self._numbers) < math.prod(shape):
            self._numbers = np.empty(math.prod(shape), np.float32)
        return self._numbers[: math.prod(shape)].reshape(shape)


class NarrowConvolution(torch.autograd.Function):
    """`graph.within.attend` of a `PerLayerLinear`; `shape` is the heads, their width, and whether they are joined."""

    @staticmethod
    def forward(
        ctx: Any,
        nodes: Tensor,
        weight: Tensor,
        bias: Tensor,
        graph: MessageGraph,
        shape: tuple[int, int, bool],
        room: Room,
    ) -> Tensor:
        (heads, width, _), edges = shape, graph.within
        ctx.edges, ctx.room = edges, room
        ctx.kernels, ctx.pieces = kernels.attention(*shape), narrow.pieces_of(graph.layer_sizes)
        packed = room.take(len(nodes), weight.shape[2])
        shares = nodes.new_empty(len(edges.rows), heads)
        out = nodes.new_empty(len(nodes), weight.shape[2] - 3 * heads * width)
        narrow.forward(ctx.pieces, *as_arrays(nodes, weight, bias), packed)
        ctx.kernels.forward(*as_arrays(edges.starts, edges.columns), packed, *as_arrays(shares, out))
        ctx.save_for_backward(nodes, weight, bias, shares)
        return out

    @staticmethod
    def backward(ctx: Any, by_out: Tensor) -> tuple[Tensor | None, ...]:
        edges, (nodes, weight, bias, shares) = ctx.edges, ctx.saved_tensors
        packed, by_packed = ctx.room.take(2, len(nodes), weight.shape[2])
        narrow.forward(ctx.pieces, *as_arrays(nodes, weight, bias), packed)
        on_edges = as_arrays(shares, by_out.contiguous(), torch.empty_like(shares))
        ctx.kernels.backward(*as_arrays(edges.starts, edges.columns, edges.reverse), packed, *on_edges, by_packed)
        gradients = torch.empty_like(nodes), torch.zeros_like(weight), torch.zeros_like(bias)
        narrow.backward(ctx.pieces, *as_arrays(nodes, weight.mT.contiguous()), by_packed, *as_arrays(*gradients))
        return *gradients, None, None, None
