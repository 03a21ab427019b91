"""What the backbones share that run a graph isomorphism network over their own encoder's vectors."""

from itertools import pairwise

import numpy as np
import torch
from torch import Tensor, nn
from torch_geometric.nn import GINConv

from ppiscale.models.backbones.lesson import Lesson
from ppiscale.models.backbones.protocol import Backbone, Messages, Sizes
from ppiscale.models.protocol import Trainer
from ppiscale.settings.backbone import Recipe


class GinBackbone(Backbone):
    """Vectors are standardized first, or a sum over neighbours would be little but a count of them.

    That is batch normalization with all of training's entities as the batch, so it needs no running averages.
    """

    reads_graph = True
    among: Tensor  # while fitting, the entities with training edges; afterwards none
    moments: Tensor  # [2, inputs]: their centre and spread at the end

    def __init__(self, recipe: Recipe, sizes: Sizes, inputs: int, depth: int) -> None:
        super().__init__(recipe, sizes)
        width = self.width
        self.layers = nn.ModuleList(
            GINConv(
                nn.Sequential(nn.Linear(*each), nn.ReLU(), nn.Linear(width, width), nn.ReLU(), nn.LayerNorm(width)),
                train_eps=True,
            )
            for each in pairwise([inputs] + [width] * depth)
        )
        self.out = nn.Sequential(nn.Linear(width, width), nn.ReLU(), nn.Linear(width, width))
        self.register_buffer("among", torch.empty(0, dtype=torch.int64), persistent=False)
        self.register_buffer("moments", torch.ones(2, inputs))

    def propagate(self, vectors: Tensor, graph: Messages) -> Tensor:
        centre, spread = self._moments(vectors) if len(self.among) else self.moments
        vectors = (vectors - centre) / spread
        for layer in self.layers:
            vectors = layer(vectors, graph.edges)
        return self.out(vectors)

    def fit(self, lesson: Lesson, trainer: Trainer) -> nn.Module:
        self.among = torch.from_numpy(np.flatnonzero(lesson.view.connected))
        head = self.run_stages(lesson, trainer)
        self.moments, self.among = self._moments(lesson.entities.described_by(self.eval())), self.among[:0]
        return head

    def run_stages(self, lesson: Lesson, trainer: Trainer) -> nn.Module:
        return lesson.fit_with_head(self, trainer)

    def _moments(self, vectors: Tensor) -> Tensor:
        variance, centre = torch.var_mean(vectors.index_select(0, self.among).float(), dim=0)
        return torch.stack([centre, (variance + variance.mean() / 16 + 1e-12).sqrt()])
