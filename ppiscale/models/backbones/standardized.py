"""Batch normalization of a backbone's vectors, without the running averages that a checkpoint would lack."""

import numpy as np
import torch
from torch import Tensor, nn

from ppiscale.models.backbones.lesson import Lesson
from ppiscale.models.backbones.protocol import Backbone, Messages, Sizes
from ppiscale.models.protocol import Trainer
from ppiscale.settings.backbone import Recipe


class Standardized(Backbone):
    """A mean over residues is nearly the same for all proteins, so what they have in common is taken off.

    A step on some entities uses their own moments; anything else uses those of the entities with training edges.
    """

    among: Tensor  # while fitting, the entities with training edges; afterwards none
    moments: Tensor  # [2, described]: their centre and spread at the end

    def __init__(self, recipe: Recipe, sizes: Sizes, described: int) -> None:
        """`described`: the width of what `forward` gives."""
        super().__init__(recipe, sizes)
        self.register_buffer("among", torch.empty(0, dtype=torch.int64), persistent=False)
        self.register_buffer("moments", torch.ones(2, described))

    def propagate(self, vectors: Tensor, graph: Messages) -> Tensor:
        centre, spread = self.moments
        if len(self.among):
            centre, spread = _moments(vectors if self.training and not self.reads_graph else vectors[self.among])
        return (vectors - centre) / spread

    def fit(self, lesson: Lesson, trainer: Trainer) -> nn.Module:
        self.among = torch.from_numpy(np.flatnonzero(lesson.view.connected))
        head = self.run_stages(lesson, trainer)
        self.moments, self.among = _moments(lesson.entities.described_by(self.eval())[self.among]), self.among[:0]
        return head

    def run_stages(self, lesson: Lesson, trainer: Trainer) -> nn.Module:
        return lesson.fit_with_head(self, trainer)


def _moments(vectors: Tensor) -> Tensor:
    variance, centre = torch.var_mean(vectors.float(), dim=0)
    return torch.stack([centre, (variance + variance.mean() / 16 + 1e-12).sqrt()])
