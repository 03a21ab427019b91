"""The score that the two sequences alone earn."""

from typing import Self

import numpy as np

from ppiscale.features.entities import EntityFeatures
from ppiscale.models.backbones.model import Backboned
from ppiscale.models.backbones.plain import Frozen
from ppiscale.models.linear import SequenceCode
from ppiscale.models.protocol import State, TrainingView
from ppiscale.models.weights import part_of
from ppiscale.settings.backbone import Recipe

STEPS = 600
WITHOUT_RECIPE = {"recipe.head_width": np.array([128]), "recipe.signed": np.array([False])}  # what such a state has


class Sequence(Backboned):
    """`frozen` with a small, fixed recipe: it is fitted beside every model, and no setting of theirs may move it."""

    backbone, stage = Frozen, "sequence baseline"
    known_basis = "sequence"

    def load(self, state: State) -> Self:
        return super().load(WITHOUT_RECIPE | state)

    def vectors(self, features: EntityFeatures | None) -> np.ndarray:
        assert features is not None
        return SequenceCode(**part_of(self.state, "code"))(features)

    def _wanted(self, view: TrainingView) -> Recipe:
        steps = max(1, round(view.steps_for(STEPS) * self.settings.baselines.effort))
        return Recipe(code_width=256, head_width=128, dropout=0.2, steps=steps, patience=4)
