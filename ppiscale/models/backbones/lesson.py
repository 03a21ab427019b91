"""What a backbone learns from, and the stage in which it learns with the ordinary head."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn

from ppiscale.data.folds import folds
from ppiscale.data.graph import WHOLE
from ppiscale.models.backbones.head import PairMlp, pair_loss, rescaled_loss, shared_dropout
from ppiscale.models.backbones.inputs import EntityTable, FoldedGraph, no_edges
from ppiscale.models.backbones.protocol import Backbone
from ppiscale.models.examples import Examples, Labelled
from ppiscale.models.objective import Objective, Schedule
from ppiscale.models.protocol import Trainer, TrainingView
from ppiscale.settings.backbone import Recipe

MOST_VALIDATION = 20_000
VALIDATE_EVERY = 50


@dataclass(frozen=True)
class Lesson:
    view: TrainingView
    recipe: Recipe
    entities: EntityTable
    graph: FoldedGraph | None  # for a backbone that reads one
    stage: str = "backbone"

    def schedule(self, steps: int) -> Schedule:
        recipe = self.recipe
        return Schedule(steps, recipe.learning_rate, recipe.weight_decay, VALIDATE_EVERY, recipe.patience)

    def fit_with_head(self, backbone: Backbone, trainer: Trainer) -> nn.Module:
        fitting = WithHead(self, backbone, self.recipe.steps)
        trainer(self.stage, fitting)
        return fitting.cpu().network

    @torch.no_grad()
    def vectors(self, backbone: Backbone, hidden_folds: range | list[int]) -> Tensor:
        """[folds, entities, width]; one fold if there is no graph."""
        described = self.entities.cpu().described_by(backbone.cpu().eval())
        if self.graph is None:
            return backbone.propagate(described, no_edges())[None]
        return torch.stack([backbone.propagate(described, self.graph.cpu().without(fold)) for fold in hidden_folds])


class WithHead(Objective):
    """Each step scores edges of one fold, with negatives, on the graph of the other folds."""

    described: Tensor  # what `forward` gives for all entities, if no weight in it learns; else empty
    fixed: Tensor  # [folds + 1, entities, width] if no weight of the backbone learns; else empty

    def __init__(self, lesson: Lesson, backbone: Backbone, steps: int) -> None:
        view, recipe, described, fixed = lesson.view, lesson.recipe, torch.empty(0), torch.empty(0)
        if not any(weight.requires_grad for weight in backbone.parameters()):
            fixed = lesson.vectors(backbone, [*range(recipe.folds), WHOLE])
        elif not backbone.eval()(lesson.entities[:1]).requires_grad:
            described = lesson.entities.described_by(backbone)
        super().__init__(described=described, fixed=fixed)
        self.recipe, self.schedule = recipe, lesson.schedule(steps)
        self.backbone, self.entities, self.graph = backbone, lesson.entities, lesson.graph
        self.examples, self.val = Examples(view), Labelled.of(view.val, view.task, MOST_VALIDATION)
        fold = folds(view.train.edges.pairs, recipe.folds if lesson.graph else 1, view.seed)
        self.members = [(int(each), torch.from_numpy(np.flatnonzero(fold == each))) for each in np.unique(fold)]
        self.network = PairMlp(backbone.width, self.val.truth.shape[1], view.directed, recipe)

    def loss(self, step: int, share: slice) -> Tensor:
        fold, pairs, truth = self.batch(step)
        return pair_loss(self.noisy_logits(self.ends(pairs, fold)[share], len(pairs), share), truth, share)

    def validation_loss(self) -> Tensor:
        logits = self.network(self.network.read(self.ends(self.val.pairs, WHOLE)))
        return (rescaled_loss if self.recipe.rescaled else pair_loss)(logits, self.val.truth)

    def batch(self, step: int) -> tuple[int, Tensor, Tensor]:
        """The fold to hide, pairs and answers."""
        fold, members = self.members[step % len(self.members)]
        drawn = torch.randint(len(members), (min(len(members), self.recipe.batch),))
        return fold, *self.examples.around(members[drawn])

    def ends(self, pairs: Tensor, fold: int) -> Tensor:
        """[pairs, 2, width]. All workers encode the whole batch, whose noise and moments must be alike for them."""
        if len(self.fixed):
            return self.fixed[fold][pairs]
        if self.graph is None and self.training:
            chosen, pairs = pairs.unique(return_inverse=True)
            vectors = self.backbone(self.entities[chosen])
        else:
            vectors = self.all_described()
        graph = no_edges() if self.graph is None else self.graph.without(fold)
        return nn.functional.embedding(pairs, self.backbone.propagate(vectors, graph))

    def all_described(self) -> Tensor:
        if len(self.described):
            return self.described
        return self.backbone(self.entities[:]) if self.training else self.entities.described_by(self.backbone)

    def noisy_logits(self, ends: Tensor, count: int, share: slice) -> Tensor:
        """From a worker's `share` of `count` pairs' ends."""
        read = self.network.read(shared_dropout(ends, self.recipe.dropout, count, share))
        return self.network.head(shared_dropout(self.network.pair(read), self.recipe.head_dropout, count, share))
