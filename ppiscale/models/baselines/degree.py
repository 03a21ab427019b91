"""The score that popularity alone earns."""

from collections.abc import Callable

import numpy as np

from ppiscale.data.network import Rows
from ppiscale.features.degrees import degrees
from ppiscale.features.entities import EntityFeatures
from ppiscale.models.linear import KernelRidge, SequenceCode
from ppiscale.models.protocol import ArrayModel, Trainer, TrainingView
from ppiscale.models.weights import named, part_of

CODE_WIDTH = 256


class Degree(ArrayModel):
    """The sum of the two ends' log degrees in a layer: the source's out, the target's in.

    An entity that training never saw gets the degrees that its sequence predicts or, without one, the average.
    For `--task type` a degree is taken as a share of the entity's pairs, and a pair of the context counts in each
    layer by that layer's share of the training edges.
    """

    needs_features = False
    new_basis = "estimate"

    def fit(self, view: TrainingView, trainer: Trainer) -> None:
        self.fit_counts(degrees(view.train.edges, view.entities, view.directed), view)

    def fit_counts(self, counts: np.ndarray, view: TrainingView) -> None:
        """From the degrees [entities, roles, 1 + layers] of a network of which the view may hold only a sample."""
        seen = view.train.touches(view.entities) | counts.any(axis=(1, 2))
        if len(view.context):
            untyped = degrees(Rows(view.context, np.ones((len(view.context), 1), bool)), view.entities, view.directed)
            counts = counts + untyped[..., :1] * counts.sum(axis=(0, 1)) / counts[..., 0].sum()
        logs = np.log1p(counts)
        logs = {"link": logs[..., :1], "type": logs[..., 1:] - logs[..., :1], "multiplex": logs}[view.task]
        logs -= logs[view.train.pairs.ravel()].mean(axis=0)
        self.state = {"logs": logs, "seen": seen}
        if view.features is not None:
            code = SequenceCode.fit(view.features[seen], CODE_WIDTH)
            ridge, _ = KernelRidge.fit(code(view.features[seen]), logs[seen].reshape(seen.sum(), -1), view.seed)
            self.state |= named("code", vars(code)) | named("ridge", vars(ridge))

    def scorer(self, features: EntityFeatures | None) -> Callable[[np.ndarray], np.ndarray]:
        known, seen = self.state["logs"], np.flatnonzero(self.state["seen"])
        logs = np.repeat(known[seen].mean(axis=0, keepdims=True), len(known) + 1, axis=0)
        if features is not None and (ridge := part_of(self.state, "ridge")):
            logs, unseen = np.empty((len(features), *known.shape[1:]), known.dtype), np.ones(len(features), bool)
            unseen[seen] = False
            if unseen.any():
                codes = SequenceCode(**part_of(self.state, "code"))(features[unseen])
                logs[unseen] = KernelRidge(**ridge)(codes).reshape(-1, *known.shape[1:])
        logs[seen] = known[seen]
        return lambda pairs: (
            logs[:, 0].take(pairs[:, 0], 0, mode="clip") + logs[:, -1].take(pairs[:, 1], 0, mode="clip")
        )
