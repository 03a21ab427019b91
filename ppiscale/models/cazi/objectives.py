"""The two stages of training. In both, a scored edge is absent from the graph that describes its ends."""

from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from ppiscale.models.cazi.graph import MessageGraph
from ppiscale.models.cazi.head import PairHead, Shape
from ppiscale.models.cazi.student import Student
from ppiscale.models.cazi.surroundings import ROLES, Lookalikes, Surroundings
from ppiscale.models.cazi.teacher import Teacher
from ppiscale.models.examples import Examples, Labelled, shared_mean
from ppiscale.models.objective import Objective, Schedule
from ppiscale.models.protocol import State, TrainingView
from ppiscale.models.weights import part_of
from ppiscale.settings.cazi import CaziSettings

TEACHER_EDGES, STUDENT_EDGES = 32_768, 1024  # most in a step
LEAST_VALIDATION = 50  # pairs with both ends in the graph, below which the teacher sets a fold aside instead
MOST_VALIDATION = 100_000
LEAST_NEW_SHARE = 0.2  # of validation pairs with a new end, below which one entity in `NEVER_POSING` counts as new
NEVER_POSING = 7
BOTH_NEW = 0.2  # share of the student's pairs


def networks(cazi: CaziSettings, shape: Shape) -> tuple[Teacher, PairHead]:
    return Teacher(cazi, shape.layers, shape.code, shape.profile(cazi)), PairHead(cazi, shape, cazi.latent)


class TeacherObjective(Objective):
    """The teacher, its head and their loss, on a whole graph or on a sample of one."""

    def __init__(self, cazi: CaziSettings, shape: Shape, **arrays: np.ndarray) -> None:
        super().__init__(**arrays)
        self.schedule = Schedule(cazi.teacher_steps, cazi.teacher_rate, cazi.weight_decay, cazi.folds, patience=6)
        self.teacher, self.head = networks(cazi, shape)

    def _loss(self, codes: Tensor, graph: MessageGraph, scored: Labelled, share: slice = slice(None)) -> Tensor:
        around = graph.around
        usable = around.connected[scored.pairs].all(1)  # other pairs are the student's
        pairs, truth, count = scored.pairs[usable][share], scored.truth[usable][share], int(usable.sum())
        encoded = self.teacher(codes, graph)  # after the lines above, which wait for a GPU
        ends = [
            around.known(encoded.latent.index_select(0, end), codes, end, role)
            for role, end in zip(ROLES, pairs.T, strict=True)
        ]
        losses = self.head.losses(self.head(*ends, around.path_weights), truth)
        return shared_mean(losses, count, share) + encoded.contrastive_loss


class Teaching(TeacherObjective):
    codes: Tensor  # [entities, code width]

    def __init__(self, view: TrainingView, codes: np.ndarray, cazi: CaziSettings, shape: Shape) -> None:
        super().__init__(cazi, shape, codes=codes)
        self.examples, edges = Examples(view), view.train.edges
        self.folds = min(cazi.folds, len(edges))
        fold = np.random.default_rng(view.seed).permutation(len(edges)) % self.folds
        self.members = [torch.from_numpy(np.flatnonzero(fold == each)) for each in range(self.folds)]
        whole = MessageGraph.of(edges, codes, view.directed, cazi, view.seed, None, view.context)
        others = [
            MessageGraph.of(edges[fold != each], codes, view.directed, cazi, view.seed, whole, view.context)
            for each in range(self.folds)
        ]
        self.graphs: Any = nn.ModuleList([*others, whole])

        val = view.val[view.connected[view.val.pairs].all(axis=1)]
        self.validated_on = self.folds
        if len(view.val) and len(val) < LEAST_VALIDATION:  # as in a zero-shot split
            self.validated_on = self.folds - 1
            val = edges[fold == self.validated_on] + view.train[~view.train.interacts][:: self.folds]
        self.val = Labelled.of(val, view.task, MOST_VALIDATION)

    def loss(self, step: int, share: slice) -> Tensor:
        fold = step % self.validated_on
        members = self.members[fold]
        pairs, truth = self.examples.around(members[torch.randperm(len(members))[:TEACHER_EDGES]])
        return self._loss(self.codes, self.graphs[fold], Labelled(pairs=pairs, truth=truth), share)

    def validation_loss(self) -> Tensor:
        return self._loss(self.codes, self.graphs[self.validated_on], self.val)


class Taught(NamedTuple):
    """What the student learns from."""

    codes: np.ndarray  # [entities, code width]
    described: list[State]  # the teacher's description of all entities: without each fold, then in the whole graph
    members: list[Tensor]  # each fold's positions among the view's training edges


class Distilling(Objective):
    """Entities pose as new. Their `inputs` are left-out guesses, as poor as a new entity's will be."""

    codes: Tensor
    inputs: Tensor  # [entities, the student's input width]
    blur: Tensor  # [input width]: noise that keeps a guess from serving as a fingerprint
    kept_new: Tensor  # bool [entities]: new in validation, and never posing in training
    accounts: Tensor  # [graphs, entities, account]: each fold's, then the whole graph's

    def __init__(
        self, view: TrainingView, taught: Taught, inputs: np.ndarray, cazi: CaziSettings, shape: Shape
    ) -> None:
        # The student comes to recognize those that pose, so it is validated on others: new ones, if there are enough.
        kept_new = ~view.connected
        if kept_new[view.val.pairs].any(axis=1).sum() < LEAST_NEW_SHARE * len(view.val):
            ends = np.unique(view.val.pairs)
            kept_new[np.random.default_rng(view.seed).permutation(ends)[::NEVER_POSING]] = True
        val = view.val[kept_new[view.val.pairs].any(axis=1)]
        blur = cazi.blur * inputs[view.connected].std(axis=0) * (cazi.student == "kernel")
        accounts = np.stack([each["accounts"] for each in taught.described])
        super().__init__(codes=taught.codes, inputs=inputs, blur=blur, accounts=accounts, kept_new=kept_new)
        self.surroundings: Any = nn.ModuleList(Surroundings(**part_of(each, "around")) for each in taught.described)
        connected = torch.from_numpy(view.connected)
        self.lookalikes = Lookalikes(self.codes, connected, of=torch.full_like(connected, cazi.paths))
        self.schedule = Schedule(cazi.student_steps, cazi.student_rate, cazi.weight_decay, 50, patience=8)
        self.student, self.distillation_weight = Student(cazi, shape), cazi.distillation_weight
        self.examples, self.members, self.has_context = Examples(view), taught.members, bool(len(view.context))
        self.val = Labelled.of(val, view.task, MOST_VALIDATION)

    def loss(self, step: int, share: slice) -> Tensor:
        fold = step % len(self.members)
        members = self.members[fold]
        pairs, truth = self.examples.around(members[torch.randperm(len(members))[:STUDENT_EDGES]])
        luck = torch.rand(len(pairs), device=pairs.device)
        posing = torch.stack([luck < (1 + BOTH_NEW) / 2, luck >= (1 - BOTH_NEW) / 2], dim=1)
        return self._loss(fold, pairs, truth, posing & ~self.kept_new[pairs], share)

    def validation_loss(self) -> Tensor:
        return self._loss(-1, self.val.pairs, self.val.truth, self.kept_new[self.val.pairs], slice(None))

    def _loss(self, graph: int, pairs: Tensor, truth: Tensor, posing: Tensor, share: slice) -> Tensor:
        around, ends, distance = self.surroundings[graph], [], torch.zeros((), device=pairs.device)
        for role, end, poses in zip(ROLES, pairs.T, posing.T, strict=True):
            inputs = self.inputs.index_select(0, end)
            guesses = self.student.guess(inputs + self.blur * torch.randn_like(inputs) if self.training else inputs)[
                share
            ]
            end, new = end[share], (poses | ~around.connected[end])[share]
            vector, profile = self.student.ends(guesses, self.accounts[graph][end], new)
            # Through the context, an entity whose types are all unknown still has partners.
            alone = new & ~around.partners[:, end].any((0, 2)) if self.has_context else new
            ends.append(around.mixed(vector, profile, self.codes, end, role, alone, self.lookalikes))
            if self.training:
                distance = distance + F.mse_loss(guesses.float(), self.accounts[-1][end], reduction="none").mean(1) / 2
        losses = self.student.head.losses(self.student.head(*ends, around.path_weights), truth[share])
        return shared_mean(losses + self.distillation_weight * distance, len(pairs), share)
