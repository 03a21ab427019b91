"""What the backbones share that run a graph isomorphism network over their own encoder's vectors."""

from itertools import pairwise

from torch import Tensor, nn
from torch_geometric.nn import GINConv

from ppiscale.models.backbones.protocol import Messages, Sizes
from ppiscale.models.backbones.standardized import Standardized
from ppiscale.settings.backbone import Recipe


class GinBackbone(Standardized):
    reads_graph = True

    def __init__(self, recipe: Recipe, sizes: Sizes, inputs: int, depth: int) -> None:
        super().__init__(recipe, sizes, inputs)
        width = self.width
        self.layers = nn.ModuleList(
            GINConv(
                nn.Sequential(nn.Linear(*each), nn.ReLU(), nn.Linear(width, width), nn.ReLU(), nn.LayerNorm(width)),
                train_eps=True,
            )
            for each in pairwise([inputs] + [width] * depth)
        )
        self.out = nn.Sequential(nn.Linear(width, width), nn.ReLU(), nn.Linear(width, width))

    def propagate(self, vectors: Tensor, graph: Messages) -> Tensor:
        vectors = super().propagate(vectors, graph)
        for layer in self.layers:
            vectors = layer(vectors, graph.edges)
        return self.out(vectors)
