"""`auto` behind the model protocol."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from ppiscale.features.entities import EntityFeatures, Reads
from ppiscale.models.auto.combiner import Combiner
from ppiscale.models.auto.evidence import Codes, Evidence
from ppiscale.models.auto.guests import Guests, check_guests
from ppiscale.models.auto.scorer import Scorer
from ppiscale.models.linear import SequenceCode
from ppiscale.models.protocol import ArrayModel, BlockScorer, State, Trainer, TrainingView
from ppiscale.models.weights import part_of
from ppiscale.settings.training import TrainSettings

if TYPE_CHECKING:
    import torch


class Auto(ArrayModel):
    new_basis = "sequence"

    @classmethod
    def reads(cls, settings: TrainSettings) -> Reads:
        check_guests(settings.auto.also, settings)  # asked before any sequence is embedded
        return "vectors"

    def fit(self, view: TrainingView, trainer: Trainer) -> None:
        from ppiscale.models.auto.fitting import fit  # scoring needs no torch

        self.load(fit(view, self.settings, trainer))

    def load(self, state: State) -> Self:
        code = SequenceCode(**part_of(state, "code"))
        evidence = Evidence.load(part_of(state, "evidence"), code, Codes.split(state["codes"], len(code.axes)))
        combiners = {stage: Combiner(**arrays) for stage in ("link", "layers") if (arrays := part_of(state, stage))}
        self._fitted = Scorer(evidence, combiners)
        self._latest: tuple[EntityFeatures | None, Scorer] = None, self._fitted
        self._guests = Guests.load(arrays, self.settings) if (arrays := part_of(state, "guests")) else None
        return super().load(state)

    def scorer(self, features: EntityFeatures | None) -> Callable[[np.ndarray], np.ndarray]:
        assert features is not None
        own = self._own(features)
        return self._guests.scorer(own, own.evidence.tables["seen"], features) if self._guests else own

    def block_scorer(self, features: EntityFeatures | None, output: int, device: torch.device) -> BlockScorer:
        """Exact, but for the other models' share."""
        from ppiscale.models.auto.blocks import Blocks

        assert features is not None
        return Blocks(self._own(features), output, device)

    def choices(self) -> dict[str, Any]:
        evidence, models = self._fitted.evidence, {}
        used = ["degrees", "paths", "lookalikes", "spectrum", "low-rank kernel"]
        used += ["negative pairs"] * (evidence.channels - evidence.directed > 1) + ["pair kernel"] * bool(
            evidence.kernel
        )
        if self._guests:
            shares = self._guests.weights / self._guests.weights.sum(axis=1, keepdims=True).clip(1e-9)
            for name, column in zip(self._guests.models, shares[::-1, 1:].T.round(2).tolist(), strict=True):
                models[name] = dict(zip(("both", "one", "neither"), column, strict=True))
        votes = {stage: round(float(share[0]), 3) for stage, share in part_of(self.state, "votes").items()}
        return {"inner_splits": int(self.state["rounds"][0]), "evidence": used, "votes": votes, "models": models}

    def _own(self, features: EntityFeatures) -> Scorer:
        """The last one with new entities is kept, as a screen asks for it in both its stages."""
        evidence = self._fitted.evidence
        if len(features) == len(evidence):
            return self._fitted
        if (latest := self._latest)[0] is not features:
            evidence = evidence.with_new(features[len(evidence) :])
            latest = self._latest = features, Scorer(evidence, self._fitted.combiners)
        return latest[1]
