"""MultiplexSAGE (Gallo et al. 2024): GraphSAGE with one weight for neighbours in a layer, another for those across."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F
from torch_geometric.nn import SAGEConv

from ppiscale.models.backbones.pretraining import Pretrained, contrast
from ppiscale.models.backbones.protocol import Messages, Sizes
from ppiscale.settings.backbone import Recipe

SHARPNESS = 5  # turns the cosine of two unit vectors into log-odds


class MultiplexSage(Pretrained):
    """An entity has a node in every layer, and its vector is theirs side by side."""

    defaults = Recipe(width=32, steps=1000, batch=512)

    def __init__(self, recipe: Recipe, sizes: Sizes) -> None:
        super().__init__(recipe, sizes)
        self.read, self.width = nn.Linear(sizes.code, recipe.width), recipe.width * sizes.layers
        self.within = nn.ModuleList(SAGEConv(recipe.width, recipe.width) for _ in range(2))
        self.across = nn.ModuleList(nn.Linear(recipe.width, recipe.width, bias=False) for _ in range(2))

    def nodes(self, codes: Tensor, graph: Messages) -> Tensor:
        """Unit vectors [layers, entities, width]."""
        layers, edges = self.sizes.layers, graph.layered + graph.layer * len(codes)
        nodes = self.read(codes).expand(layers, -1, -1)
        for depth, (within, across) in enumerate(zip(self.within, self.across, strict=True)):
            nodes = nodes.relu() if depth else nodes
            elsewhere = (nodes.sum(0) - nodes) / max(layers - 1, 1)
            nodes = within(nodes.flatten(0, 1), edges).unflatten(0, (layers, -1)) + across(elsewhere)
        return F.normalize(nodes, dim=2)

    def propagate(self, vectors: Tensor, graph: Messages) -> Tensor:
        return self.nodes(vectors, graph).transpose(0, 1).flatten(1) * self.recipe.width**0.5

    def critic(self) -> nn.Module:
        return _Neighbours()


class _Neighbours(nn.Module):
    """A node should be near a partner in its layer and near itself in any layer, and far from random nodes."""

    def forward(self, backbone: MultiplexSage, codes: Tensor, graph: Messages) -> Tensor:
        nodes, count = backbone.nodes(codes, graph), 8 * backbone.recipe.batch
        drawn = torch.randint(len(graph.layer), (count,))
        (entity, partner), layer = graph.layered[:, drawn], graph.layer[drawn]
        any_layer, anyone = torch.randint(len(nodes), (count,)), torch.randint(len(codes), (count,))
        own = SHARPNESS * nodes[layer, entity]
        near = torch.stack([nodes[layer, partner], nodes[any_layer, entity]])
        return contrast(torch.linalg.vecdot(own, near), torch.linalg.vecdot(own, nodes[any_layer, anyone]))
