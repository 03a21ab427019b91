"""Backbones that learn from the graph without answers, and are then frozen under the head."""

from typing import ClassVar

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from ppiscale.data.graph import WHOLE
from ppiscale.models.backbones.lesson import Lesson
from ppiscale.models.backbones.protocol import Backbone, Messages
from ppiscale.models.objective import Data, Objective
from ppiscale.models.protocol import Trainer
from ppiscale.models.weights import seeded
from ppiscale.settings.backbone import Recipe


class SelfSupervised(Objective):
    """Has no answers to validate on, so it repeats its first step's draws."""

    def validation_loss(self) -> Tensor:
        with seeded(0):
            return self.loss(0, slice(None))


class Pretrained(Backbone):
    reads_graph = True
    defaults: ClassVar[Recipe] = Recipe(width=128, steps=1000)

    def critic(self) -> nn.Module:
        """A module from (this backbone, codes, graph) to the loss. Its own weights are not kept."""
        raise NotImplementedError

    def fit(self, lesson: Lesson, trainer: Trainer) -> nn.Module:
        trainer("self-supervised backbone", _OnGraph(lesson, self))
        self.requires_grad_(False)
        return super().fit(lesson, trainer)


class _OnGraph(SelfSupervised):
    """Only entities with edges take part. A step is of the whole graph, so all workers take the same."""

    codes: Tensor

    def __init__(self, lesson: Lesson, backbone: Pretrained) -> None:
        assert lesson.graph is not None
        linked = np.bincount(lesson.view.topology.ravel(), minlength=lesson.view.entities) > 0
        super().__init__(codes=lesson.entities.codes[torch.from_numpy(linked)])
        whole, position = lesson.graph.without(WHOLE), torch.from_numpy(np.cumsum(linked) - 1)
        self.graph = Data(**vars(whole) | {"edges": position[whole.edges], "layered": position[whole.layered]})
        self.schedule = lesson.schedule(lesson.recipe.pretraining_steps)
        self.backbone, self.critic = backbone, backbone.critic()

    def loss(self, step: int, share: slice) -> Tensor:
        return self.critic(self.backbone, self.codes, Messages(**dict(self.graph.named_buffers())))


def contrast(true: Tensor, false: Tensor) -> Tensor:
    """Binary cross-entropy of log-odds that should be high, and of as many that should be low."""
    return (F.softplus(-true.float()).mean() + F.softplus(false.float()).mean()) / 2


def shuffled(rows: Tensor) -> Tensor:
    return rows[torch.randperm(len(rows))]
