"""Models of the node task: from the network and some genes' functions, every gene's log-odds of each function."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import product

import numpy as np

from ppiscale.data.graph import Graph
from ppiscale.features.structure import degree_bins
from ppiscale.models.baselines.floor import perceive
from ppiscale.models.baselines.logistic import fit_logistic
from ppiscale.models.baselines.topology import prior
from ppiscale.models.protocol import Trainer
from ppiscale.settings.audit import NodeModel

STEPS = 200
WALK_LENGTH = 3
STEP_WEIGHTS = (0.0, 0.3, 1.0, 3.0, 10.0)


@dataclass(frozen=True)
class NodeView:
    """All that a model may learn from. No test gene's functions are in it."""

    graph: Graph
    genes: np.ndarray  # int [rows]: training's, then validation's
    truth: np.ndarray  # bool [rows, labels]
    training_rows: int
    seed: int
    effort: float

    @property
    def train(self) -> tuple[np.ndarray, np.ndarray]:
        return self.genes[: self.training_rows], self.truth[: self.training_rows]

    @property
    def val(self) -> tuple[np.ndarray, np.ndarray]:
        return self.genes[self.training_rows :], self.truth[self.training_rows :]

    @property
    def steps(self) -> int:
        return max(1, round(STEPS * self.effort))


def constant(view: NodeView, trainer: Trainer) -> np.ndarray:
    return np.tile(np.concatenate([prior(truth) for truth in view.train[1].T]), (len(view.graph.degree), 1))


def degree_logistic(view: NodeView, trainer: Trainer) -> np.ndarray:
    bins, (genes, truth) = degree_bins(view.graph.degree).astype(np.float64), view.train
    lines = np.stack([fit_logistic(bins[genes], label) for label in truth.T], axis=1)
    return bins @ lines[:-1] + lines[-1]


def degree_mlp(view: NodeView, trainer: Trainer) -> np.ndarray:
    from ppiscale.models.baselines.perceptron import Perceptron

    bins = degree_bins(view.graph.degree).astype(np.float32)
    network = Perceptron(bins[view.genes], view.truth, view.training_rows, view.steps, view.seed)
    trainer("degree-mlp", network)
    return perceive(network.arrays(), bins)


def gcn(view: NodeView, trainer: Trainer) -> np.ndarray:
    from ppiscale.models.baselines.convolution import NodeConvolution

    network = NodeConvolution(view.graph, view.genes, view.truth, view.training_rows, view.steps, view.seed)
    trainer("gcn", network)
    return network.convolution().detach().cpu().numpy()


def propagation(view: NodeView, trainer: Trainer) -> np.ndarray:
    """Guilt by association: training's functions spread along walks, each length weighed as validation likes best."""
    from scipy.stats import rankdata  # slow to import, and only the node task needs it

    graph, (genes, truth), (val_genes, val_truth) = view.graph, view.train, view.val
    degree = np.maximum(graph.degree, 1)
    step = graph.matrix((degree[graph.pairs].prod(axis=1) ** -0.5).astype(np.float32))
    spread = np.zeros((len(degree), truth.shape[1]), np.float32)
    spread[genes] = (truth - truth.mean(axis=0)) / np.sqrt(truth.sum(axis=1, keepdims=True))
    walks = np.stack([spread := step @ spread for _ in range(WALK_LENGTH)])  # [lengths, entities, labels]
    at_val, positives = walks[:, val_genes], val_truth.sum(axis=0).clip(1)

    def mean_rank(weights: tuple[float, ...]) -> float:
        return float(((rankdata(np.tensordot(weights, at_val, 1), axis=0) * val_truth).sum(axis=0) / positives).mean())

    weights = max(product([1.0], *[STEP_WEIGHTS] * (WALK_LENGTH - 1)), key=mean_rank)
    scores = np.tensordot(weights, walks, 1)
    return constant(view, trainer) + np.arcsinh(scores / scores.std(axis=0).clip(1e-12))


NODE_MODELS: dict[NodeModel, Callable[[NodeView, Trainer], np.ndarray]] = {
    "constant": constant,
    "degree-logistic": degree_logistic,
    "degree-mlp": degree_mlp,
    "gcn": gcn,
    "propagation": propagation,
}
