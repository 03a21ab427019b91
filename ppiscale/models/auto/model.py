"""`auto` behind the model protocol."""

from typing import TYPE_CHECKING, Self

from ppiscale.features.entities import EntityFeatures
from ppiscale.models.auto.combiner import Combiner
from ppiscale.models.auto.evidence import Codes, Evidence
from ppiscale.models.auto.scorer import Scorer
from ppiscale.models.linear import SequenceCode
from ppiscale.models.protocol import ArrayModel, BlockScorer, State, Trainer, TrainingView
from ppiscale.models.weights import part_of

if TYPE_CHECKING:
    import torch


class Auto(ArrayModel):
    new_basis = "sequence"

    def fit(self, view: TrainingView, trainer: Trainer) -> None:
        from ppiscale.models.auto.fitting import fit

        self.load(fit(view, self.settings.auto, trainer))

    def load(self, state: State) -> Self:
        self._code = SequenceCode(**part_of(state, "code"))
        evidence = Evidence.load(part_of(state, "evidence"), Codes.split(state["codes"], len(self._code.axes)))
        combiners = {stage: Combiner(**arrays) for stage in ("link", "layers") if (arrays := part_of(state, stage))}
        self._fitted = Scorer(evidence, combiners)
        return super().load(state)

    def scorer(self, features: EntityFeatures | None) -> Scorer:
        assert features is not None
        evidence, combiners = self._fitted.evidence, self._fitted.combiners
        if len(features) == len(evidence):
            return self._fitted
        return Scorer(evidence.with_new(Codes.of(self._code, features[len(evidence) :])), combiners)

    def block_scorer(self, features: EntityFeatures | None, output: int, device: "torch.device") -> BlockScorer:
        from ppiscale.models.auto.blocks import Blocks

        return Blocks(self.scorer(features), output, device)
