"""Two graph convolutions of the sequence codes, trained with the head."""

from math import gcd
from typing import ClassVar

import torch
from torch import Tensor, nn
from torch_geometric.nn import GCNConv, RGATConv, RGCNConv, SAGEConv, TransformerConv

from ppiscale.models.backbones.protocol import Backbone, Messages, Sizes
from ppiscale.models.dropout import dropout
from ppiscale.settings.backbone import Recipe


class TwoConvolutions(Backbone):
    reads_graph = True
    defaults: ClassVar[Recipe] = Recipe(learning_rate=0.01)

    def __init__(self, recipe: Recipe, sizes: Sizes) -> None:
        super().__init__(recipe, sizes)
        self.read = nn.Linear(sizes.code, self.width)
        self.first, self.second = self.convolution(), self.convolution()

    def convolution(self) -> nn.Module:
        raise NotImplementedError

    def links(self, graph: Messages, entities: int) -> tuple[Tensor, ...]:
        """What a convolution takes after the vectors."""
        return (graph.edges,)

    def propagate(self, vectors: Tensor, graph: Messages) -> Tensor:
        links = self.links(graph, len(vectors))
        vectors = self.read(dropout(vectors, self.recipe.input_dropout, self.training))
        return self.second(self.first(vectors, *links).relu(), *links)


class Gcn(TwoConvolutions):
    """Kipf and Welling 2017."""

    def convolution(self) -> nn.Module:
        return GCNConv(self.width, self.width)


class GraphSage(TwoConvolutions):
    """Hamilton et al. 2017, with the mean of all neighbours."""

    def convolution(self) -> nn.Module:
        return SAGEConv(self.width, self.width)


class GraphTransformer(TwoConvolutions):
    """Shi et al. 2021."""

    def convolution(self) -> nn.Module:
        heads = gcd(self.width, 4)
        return TransformerConv(self.width, self.width // heads, heads, beta=True)


class Rgcn(TwoConvolutions):
    """Schlichtkrull et al. 2018."""

    def convolution(self) -> nn.Module:
        return RGCNConv(self.width, self.width, self.sizes.relations)

    def links(self, graph: Messages, entities: int) -> tuple[Tensor, ...]:
        return graph.layered, graph.relation


class Rgat(TwoConvolutions):
    """Busbridge et al. 2019. PyG copies a relation's weights for every edge, so they are small and block-diagonal."""

    defaults = Recipe(width=32, learning_rate=0.01)

    def convolution(self) -> nn.Module:
        layer = RGATConv(self.width, self.width, self.sizes.relations + 1, num_blocks=gcd(self.width, 4))
        del layer.w, layer.l1, layer.b1, layer.l2, layer.b2  # of other variants; no loss would reach them
        return layer

    def links(self, graph: Messages, entities: int) -> tuple[Tensor, ...]:
        """An entity attends to itself too, under a relation of its own."""
        own = torch.arange(entities, device=graph.layered.device)
        relation = torch.cat([graph.relation, torch.full_like(own, self.sizes.relations)])
        return torch.cat([graph.layered, own.expand(2, -1)], dim=1), relation
