"""Models that give each entity a vector and score a pair from its two: node2vec and a GCN."""

import numpy as np

from ppiscale.data.folds import folds
from ppiscale.data.graph import Graph
from ppiscale.models.baselines.logistic import fit_logistic
from ppiscale.models.baselines.topology import Scorer, TopologyModel
from ppiscale.models.protocol import Trainer, TrainingView, targets

DECODER_FOLDS = 8  # one of them trains node2vec's decoder, and is hidden from its walks
VISITS, LEAST_STEPS = 400, 150  # visits of the walks to an average entity
GCN_STEPS = 400


class Node2Vec(TopologyModel):
    """Skip-gram on unbiased walks, then logistic regression on two vectors' dot product, cosine and distances."""

    def _fit(self, view: TrainingView, trainer: Trainer) -> None:
        from ppiscale.models.baselines.skip_gram import VISITS_PER_STEP, SkipGram

        decoding = folds(view.train.pairs, DECODER_FOLDS, view.seed) == 0
        walked = np.concatenate([(view.train[~decoding].edges or view.train.edges).pairs, view.context])
        steps = self._effort(max(LEAST_STEPS, VISITS * view.entities / VISITS_PER_STEP))
        skip_gram = SkipGram(Graph.of(walked, self.entities), self.settings.baselines.width, steps, view.seed)
        trainer("node2vec", skip_gram)
        self.state["vectors"] = skip_gram.vectors()
        rows = view.train[decoding]
        features = self._pair_features(rows.pairs)
        self.state["lines"] = np.stack([fit_logistic(features, truth) for truth in targets(rows, view.task).T], axis=1)

    def _scorer(self) -> Scorer:
        return lambda pairs: self._pair_features(pairs) @ self.state["lines"][:-1] + self.state["lines"][-1]

    def _pair_features(self, pairs: np.ndarray) -> np.ndarray:
        vectors = self.state["vectors"]
        lengths = np.linalg.norm(vectors, axis=1)[pairs]  # [pairs, 2]
        source, target = vectors[pairs[:, 0]], vectors[pairs[:, 1]]
        dot, apart = np.einsum("pw,pw->p", source, target), np.abs(source - target)
        columns = [dot, dot / lengths.prod(axis=1).clip(1e-12), apart.sum(axis=1), np.linalg.norm(apart, axis=1)]
        return np.stack([*columns, *(lengths.T if self.directed else ())], axis=1)


class Gcn(TopologyModel):
    """Two graph convolutions of degree features, and a dot product with a weight for each axis and output."""

    def _fit(self, view: TrainingView, trainer: Trainer) -> None:
        from ppiscale.models.baselines.convolution import LinkConvolution

        network = LinkConvolution(view, self.entities, self.settings.baselines.width, self._effort(GCN_STEPS))
        trainer("gcn", network)
        self.state |= network.arrays()

    def _scorer(self) -> Scorer:
        vectors, weight, bias = (self.state[name] for name in ("vectors", "weight", "bias"))
        return lambda pairs: (vectors[pairs[:, 0], 0] * vectors[pairs[:, 1], -1]) @ weight.T + bias
