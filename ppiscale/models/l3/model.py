"""L3-PPI behind the model protocol: a backbone, and on its frozen vectors the head."""

from collections.abc import Callable
from typing import Self

import numpy as np
import torch

from ppiscale.data.graph import Graph
from ppiscale.features.entities import EntityFeatures, Reads
from ppiscale.models.catalog import backbone_model
from ppiscale.models.l3.head import L3Head, Reading
from ppiscale.models.l3.objectives import Course, Pretraining, Prompting, patterns_of, training_rows
from ppiscale.models.protocol import ArrayModel, Explanation, State, Trainer, TrainingView
from ppiscale.models.weights import named, part_of, seeded, weights_of, with_weights
from ppiscale.settings.l3 import HeadSettings
from ppiscale.settings.training import TrainSettings

SURROGATE_STEPS = 600
PATHS_AT_ONCE = 1 << 13  # pairs times K, so that a batch stays in the processor's cache
SHOWN_HUBS, SHOWN_SPOKES = 3, 2


class L3(ArrayModel):
    known_basis = new_basis = "sequence"

    def __init__(self, settings: TrainSettings) -> None:
        super().__init__(settings)
        self.backbone = backbone_model(settings.l3.backbone)(settings)
        self.known_basis = self.backbone.known_basis

    @classmethod
    def reads(cls, settings: TrainSettings) -> Reads:
        return backbone_model(settings.l3.backbone).reads(settings)

    def fit(self, view: TrainingView, trainer: Trainer) -> None:
        if self.settings.l3.enabled:
            self.state = self._fit_head(view, trainer)
        else:
            self.state = {}
            self.backbone.fit(view, trainer)
        self.state |= named("backbone", self.backbone.save())

    def load(self, state: State) -> Self:
        self.backbone.load(part_of(state, "backbone"))
        return super().load(state)

    def scorer(self, features: EntityFeatures | None) -> Callable[[np.ndarray], np.ndarray]:
        if not self.settings.l3.enabled:
            return self.backbone.scorer(features)
        read = self._reader(features)
        return lambda pairs: torch.cat([each.logits for each in read(pairs)]).numpy()

    def explainer(self, features: EntityFeatures | None) -> Callable[[np.ndarray], Explanation] | None:
        if not (self.settings.l3.enabled and self.settings.l3.gate):
            return None
        from ppiscale.features.fans import NONE, strongest_fans

        assert features is not None
        read, graph = self._reader(features), Graph.of(self.state["known"], len(features))

        def explain(pairs: np.ndarray) -> Explanation:
            opened = torch.cat([each.paths > 0 for each in read(pairs) if each.paths is not None], dim=1)
            hubs, spokes, total = strongest_fans(graph, pairs, SHOWN_HUBS, SHOWN_SPOKES)
            inner = np.stack([spokes, np.where(spokes == NONE, NONE, hubs[..., None])], axis=-1)
            return Explanation(opened.transpose(0, 1).numpy(), total, inner.reshape(len(pairs), -1, 2))

        return explain

    def _fit_head(self, view: TrainingView, trainer: Trainer) -> State:
        l3, rows = self.settings.l3, training_rows(view)
        patterns = patterns_of(view, rows, l3) if l3.pretrain else None  # first, as it may refuse the network
        self.backbone.fit_vectors(view, trainer)
        folds, fold_of = self.backbone.held_out(view)
        if self.backbone.backbone.reads_graph:
            folds = np.concatenate([folds, self.backbone.vectors(view.features)[None]])
        seen = folds[-1, view.train.touches(view.entities)]
        centre, spread = seen.mean(axis=0), np.sqrt(seen.var(axis=0).mean(keepdims=True)).clip(1e-6)
        course = Course(view, rows, (folds - centre) / spread, fold_of)
        shape = folds.shape[2], course.truth.shape[1], view.directed
        with seeded(view.seed):
            head = self._head(*shape, self.backbone.recipe.dropout)

        steps = l3.surrogate_steps or view.steps_for(SURROGATE_STEPS)
        if patterns is not None:
            head.stage("surrogate")
            trainer("surrogate", Pretraining(head, course, patterns, l3, steps))
        head.stage("prompts")
        head.surrogate.requires_grad_(not l3.pretrain)
        steps = l3.prompt_steps + steps * (not l3.pretrain)
        trainer("prompts", Prompting(head, course, l3, steps, l3.learning_rate))
        if l3.gate:
            head.stage("gate")
            head.surrogate.requires_grad_(not (l3.pretrain and l3.freeze))
            trainer("gate", Prompting(head, course, l3, l3.gate_steps, l3.gate_learning_rate))
        arrays = {"shape": np.array(shape), "centre": centre, "spread": spread, "known": view.topology}
        return weights_of("head", head) | arrays

    def _head(self, inputs: int, outputs: int, directed: int, dropout: float = 0) -> L3Head:
        shaping = self.settings.l3.model_dump(include=set(HeadSettings.model_fields))
        return L3Head(inputs, outputs, bool(directed), dropout, **shaping)

    def _reader(self, features: EntityFeatures | None) -> Callable[[np.ndarray], list[Reading]]:
        with seeded(0):
            head = with_weights(self._head(*self.state["shape"].tolist()), self.state, "head")
        vectors = (self.backbone.vectors(features) - self.state["centre"]) / self.state["spread"]
        ends, size = head.project(torch.from_numpy(vectors)), PATHS_AT_ONCE // max(self.settings.l3.k, 8)
        return lambda pairs: [head.read(ends[batch.T]) for batch in torch.tensor(pairs).split(size)]
