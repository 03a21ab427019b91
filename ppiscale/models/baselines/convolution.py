"""A two-layer graph convolutional network on degree features (Kipf and Welling 2017), for pairs or for entities."""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import embedding

from ppiscale.data.folds import folds
from ppiscale.data.graph import WHOLE, Graph
from ppiscale.features.structure import degree_bins
from ppiscale.models.baselines.perceptron import cross_entropy, schedule_of, start_at_prior
from ppiscale.models.baselines.topology import sample
from ppiscale.models.cazi.sparse import Edges
from ppiscale.models.objective import Data, Objective
from ppiscale.models.protocol import State, TrainingView, targets
from ppiscale.models.weights import seeded

FOLDS, BATCH, STOPPING_ROWS = 10, 8192, 50_000
BATCH_OF_ENTITIES = 2048


class Convolution(Data):
    """Runs on the whole graph, or on the graph without one of `hidden_folds` folds of its edges."""

    weights: Tensor  # [graphs, edges]
    inputs: Tensor  # [graphs, entities, columns], after the first propagation

    def __init__(self, graph: Graph, width: int, outputs: int, hidden_folds: int, seed: int) -> None:
        entities = len(graph.degree)
        loops = np.repeat(np.arange(entities), 2).reshape(-1, 2)
        looped = Graph.of(np.concatenate([graph.pairs, loops]), entities)
        ends = looped.pairs
        fold = np.where(ends[:, 0] == ends[:, 1], -1, folds(ends, max(hidden_folds, 1), seed))
        weights, inputs = [], []
        for hidden in range(hidden_folds + 1):
            kept = (fold != hidden) | (hidden == hidden_folds)
            degree = np.bincount(ends[kept, 0]) - 1
            weights.append((kept / np.sqrt((degree + 1.0)[ends].prod(axis=1))).astype(np.float32))
            own = np.column_stack(
                [np.ones(entities), degree / graph.degree.max(), np.log1p(degree), degree_bins(degree)]
            )
            inputs.append(looped.matrix(weights[-1]) @ own.astype(np.float32))
        stacked = np.stack(inputs)
        stacked = (stacked - stacked[WHOLE].mean(axis=0)) / stacked[WHOLE].std(axis=0).clip(0.05)
        super().__init__(weights=np.stack(weights), inputs=stacked)
        self.edges = Edges(looped.matrix(weights[WHOLE]))
        with seeded(seed):
            self.first, self.second = nn.Linear(stacked.shape[2], width), nn.Linear(width, outputs)

    def forward(self, hidden_fold: int = WHOLE, entities: Tensor | slice = slice(None)) -> Tensor:
        """[entities, outputs]"""
        hidden = self.first(self.inputs[hidden_fold]).relu()
        return self.second(self.edges.spread(self.weights[hidden_fold], hidden)[entities])


class LinkConvolution(Objective):
    """Each step scores one fold of the training pairs on the graph of the other folds."""

    pairs: Tensor  # training's by fold, then validation's
    truth: Tensor

    def __init__(self, view: TrainingView, entities: int, width: int, steps: int) -> None:
        fold = folds(view.train.pairs, FOLDS, view.seed)
        val = view.val or view.train
        rows = view.train[np.argsort(fold, kind="stable")] + val[sample(len(val), STOPPING_ROWS, view.seed)]
        truth = targets(rows, view.task).astype(np.float32)
        super().__init__(pairs=rows.pairs.astype(np.int64), truth=truth)
        self.folds, self.starts = np.unique(fold), np.searchsorted(np.sort(fold), np.arange(FOLDS + 1))
        self.roles, self.schedule = 1 + view.directed, schedule_of(steps, 0.02)
        graph = Graph.of(view.topology, entities)
        self.convolution = Convolution(graph, width, self.roles * width, FOLDS, view.seed)
        with seeded(view.seed + 1):
            self.decoder = nn.Linear(width, truth.shape[1])

    def loss(self, step: int, share: slice) -> Tensor:
        fold = int(self.folds[step % len(self.folds)])
        return self._loss(fold, torch.randint(self.starts[fold], self.starts[fold + 1], (BATCH,)), share)

    def validation_loss(self) -> Tensor:
        return self._loss(WHOLE, slice(self.starts[-1], None), slice(None))

    @torch.no_grad()
    def arrays(self) -> State:
        vectors = self.convolution().unflatten(1, (self.roles, -1))  # [entities, roles, width]
        return {name: each.cpu().numpy() for name, each in (self.decoder.state_dict() | {"vectors": vectors}).items()}

    def _loss(self, fold: int, rows: Tensor | slice, share: slice) -> Tensor:
        ends = embedding(self.pairs[rows][share], self.convolution(fold)).unflatten(2, (self.roles, -1))
        return cross_entropy(self.decoder(ends[:, 0, 0] * ends[:, 1, -1]), self.truth[rows], share)


class NodeConvolution(Objective):
    truth: Tensor  # [training's entities, then validation's; labels]
    entities: Tensor

    def __init__(
        self, graph: Graph, entities: np.ndarray, truth: np.ndarray, training_rows: int, steps: int, seed: int
    ) -> None:
        super().__init__(entities=entities, truth=truth.astype(np.float32))
        self.training_rows, self.schedule = training_rows, schedule_of(steps, 0.02)
        self.convolution = Convolution(graph, 64, truth.shape[1], 0, seed)
        start_at_prior(self.convolution.second, truth[:training_rows])

    def loss(self, step: int, share: slice) -> Tensor:
        return self._loss(torch.randperm(self.training_rows)[:BATCH_OF_ENTITIES], share)

    def validation_loss(self) -> Tensor:
        return self._loss(slice(self.training_rows, None), slice(None))

    def _loss(self, rows: Tensor | slice, share: slice) -> Tensor:
        return cross_entropy(self.convolution(WHOLE, self.entities[rows][share]), self.truth[rows], share)
