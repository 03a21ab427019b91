"""Message passing over a fixed, symmetric set of edges: Numba kernels on a CPU; gathers or Triton on a GPU."""

from typing import Any

import numba
import numpy as np
import torch
from scipy import sparse
from torch import Tensor

from ppiscale.models.cazi import kernels
from ppiscale.models.objective import Data

WIDE = 256  # from this many channels of all heads together, a GPU's attention is worth compiling


class Edges(Data):
    """A symmetric matrix's entries in row order. Row `rows[e]` receives from `columns[e]`."""

    starts: Tensor  # [nodes + 1]
    rows: Tensor  # [edges]
    columns: Tensor  # [edges]
    reverse: Tensor  # [edges]: where each edge's opposite is

    def __init__(self, matrix: sparse.csr_array) -> None:
        _share_threads()
        matrix = matrix.sorted_indices()
        columns, starts = matrix.indices.astype(np.int64), matrix.indptr.astype(np.int64)
        rows = np.repeat(np.arange(matrix.shape[0]), np.diff(starts))
        super().__init__(starts=starts, rows=rows, columns=columns, reverse=np.argsort(columns, kind="stable"))

    @property
    def nodes(self) -> int:
        return len(self.starts) - 1

    def dot(self, left: Tensor, right: Tensor) -> Tensor:
        """[edges]: the receiver's row of `left` times the sender's row of `right`, both [nodes, width]."""
        if compiled_for(left):
            return _Dot.apply(self, left.contiguous(), right.contiguous())
        return (left[self.rows] * right[self.columns]).sum(-1)

    def spread(self, weights: Tensor, values: Tensor) -> Tensor:
        """[nodes, width]: each node's sum of its senders' `values`, by `weights` [edges]."""
        if compiled_for(values):
            return _Spread.apply(self, weights.contiguous(), values.contiguous())
        return self.total(weights.to(values.dtype)[:, None] * values[self.columns])

    def attend(self, packed: Tensor, heads: int, width: int, concat: bool) -> Tensor:
        """Scaled dot-product attention, its heads side by side or averaged, plus a skip connection.

        A row of `packed` is a node's queries, keys and values, `heads * width` each, and then its skip connection.
        """
        if compiled_for(packed):
            return _Attention.apply(self, packed.contiguous(), heads, width, concat)
        if packed.is_cuda and heads * width >= WIDE:
            return WideAttention.apply(self, packed.contiguous(), heads, width, concat)
        query, key, value = _unpacked(packed, heads, width)
        weights = self.softmax((query[self.rows] * key[self.columns]).sum(-1).float() * width**-0.5)  # [edges, heads]
        received = self.total(weights.to(value.dtype)[:, :, None] * value[self.columns])  # [nodes, heads, width]
        return (received.flatten(1) if concat else received.mean(1)) + packed[:, 3 * heads * width :]

    def total(self, on_edges: Tensor) -> Tensor:
        """[edges, ...] to [nodes, ...]"""
        return on_edges.new_zeros(self.nodes, *on_edges.shape[1:]).index_add_(0, self.rows, on_edges)

    def softmax(self, scores: Tensor) -> Tensor:
        return softmax(scores, self.rows, self.nodes)

    def _dot_rows(self, left: Tensor, right: Tensor) -> Tensor:
        out = left.new_empty(len(self.rows))
        kernels.edge_dot(*as_arrays(self.starts, self.columns, left, right, out))
        return out

    def _sum_rows(self, weights: Tensor, values: Tensor) -> Tensor:
        out = torch.empty_like(values)
        kernels.weighted_sum(*as_arrays(self.starts, self.columns, weights.contiguous(), values, out))
        return out


def softmax(scores: Tensor, groups: Tensor, count: int) -> Tensor:
    """Over the rows of each group. PyG has the same, but takes longer to import than a small model to train."""
    zeros, index = scores.new_zeros(count, *scores.shape[1:]), groups.view(-1, *[1] * (scores.ndim - 1))
    highest = zeros.scatter_reduce(0, index.expand_as(scores), scores.detach(), "amax", include_self=False)
    powers = (scores - highest.index_select(0, groups)).exp()
    return powers / zeros.index_add(0, groups, powers).index_select(0, groups)


def _share_threads() -> None:
    """The kernels take as many threads as PyTorch. Starting Numba's would otherwise change PyTorch's own number."""
    threads = torch.get_num_threads()
    numba.set_num_threads(min(threads, numba.config.NUMBA_NUM_THREADS))  # type: ignore[attr-defined]
    torch.set_num_threads(threads)


def compiled_for(values: Tensor) -> bool:
    return values.is_cpu and values.dtype == torch.float32 and not torch.is_autocast_enabled("cpu")


def _unpacked(packed: Tensor, heads: int, width: int) -> tuple[Tensor, ...]:
    """Views of the queries, keys and values, [nodes, heads, width] each."""
    return packed[:, : 3 * heads * width].unflatten(1, (3, heads, width)).unbind(1)


def as_arrays(*tensors: Tensor) -> list[np.ndarray]:
    return [tensor.detach().numpy() for tensor in tensors]


class _Dot(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, edges: Edges, left: Tensor, right: Tensor) -> Tensor:
        ctx.edges = edges
        ctx.save_for_backward(left, right)
        return edges._dot_rows(left, right)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[None, Tensor, Tensor]:
        edges, (left, right) = ctx.edges, ctx.saved_tensors
        return None, edges._sum_rows(gradient, right), edges._sum_rows(gradient[edges.reverse], left)


class _Spread(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, edges: Edges, weights: Tensor, values: Tensor) -> Tensor:
        ctx.edges = edges
        ctx.save_for_backward(weights, values)
        return edges._sum_rows(weights, values)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[None, Tensor | None, Tensor]:
        edges, (weights, values), gradient = ctx.edges, ctx.saved_tensors, gradient.contiguous()
        by_weights = edges._dot_rows(gradient, values) if ctx.needs_input_grad[1] else None
        return None, by_weights, edges._sum_rows(weights[edges.reverse], gradient)


class _Attention(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, edges: Edges, packed: Tensor, heads: int, width: int, concat: bool) -> Tensor:
        ctx.edges, ctx.kernels = edges, kernels.attention(heads, width, concat)
        weights = packed.new_empty(len(edges.rows), heads)
        out = packed.new_empty(len(packed), packed.shape[1] - 3 * heads * width)
        ctx.kernels.forward(*as_arrays(edges.starts, edges.columns, packed, weights, out))
        ctx.save_for_backward(packed, weights)
        return out

    @staticmethod
    def backward(ctx: Any, by_out: Tensor) -> tuple[None, Tensor, None, None, None]:
        edges, (packed, weights) = ctx.edges, ctx.saved_tensors
        by_score, by_packed = torch.empty_like(weights), torch.empty_like(packed)
        given = edges.starts, edges.columns, edges.reverse, packed, weights, by_out.contiguous()
        ctx.kernels.backward(*as_arrays(*given, by_score, by_packed))
        return None, by_packed, None, None, None


class WideAttention(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, edges: Edges, packed: Tensor, heads: int, width: int, concat: bool) -> Tensor:
        from ppiscale.models.cazi.gpu_kernels import edge_dot, weighted_sum

        query, key, value = _unpacked(packed, heads, width)
        weights = edges.softmax(edge_dot(edges.rows, edges.columns, query, key) * width**-0.5)  # [edges, heads]
        received = value.new_empty(value.shape)
        weighted_sum(edges.starts, edges.columns, weights, value, received)
        ctx.edges, ctx.shape = edges, (heads, width, concat)
        ctx.save_for_backward(packed, weights)
        return (received.flatten(1) if concat else received.mean(1)) + packed[:, 3 * heads * width :]

    @staticmethod
    def backward(ctx: Any, by_out: Tensor) -> tuple[None, Tensor, None, None, None]:
        from ppiscale.models.cazi.gpu_kernels import edge_dot, weighted_sum

        edges, (heads, width, concat), (packed, weights) = ctx.edges, ctx.shape, ctx.saved_tensors
        by_out, by_packed, (query, key, value) = (
            by_out.contiguous(),
            torch.empty_like(packed),
            _unpacked(packed, heads, width),
        )
        by_received = by_out.view(value.shape) if concat else (by_out / heads)[:, None].expand(value.shape)
        weighed = weights * edge_dot(edges.rows, edges.columns, by_received, value)
        by_scores = (weighed - weights * edges.total(weighed)[edges.rows]) * width**-0.5
        sums = (by_scores, key), (by_scores[edges.reverse], query), (weights[edges.reverse], by_received)
        for (factors, values), into in zip(sums, _unpacked(by_packed, heads, width), strict=True):
            weighted_sum(edges.starts, edges.columns, factors, values, into)
        by_packed[:, 3 * heads * width :] = by_out
        return None, by_packed, None, None, None
