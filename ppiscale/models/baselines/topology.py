"""What the models that see only topology share: their graphs, their rows, and a state of plain arrays."""

from abc import abstractmethod
from collections.abc import Callable
from typing import ClassVar

import numpy as np

from ppiscale.data.graph import Graph
from ppiscale.data.network import Rows, pair_keys
from ppiscale.features.entities import EntityFeatures
from ppiscale.features.structure import paper_features
from ppiscale.models.protocol import ArrayModel, State, Trainer, TrainingView, targets
from ppiscale.models.weights import named, part_of

Scorer = Callable[[np.ndarray], np.ndarray]


class Topology:
    """The training edges of one output."""

    def __init__(self, edges: np.ndarray, entities: int, directed: bool) -> None:
        self.graph, self.directed = Graph.of(edges, entities), directed
        if directed:
            self._keys = pair_keys(edges, directed)
            self._roles = np.stack([np.bincount(end, minlength=entities) for end in edges.T], axis=1)  # out, in

    def features(self, pairs: np.ndarray) -> np.ndarray:
        """float32 [pairs, 6]; if directed, also each end's out- and in-degree, and whether the reverse is known."""
        features = paper_features(self.graph, pairs)
        if not self.directed:
            return features
        own, reverse = (np.isin(pair_keys(each, True), self._keys) for each in (pairs, pairs[:, ::-1]))
        roles = self._roles[pairs].reshape(-1, 4) - np.outer(own, [1, 0, 0, 1])
        return np.hstack([features, roles, reverse[:, None]], dtype=np.float32)


class WithContext(Topology):
    """One output's edges among the pairs of unknown type: the features of both together, then of its own alone."""

    def __init__(self, edges: np.ndarray, context: np.ndarray, entities: int, directed: bool) -> None:
        super().__init__(np.concatenate([edges, context]), entities, directed)
        self._own = Topology(edges, entities, directed)

    def features(self, pairs: np.ndarray) -> np.ndarray:
        return np.hstack([super().features(pairs), self._own.features(pairs)])


class TopologyModel(ArrayModel):
    """All new entities look alike to it: they share one position past the known ones, which has no edges."""

    needs_features = False

    def fit(self, view: TrainingView, trainer: Trainer) -> None:
        self.state = {"entities": np.array([view.entities + 1]), "directed": np.array([view.directed])}
        self._fit(view, trainer)

    def scorer(self, features: EntityFeatures | None) -> Scorer:
        score = self._scorer()
        return lambda pairs: score(np.minimum(pairs, self.entities - 1))

    @abstractmethod
    def _fit(self, view: TrainingView, trainer: Trainer) -> None: ...

    @abstractmethod
    def _scorer(self) -> Scorer: ...

    @property
    def entities(self) -> int:
        return int(self.state["entities"][0])

    @property
    def directed(self) -> bool:
        return bool(self.state["directed"][0])

    def _effort(self, usual: float) -> int:
        return max(1, round(usual * self.settings.baselines.effort))

    def _keep_edges(self, view: TrainingView) -> None:
        edges = view.train.edges
        self.state |= named("edges", {"pairs": edges.pairs, "outputs": targets(edges, view.task)})
        if len(view.context):
            self.state["edges.context"] = view.context

    def _graph(self) -> Graph:
        """Of all that `_keep_edges` kept."""
        edges = part_of(self.state, "edges")
        return Graph.of(np.concatenate([edges[name] for name in ("pairs", "context") if name in edges]), self.entities)

    def _topologies(self) -> list[Topology]:
        edges = part_of(self.state, "edges")
        by_output = [edges["pairs"][inside] for inside in edges["outputs"].T]
        if "context" in edges:
            return [WithContext(each, edges["context"], self.entities, self.directed) for each in by_output]
        return [Topology(each, self.entities, self.directed) for each in by_output]


class PerOutput(TopologyModel):
    """A classifier for each output, on the paper's features in that output's own graph."""

    most_rows: ClassVar[int] = 1 << 62  # of training
    stopping_rows: ClassVar[int] = 0  # of validation

    @abstractmethod
    def _learn(self, train: tuple[np.ndarray, np.ndarray], val: tuple[np.ndarray, np.ndarray], seed: int) -> State:
        """From (features, answers); training has both answers, and validation may be empty."""

    @abstractmethod
    def _log_odds(self, learned: State, features: np.ndarray) -> np.ndarray: ...

    def _fit(self, view: TrainingView, trainer: Trainer) -> None:
        self._keep_edges(view)
        limits = (learnable(view), self.most_rows), (view.val, self.stopping_rows)
        chosen = [rows[sample(len(rows), most, view.seed)] for rows, most in limits]
        parts = [(rows.pairs, targets(rows, view.task)) for rows in chosen]
        for output, topology in enumerate(self._topologies()):
            train, val = ((topology.features(pairs), truth[:, output]) for pairs, truth in parts)
            learned = self._learn(train, val, view.seed) if mixed(train[1]) else {"prior": prior(train[1])}
            self.state |= named(str(output), learned)

    def _scorer(self) -> Scorer:
        outputs = [(topology, part_of(self.state, str(output))) for output, topology in enumerate(self._topologies())]

        def column(topology: Topology, learned: State, pairs: np.ndarray) -> np.ndarray:
            if "prior" in learned:
                return learned["prior"].repeat(len(pairs))
            return self._log_odds(learned, topology.features(pairs))

        return lambda pairs: np.stack([column(*output, pairs) for output in outputs], axis=1)


def learnable(view: TrainingView) -> Rows:
    """The training rows, without an entity's only edge: left out, it would teach that strangers always interact."""
    interacts = view.train.interacts
    only_one = np.bincount(view.train.pairs[interacts].ravel(), minlength=view.entities) == 1
    lone = interacts & (only_one[view.train.pairs[:, 0]] | only_one[view.train.pairs[:, 1]])
    return view.train[~lone] if 2 * lone.sum() < interacts.sum() else view.train


def sample(count: int, most: int, seed: int) -> np.ndarray | slice:
    """Chooses at most `most` of `count` rows."""
    return np.random.default_rng(seed).choice(count, most, replace=False) if count > most else slice(None)


def mixed(truth: np.ndarray) -> bool:
    return bool(0 < truth.sum() < len(truth))


def prior(truth: np.ndarray) -> np.ndarray:
    """float [1]: the smoothed log-odds of a yes."""
    return np.log([(truth.sum() + 1) / ((~truth).sum() + 1)])
