"""CAZI-MBN behind the model protocol."""

from dataclasses import replace
from functools import partial
from typing import Self

import numpy as np
import torch

from ppiscale.data.network import Rows
from ppiscale.features.entities import EntityFeatures
from ppiscale.models.cazi.head import Shape
from ppiscale.models.cazi.scorer import CPU, Scorer
from ppiscale.models.linear import SequenceCode
from ppiscale.models.protocol import ArrayModel, BlockScorer, State, Trainer, TrainingView
from ppiscale.models.weights import named
from ppiscale.settings.cazi import CaziSettings
from ppiscale.settings.training import Task


class Cazi(ArrayModel):
    new_basis = "student"

    def fit(self, view: TrainingView, trainer: Trainer) -> None:
        from ppiscale.models.cazi.fitting import fit  # scoring does without Numba
        from ppiscale.models.cazi.memory import Load, checked_plan

        view, code, shape = coded(view, self.settings.cazi)
        checked_plan(self.settings, shape, Load.of(view, self.settings.cazi))
        assert view.features is not None
        state = fit(view, code(view.features), self.settings.cazi, shape, trainer)
        self.load(state | named("code", vars(code)) | {"shape": shape.save()})

    def load(self, state: State) -> Self:
        self._kept = State()
        return super().load(state)

    def scorer(self, features: EntityFeatures | None) -> Scorer:
        return self.scorer_on(features, CPU)

    def scorer_on(self, features: EntityFeatures | None, device: torch.device) -> Scorer:
        assert features is not None
        return Scorer(self.state, self.settings.cazi, features, device, self._kept)

    def block_scorer(self, features: EntityFeatures | None, output: int, device: torch.device) -> BlockScorer:
        scorer = self.scorer_on(features, device)
        if device == CPU:
            from ppiscale.models.cazi.sketch import sketched

            return sketched(scorer, output)
        return partial(scorer.block, output)  # a GPU does this sooner than it would fit a sketch

    def layer_attention(self) -> np.ndarray | None:
        attention = self.state["attention"]
        return attention.sum(axis=0) / attention.sum() if attention.shape[1] > 1 else None

    def entity_attention(self) -> np.ndarray | None:
        return self.state["attention"] if self.state["attention"].shape[1] > 1 else None


def coded(view: TrainingView, cazi: CaziSettings) -> tuple[TrainingView, SequenceCode, Shape]:
    """The view as the model reads it, the code of its sequences, and the model's shape."""
    view = replace(view, train=for_task(view.train, view.task), val=for_task(view.val, view.task))
    assert view.features is not None
    code = SequenceCode.fit(view.features[view.train.touches(view.entities)], cazi.code_width)
    return view, code, shape_of(view.task, view.train.labels.shape[1], view.directed, code)


def shape_of(task: Task, layers: int, directed: bool, code: SequenceCode) -> Shape:
    kinds, _, width = code.axes.shape
    return Shape(task, 1 if task == "link" else layers, directed, kinds * width)


def for_task(rows: Rows, task: Task) -> Rows:
    """For `link`, all edges are in one layer."""
    return Rows(rows.pairs, rows.interacts[:, None]) if task == "link" else rows
