"""The strongest model that sees only topology: what any claim to have learned biology must beat."""

import numpy as np

from ppiscale.data.folds import folds
from ppiscale.data.graph import Graph
from ppiscale.errors import InputError
from ppiscale.features.structure import hub_first
from ppiscale.features.structure_paths import partner_means, path_features
from ppiscale.features.structure_spectrum import Spectrum
from ppiscale.models.baselines.topology import Scorer, Topology, TopologyModel, learnable, sample
from ppiscale.models.protocol import State, Trainer, TrainingView, targets
from ppiscale.models.weights import named, part_of

FOLDS = 8
STOPPING_ROWS = 50_000
SCALING_ROWS = 50_000
EPOCHS, LEAST_STEPS = 4, 300
MOST_PATHS = 10**11  # of two steps, which its features walk: about ten minutes on one core
BLOCK = 1 << 19  # pairs scored at once


class Floor(TopologyModel):
    """A perceptron on normalized paths of length 2 and 3, each end's surroundings, and the graph's spectrum.

    Counts leave a pair's own edge out exactly. Eigenvectors cannot, so training rows take theirs from a graph that
    lacks their whole fold.
    """

    def _fit(self, view: TrainingView, trainer: Trainer) -> None:
        from ppiscale.models.baselines.perceptron import BATCH, Perceptron

        self._keep_edges(view)
        train, edges = learnable(view), view.topology
        train = train[sample(len(train), self.settings.baselines.floor_rows, view.seed)]
        rows = train + view.val[sample(len(view.val), STOPPING_ROWS, view.seed)]
        graph = self._graph()
        if (paths := int(graph.degree @ graph.degree)) > MOST_PATHS:
            raise InputError(
                f"`floor` takes at most {MOST_PATHS:.0e} paths of two steps, but this network has {paths:.1e}: its "
                f"largest hub has {graph.degree.max():,} partners. Use `hgb`, or leave out the hubs."
            )
        spectrum = Spectrum.of(graph, view.seed)
        self.state |= named("spectrum", vars(spectrum))

        cosines = spectrum.features(rows.pairs)
        edge_fold, row_fold = folds(edges, FOLDS, view.seed), folds(train.pairs, FOLDS, view.seed)
        for fold in range(FOLDS):
            own = np.flatnonzero(row_fold == fold)
            blind = Spectrum.of(Graph.of(edges[edge_fold != fold], self.entities), view.seed)
            cosines[own] = blind.features(rows.pairs[own])

        counts = self._counts(graph, self._topologies(), rows.pairs)
        typical = counts[: len(train)][sample(len(train), SCALING_ROWS, view.seed)]
        # Counts are linear up to their smallest tenth and logarithmic beyond, which keeps zero apart from little.
        knees = [np.quantile(column[column > 0], 0.1) if (column > 0).any() else 1 for column in typical.T]
        self.state["knees"] = np.array(knees, np.float32)
        inputs = self._inputs(counts, cosines, partner_means(graph, rows.pairs, spectrum.places))
        steps = self._effort(max(LEAST_STEPS, EPOCHS * len(train) / BATCH))
        perceptron = Perceptron(inputs, targets(rows, view.task), len(train), steps, view.seed)
        trainer("floor", perceptron)
        self.state |= named("perceptron", perceptron.arrays())

    def _scorer(self) -> Scorer:
        graph, topologies = self._graph(), self._topologies()
        spectrum, weights = Spectrum(**part_of(self.state, "spectrum")), part_of(self.state, "perceptron")

        def score(pairs: np.ndarray) -> np.ndarray:
            counts = self._counts(graph, topologies, pairs)
            inputs = self._inputs(counts, spectrum.features(pairs), partner_means(graph, pairs, spectrum.places))
            return perceive(weights, inputs)

        return lambda pairs: np.concatenate([score(block) for block in np.array_split(pairs, len(pairs) // BLOCK + 1)])

    def _counts(self, graph: Graph, topologies: list[Topology], pairs: np.ndarray) -> np.ndarray:
        source_is_hub = [hub_first(graph, pairs)[0][:, None] == pairs[:, :1]] if self.directed else []
        return np.hstack([path_features(graph, pairs), *(each.features(pairs) for each in topologies), *source_is_hub])

    def _inputs(self, counts: np.ndarray, *others: np.ndarray) -> np.ndarray:
        counts /= self.state["knees"]
        return np.ascontiguousarray(np.hstack([np.arcsinh(counts, out=counts), *others]))


def perceive(weights: State, inputs: np.ndarray) -> np.ndarray:
    """The log-odds of a trained `Perceptron`, from its arrays and without torch."""
    hidden = (inputs - weights["centre"]) @ weights["whitening"]
    for layer in "01":
        hidden = hidden @ weights[f"{layer}.weight"].T + weights[f"{layer}.bias"]
        hidden *= 0.5 + 0.5 * np.tanh(hidden / 2)  # SiLU
    return hidden @ weights["2.weight"].T + weights["2.bias"]
