"""The teacher's Graph Transformers built from PyG's own `TransformerConv`: the reference, and the peer to beat."""

from copy import deepcopy

import torch
from torch import nn
from torch.nn import functional as F
from torch_geometric.nn import TransformerConv


class StockTransformer(nn.Module):
    """A stack of convolutions for each network layer, with the weights of a fused `GraphTransformer`."""

    def __init__(self, fused):
        super().__init__()
        layers = range(len(_by_layer(fused.convs[0].project)))
        self.stacks = nn.ModuleList(nn.ModuleList(_stock(conv, at) for conv in fused.convs) for at in layers)
        self.edge_lists = {}

    def forward(self, nodes, graph):
        outputs = []
        for stack, run, edges in zip(self.stacks, nodes.split(graph.layer_sizes), self._edges(graph), strict=True):
            for conv in stack:
                run = conv(run, edges)
                run = F.silu(F.layer_norm(run, run.shape[1:]))
            outputs.append(run)
        return torch.cat(outputs)

    def in_step(self, inputs, graph):
        return [self(nodes, graph) for nodes in inputs]

    def _edges(self, graph):
        if graph not in self.edge_lists:
            edges, first = torch.stack([graph.within.columns, graph.within.rows]), 0
            self.edge_lists[graph] = []
            for layer, size in enumerate(graph.layer_sizes):
                self.edge_lists[graph].append(edges[:, graph.layer[edges[1]] == layer] - first)
                first += size
        return self.edge_lists[graph]


def _by_layer(project):
    return [
        each for part in getattr(project, "apart", [project]) for each in zip(part.weight.mT, part.bias, strict=True)
    ]


def _stock(fused, layer):
    (weights, biases), span = _by_layer(fused.project)[layer], fused.heads * fused.head_width
    with weights.device:
        conv = TransformerConv(weights.shape[1], fused.head_width, fused.heads, concat=fused.concat)
    sizes = [span, span, span, len(biases) - 3 * span]
    parts = conv.lin_query, conv.lin_key, conv.lin_value, conv.lin_skip
    for part, weight, bias in zip(parts, weights.split(sizes), biases.split(sizes), strict=True):
        part.load_state_dict({"weight": weight, "bias": bias})
    return conv


def with_stock_convolutions(teaching):
    twin = deepcopy(teaching)
    twin.teacher.encoder = StockTransformer(teaching.teacher.encoder)
    return twin
