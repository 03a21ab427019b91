"""GNN-PPI, and a self-ensembling heir."""

from dataclasses import replace
from typing import ClassVar

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from ppiscale.models.backbones.gin import GinBackbone
from ppiscale.models.backbones.head import PairMlp, pair_loss
from ppiscale.models.backbones.lesson import Lesson, WithHead
from ppiscale.models.backbones.protocol import Backbone, Entities, Sizes
from ppiscale.models.backbones.sequences import FirstConvolution
from ppiscale.models.protocol import Trainer, targets
from ppiscale.settings.backbone import Recipe

POOL = 3
PERTURBED, MATCHED, CONSISTENCY_WEIGHT, LABEL_WEIGHT = 0.1, 256, 0.3, 0.2


class GnnPpi(GinBackbone):
    """Lv et al. 2021: a convolution and a bidirectional GRU of one channel, a dense layer over positions, and a GIN."""

    reads = "residues"
    defaults: ClassVar[Recipe] = Recipe(width=128, steps=300)

    def __init__(self, recipe: Recipe, sizes: Sizes) -> None:
        super().__init__(recipe, sizes, recipe.width, depth=1)
        self.convolution, self.gru = FirstConvolution(1), nn.GRU(1, 1, batch_first=True, bidirectional=True)
        self.dense = nn.Linear(recipe.residues // POOL, self.width, bias=False)

    def forward(self, entities: Entities) -> Tensor:
        pooled = F.max_pool1d(self.convolution(entities.residues), POOL)
        return self.dense(self.gru(pooled.mT)[0].mean(2))


class SemiGnnPpiLike(GnnPpi):
    """After Zhao et al. 2023: GNN-PPI is trained, and then goes on as the student of its own frozen vectors."""

    defaults = Recipe(width=128, pretraining_steps=300, steps=150)

    def run_stages(self, lesson: Lesson, trainer: Trainer) -> nn.Module:
        teacher = WithHead(lesson, self, lesson.recipe.pretraining_steps)
        trainer("teacher of the backbone", teacher)
        student = _Student(lesson, self, teacher.cpu().network)
        trainer(lesson.stage, student)
        return student.cpu().ordinary_head()


class _Student(WithHead):
    """On a perturbed graph, the vectors of entities must agree with the teacher's, whether they have answers or not."""

    taught: Tensor  # [folds, entities, width]
    linked: Tensor  # the entities with edges or context

    def __init__(self, lesson: Lesson, backbone: Backbone, head: PairMlp) -> None:
        super().__init__(lesson, backbone, lesson.recipe.steps)
        self.register_buffer("taught", lesson.vectors(backbone, range(lesson.recipe.folds)), persistent=False)
        self.register_buffer("linked", torch.from_numpy(np.unique(lesson.view.topology)).long(), persistent=False)
        # One convolution over the graph of labels: each output also draws on the classifiers of those it occurs with.
        labels = torch.from_numpy(targets(lesson.view.train, lesson.view.task)).float()
        together = F.normalize((labels.T @ labels).fill_diagonal_(0), p=1)
        mixing = nn.Linear(len(together), len(together), bias=False).requires_grad_(False)
        mixing.weight.copy_((1 - LABEL_WEIGHT) * torch.eye(len(together)) + LABEL_WEIGHT * together)
        self.network, self._parts = head, (head.head, mixing)
        self.network.add_module("head", nn.Sequential(*self._parts))

    def loss(self, step: int, share: slice) -> Tensor:
        assert self.graph is not None
        fold, pairs, truth = self.batch(step)
        graph, described = self.graph.without(fold), self.all_described()
        graph = replace(graph, edges=graph.edges[:, torch.rand(graph.edges.shape[1]) > PERTURBED])
        masked = (torch.rand(len(described), 1) < PERTURBED).to(described.device)
        vectors = self.backbone.propagate(torch.where(masked, described[self.linked].mean(0), described), graph)
        chosen = self.linked[torch.randint(len(self.linked), (MATCHED,))]
        own, taught = (F.normalize(each - each.mean(1, True)) for each in (vectors[chosen], self.taught[fold, chosen]))
        edge_matching = F.mse_loss(own @ own.T, taught @ taught.T)  # of the correlations between entities
        node_matching = (1 - torch.linalg.vecdot(own, taught)).square().mean()
        logits = self.noisy_logits(F.embedding(pairs[share], vectors), len(pairs), share)
        return pair_loss(logits, truth, share) + CONSISTENCY_WEIGHT * (edge_matching + node_matching)

    @torch.no_grad()
    def ordinary_head(self) -> nn.Module:
        """With the graph of labels folded into its last layer."""
        experts, mixing = self._parts
        experts.combine.weight.copy_(mixing.weight @ experts.combine.weight)
        self.network.head = experts
        return self.network
