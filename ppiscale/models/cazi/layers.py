"""The layers of CAZI-MBN's context-aware enhancement (Section 4.2 and Appendix C of the paper)."""

from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional as F
from torch.utils.checkpoint import checkpoint

from ppiscale.models.cazi import narrow
from ppiscale.models.cazi.convolution import NarrowConvolution, Room
from ppiscale.models.cazi.graph import MessageGraph
from ppiscale.models.cazi.per_layer import PerLayerLinear, per_layer_linear
from ppiscale.models.cazi.sparse import compiled_for, softmax


class FusedTransformerConv(nn.Module):
    """PyG's `TransformerConv` for every network layer at once, with query, key, value and skip in one projection."""

    recompute = False  # set by the engine

    def __init__(self, layers: int, inputs: int, head_width: int, heads: int, concat: bool) -> None:
        super().__init__()
        self.heads, self.head_width, self.concat = heads, head_width, concat
        outputs = heads * head_width if concat else head_width
        self.project = per_layer_linear(layers, inputs, 3 * heads * head_width + outputs)
        self._room, self._is_narrow = Room(), narrow.fits(inputs, 3 * heads * head_width + outputs)

    def forward(self, inputs: list[Tensor], graph: MessageGraph) -> list[Tensor]:
        if self.recompute and torch.is_grad_enabled():
            return checkpoint(self._convolve, inputs, graph, use_reentrant=False)
        return self._convolve(inputs, graph)

    def _convolve(self, inputs: list[Tensor], graph: MessageGraph) -> list[Tensor]:
        project, shape = self.project, (self.heads, self.head_width, self.concat)
        if self._is_narrow and compiled_for(inputs[0]) and isinstance(project, PerLayerLinear) and not project.divided:
            given = project.weight, project.bias, graph, shape, self._room
            return [NarrowConvolution.apply(nodes.contiguous(), *given) for nodes in inputs]
        return [graph.within.attend(each, *shape) for each in project.each(inputs, graph.layer_sizes)]


class GraphTransformer(nn.Module):
    """width -> hidden -> ... -> width, with hidden = heads * head_width."""

    def __init__(self, layers: int, width: int, head_width: int, heads: int, depth: int) -> None:
        super().__init__()
        widths = [width, *[heads * head_width] * (depth - 1)]
        inner = [FusedTransformerConv(layers, inputs, head_width, heads, concat=True) for inputs, _ in pairwise(widths)]
        self.convs = nn.ModuleList([*inner, FusedTransformerConv(layers, widths[-1], width, heads, concat=False)])

    def forward(self, nodes: Tensor, graph: MessageGraph) -> Tensor:
        return self.in_step([nodes], graph)[0]

    def in_step(self, inputs: list[Tensor], graph: MessageGraph) -> list[Tensor]:
        """All inputs pass a convolution before the next, so its gradient is whole early and ZeRO can divide it."""
        for conv in self.convs:
            inputs = conv(inputs, graph)
            with torch.autocast(inputs[0].device.type, enabled=False):  # which would widen these to float32
                inputs = [F.silu(F.layer_norm(nodes, nodes.shape[1:])) for nodes in inputs]
        return [nodes.float() for nodes in inputs]


class GraphConvolution(nn.Module):
    """One GCN layer for each network layer: what stands in when the enhancement is switched off."""

    def __init__(self, layers: int, width: int) -> None:
        super().__init__()
        self.project = PerLayerLinear(layers, width, width)

    def forward(self, nodes: Tensor, graph: MessageGraph) -> Tensor:
        edges = graph.within
        scale = (edges.starts.diff() + 1).rsqrt().to(nodes.dtype)
        smoothed = edges.spread(scale[edges.rows] * scale[edges.columns], nodes) + scale[:, None] ** 2 * nodes
        return F.relu(self.project(smoothed, graph.layer_sizes))


class NodeAttention(nn.Module):
    """Eq. 4: each node adds its counterparts in the other layers, weighted by how they match it."""

    def __init__(self, layers: int, width: int) -> None:
        super().__init__()
        self.theta = nn.Parameter(torch.full((layers, width), width**-0.5))

    def forward(self, nodes: Tensor, graph: MessageGraph) -> Tensor:
        edges = graph.across
        match = edges.dot(nodes * self.theta.index_select(0, graph.layer), nodes).float().sigmoid() + 1e-9  # [edges]
        weights = edges.softmax(match / edges.total(match).index_select(0, edges.rows))
        return nodes + edges.spread(weights, nodes)


class LayerAttention(nn.Module):
    """Pools an entity's nodes into one vector, attending over the layers that it has edges in."""

    def __init__(self, layers: int, width: int) -> None:
        super().__init__()
        self.query = nn.Parameter(torch.zeros(layers, width))

    def forward(self, nodes: Tensor, graph: MessageGraph) -> tuple[Tensor, Tensor]:
        """[entities, width], and the weights [nodes]"""
        scores = (nodes * self.query.index_select(0, graph.layer)).sum(1).float()
        weights = softmax(scores, graph.entity, graph.entities).to(nodes.dtype)
        pooled = nodes.new_zeros(graph.entities, nodes.shape[1])
        return pooled.index_add_(0, graph.entity, weights[:, None] * nodes), weights


class Discriminator(nn.Module):
    """Eq. 7 to 9: tells a layer's real edges from corrupted ones by their agreement with the layer's summary.

    An edge's feature is its two ends side by side, so its bilinear score is a sum of one number from each end,
    and no [edges, 2 * width] matrix is formed.
    """

    def __init__(self, layers: int, width: int) -> None:
        super().__init__()
        self.scoring = nn.Parameter(torch.randn(layers, 2 * width, 2 * width) / (2 * width))

    def forward(self, real: Tensor, corrupted: Tensor, graph: MessageGraph) -> Tensor:
        edges, layers = graph.within, len(self.scoring)
        degree = edges.starts.diff().float()
        edges_in_layer = degree.new_zeros(layers).index_add_(0, graph.layer, degree)
        share = degree / edges_in_layer[graph.layer]  # [nodes]
        mean_end = share.new_zeros(layers, real.shape[1]).index_add_(0, graph.layer, share[:, None] * real)
        summary = mean_end.sigmoid().repeat(1, 2).to(real.dtype)  # [layers, 2 * width]
        probes = (self.scoring @ summary[:, :, None]).view(layers, 2, -1)  # [layers, ends, width]
        weight = 1 / (edges_in_layer[graph.layer[edges.rows]] * layers)

        def edge_logits(nodes: Tensor) -> Tensor:
            by_end = torch.cat(
                [probe @ run.T for probe, run in zip(probes, nodes.split(graph.layer_sizes), strict=True)], 1
            )
            return (by_end[0].index_select(0, edges.rows) + by_end[1].index_select(0, edges.columns)).float()

        return weight @ (F.softplus(-edge_logits(real)) + F.softplus(edge_logits(corrupted))) / 2
