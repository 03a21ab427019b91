"""The score that the two sequences alone earn."""

import numpy as np

from ppiscale.features.entities import EntityFeatures
from ppiscale.models.backbones.model import Backboned
from ppiscale.models.backbones.plain import Frozen
from ppiscale.models.linear import SequenceCode
from ppiscale.models.weights import part_of
from ppiscale.settings.backbone import Recipe

STEPS = 600


class Sequence(Backboned):
    """`frozen` with a small, fixed recipe: it is fitted beside every model, and no setting of theirs may move it."""

    backbone, stage = Frozen, "sequence model"
    known_basis = "sequence"

    def _wanted(self) -> Recipe:
        steps = max(1, round(STEPS * self.settings.baselines.effort))
        return Recipe(
            code_width=256, head_width=128, dropout=0.2, steps=steps, patience=4, rescaled=False, signed=False
        )

    def vectors(self, features: EntityFeatures | None) -> np.ndarray:
        assert features is not None
        return SequenceCode(**part_of(self.state, "code"))(features)
