"""Any backbone with its ordinary head, behind the model protocol."""

from collections.abc import Callable
from dataclasses import asdict, replace
from functools import cache
from typing import ClassVar

import numpy as np
import torch

from ppiscale.data.folds import folds
from ppiscale.data.graph import WHOLE
from ppiscale.features.entities import EntityFeatures, Reads
from ppiscale.models.backbones.head import PairMlp
from ppiscale.models.backbones.inputs import EntityTable, FoldedGraph, no_edges
from ppiscale.models.backbones.lesson import Lesson
from ppiscale.models.backbones.protocol import Backbone, Sizes
from ppiscale.models.backbones.residues import residue_arrays
from ppiscale.models.linear import SequenceCode
from ppiscale.models.protocol import ArrayModel, Trainer, TrainingView
from ppiscale.models.weights import named, part_of, seeded, weights_of, with_weights
from ppiscale.settings.backbone import Recipe
from ppiscale.settings.training import TrainSettings

PAIRS_AT_ONCE = 4096
LIGHT_DROPOUT = 0.1


class Backboned(ArrayModel):
    """The vectors of the training network's entities are kept, so scoring needs neither its graph nor its residues."""

    backbone: ClassVar[type[Backbone]]
    stage: ClassVar[str] = "backbone"
    new_basis = "sequence"

    @classmethod
    def reads(cls, settings: TrainSettings) -> Reads:
        return cls.backbone.reads

    @property
    def recipe(self) -> Recipe:
        return Recipe(**{name: each.item() for name, each in part_of(self.state, "recipe").items()})

    def fit(self, view: TrainingView, trainer: Trainer) -> None:
        lesson = self._lesson(view, self._start(view))
        with seeded(view.seed):
            network = self.backbone(lesson.recipe, self._sizes())
            head = network.fit(lesson, trainer)
        self.state |= weights_of("mlp", head) | {"shape": np.array(head.shape)} | weights_of("backbone", network)
        if self.backbone.learns:
            self.state["vectors"] = lesson.vectors(network, [WHOLE])[0].numpy()

    def fit_vectors(self, view: TrainingView, trainer: Trainer) -> None:
        """For another head: all that `vectors` and `held_out` need. A backbone with nothing to learn runs no stage."""
        if self.backbone.learns:
            self.fit(view, trainer)
        else:
            self._start(view)

    def vectors(self, features: EntityFeatures | None) -> np.ndarray:
        """float32 [entities, width], of the view's entities and then of any new ones, which have no edges."""
        assert features is not None
        known = self.state.get("vectors")
        if known is not None and len(known) == len(features):
            return known
        network = self._network()
        new = self._table(features if known is None else features[len(known) :])
        vectors = network.propagate(new.described_by(network), no_edges()).numpy()
        return vectors if known is None else np.concatenate([known, vectors])

    def held_out(self, view: TrainingView) -> tuple[np.ndarray, Callable[[np.ndarray], np.ndarray]]:
        """Vectors [folds, entities, width], and from int [pairs, 2] to the fold whose graph lacks each pair."""
        if not self.backbone.reads_graph:
            return self.vectors(view.features)[None], lambda pairs: np.zeros(len(pairs), np.int64)
        lesson = self._lesson(view, FoldedGraph(view, count := self.recipe.folds))
        return lesson.vectors(self._network(), range(count)).numpy(), lambda pairs: folds(pairs, count, view.seed)

    def scorer(self, features: EntityFeatures | None) -> Callable[[np.ndarray], np.ndarray]:
        width, outputs, directed = self.state["shape"].tolist()
        with seeded(0):
            head = with_weights(PairMlp(width, outputs, directed, self.recipe), self.state, "mlp")
        vectors = head.read(torch.tensor(self.vectors(features)))

        def score(pairs: np.ndarray) -> np.ndarray:
            return torch.cat([head(vectors[batch]) for batch in torch.tensor(pairs).split(PAIRS_AT_ONCE)]).numpy()

        return score

    def _wanted(self, view: TrainingView) -> Recipe:
        defaults = self.backbone.defaults
        # The heavy dropout that keeps a head from learning a few edges by heart keeps it from learning many at all.
        dropout = min(defaults.dropout, max(defaults.dropout / view.growth, LIGHT_DROPOUT))
        return self.settings.backbone.over(replace(defaults, steps=view.steps_for(defaults.steps), dropout=dropout))

    def _start(self, view: TrainingView) -> FoldedGraph | None:
        """Fits the code, and records the recipe so that a later change of defaults does not change the model."""
        assert view.features is not None
        recipe = self._wanted(view)
        self.state = named("recipe", {name: np.array([value]) for name, value in asdict(recipe).items()})
        if self.backbone.reads == "vectors":
            code = SequenceCode.fit(view.features[view.train.touches(view.entities)], recipe.code_width)
            self.state |= named("code", vars(code))
        graph = FoldedGraph(view, recipe.folds) if self.backbone.reads_graph else None
        self.state["network"] = np.array([graph.layers if graph else 0, view.directed, view.entities])
        return graph

    def _lesson(self, view: TrainingView, graph: FoldedGraph | None) -> Lesson:
        assert view.features is not None
        return Lesson(view, self.recipe, self._table(view.features), graph, self.stage)

    def _sizes(self) -> Sizes:
        kinds, _, width = self.state["code.axes"].shape if self.backbone.reads == "vectors" else (0, 0, 0)
        layers, directed, entities = self.state["network"].tolist()
        return Sizes(kinds * width, layers, bool(directed), entities)

    def _network(self) -> Backbone:
        with seeded(0):
            return with_weights(self.backbone(self.recipe, self._sizes()), self.state, "backbone")

    def _table(self, features: EntityFeatures) -> EntityTable:
        codes = np.empty((len(features), 0), np.float32)
        if self.backbone.reads == "vectors":
            codes = SequenceCode(**part_of(self.state, "code"))(features)
        return EntityTable(codes=codes, **residue_arrays(features, self.backbone.reads, self.recipe.residues))


@cache
def backboned(backbone: type[Backbone]) -> type[Backboned]:
    basis = "topology" if backbone.reads_graph else "sequence"
    return type(backbone.__name__, (Backboned,), {"backbone": backbone, "known_basis": basis})
