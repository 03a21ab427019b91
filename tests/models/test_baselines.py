from functools import cache

import networkx as nx
import numpy as np
import pytest
import xgboost
from scipy.special import expit
from sklearn.ensemble import RandomForestClassifier
from sklearn.metrics import roc_auc_score

from ppiscale import InputError
from ppiscale.data.folds import folds
from ppiscale.data.graph import Graph
from ppiscale.data.network import Rows
from ppiscale.data.splits import assign_connected, make_split
from ppiscale.features.structure import PAPER_FEATURES, paper_features
from ppiscale.models.baselines.convolution import Convolution
from ppiscale.models.baselines.floor import perceive
from ppiscale.models.baselines.perceptron import Perceptron
from ppiscale.models.baselines.trees import binned, from_booster, from_forest, leaf_sum
from ppiscale.models.catalog import model_class
from ppiscale.models.protocol import TrainingView
from ppiscale.settings.audit import HEURISTICS
from ppiscale.settings.training import TrainSettings
from ppiscale.training.loop import Loop
from tests.graphs import hubby, network_of

GRAPHS = {
    "hubs": lambda: hubby(600),
    "communities": lambda: nx.planted_partition_graph(8, 40, 0.3, 0.003, seed=0),
    "noise": lambda: nx.gnm_random_graph(500, 5000, seed=0),
    # Locks bind keys, so partners share no neighbour: only paths of length 3 tell.
    "locks": lambda: nx.stochastic_block_model([25] * 16, np.kron(np.eye(8), [[0, 0.3], [0.3, 0]]), seed=0),
}


@cache
def split_of(graph, contract="random"):
    network, rng = network_of(GRAPHS[graph]().edges), np.random.default_rng(0)
    return len(network.entities), make_split(network, assign_connected(network, 0.1, 0.1, rng), True, rng, contract)


def scores_of(name, entities, split, effort=0.3):
    settings = TrainSettings.resolve(None, {"baselines.effort": effort, "baselines.width": 16})
    model = model_class(name)(settings)
    model.fit(TrainingView(entities, False, "link", split.train, split.val, None, 0), Loop(settings.engine, 0))
    return model.scorer(None)(split.test.pairs)[:, 0]


def auroc(name, *task, **options):
    entities, split = split_of(*task)
    return roc_auc_score(split.test.interacts, scores_of(name, entities, split, **options))


@pytest.mark.parametrize("name", HEURISTICS)
def test_a_heuristic_ranks_as_its_formula_does(name):
    entities, split = split_of("hubs")
    raw = paper_features(Graph.of(split.train.edges.pairs, entities), split.test.pairs)[:, PAPER_FEATURES.index(name)]
    ranks = [np.unique(each, return_inverse=True)[1] for each in (raw, scores_of(name, entities, split))]
    np.testing.assert_array_equal(*ranks)


@pytest.mark.parametrize("name", ["logistic", "random-forest", "hgb", "node2vec", "floor"])
def test_communities_are_learned(name):
    assert auroc(name, "communities", "degree") > 0.85


def test_the_gcn_learns_that_hubs_interact():
    assert auroc("gcn", "hubs", effort=0.15) > 0.7


def test_floor_sees_what_common_neighbours_cannot():
    assert auroc("floor", "locks") > 0.93 > 0.65 > auroc("hgb", "locks")


@pytest.mark.parametrize("name", ["hgb", "floor"])
def test_a_random_graph_leaves_a_model_unsure(name):
    """A model that could see an edge in its own features would be sure that no test pair interacts."""
    probability = expit(scores_of(name, *split_of("noise")))
    assert probability.mean() == pytest.approx(0.5, abs=0.05)
    assert probability.std() < 0.15


def test_floor_refuses_a_hub_that_would_take_hours():
    spokes = np.arange(1, 400_000, dtype=np.int32)
    train = Rows(np.stack([spokes * 0, spokes], axis=1), np.ones((len(spokes), 1), bool))
    with pytest.raises(InputError, match="399,999 partners"):
        model_class("floor")(TrainSettings()).fit(TrainingView(400_000, False, "link", train, train[:0], None, 0), None)


@pytest.fixture
def table():
    entities, split = split_of("hubs")
    return paper_features(Graph.of(split.train.edges.pairs, entities), split.train.pairs), split.train.interacts


def test_boosting_on_binned_rows_equals_xgboost_on_all_rounded_rows(table):
    features, truth = table
    fraction, exponent = np.frexp(features)
    rounded = np.ldexp(np.floor(fraction * 16) / 16, exponent)
    cells, shares, counts = binned(features, truth)
    assert len(cells) == len(np.unique(rounded, axis=0)) < len(features)
    options = {"objective": "binary:logistic", "base_score": 0.5, "max_depth": 3, "min_child_weight": 20}
    ours = xgboost.train(options, xgboost.QuantileDMatrix(cells, shares, weight=counts), 5)
    expected = xgboost.train(options, xgboost.QuantileDMatrix(rounded, truth), 5)
    margins = expected.inplace_predict(rounded, predict_type="margin")
    np.testing.assert_allclose(leaf_sum(from_booster(ours), features), margins, atol=1e-5)


def test_boosted_trees_score_rounded_rows_as_they_would_the_rows_themselves(table):
    model = model_class("hgb")(TrainSettings())
    learned = model._learn(table, table, 0)
    for features in (table[0], table[0] * np.float32(1.03), table[0][:0]):
        assert np.array_equal(model._log_odds(learned, features), leaf_sum(learned, features) + learned["start"])


def test_a_saved_forest_equals_scikit_learns(table):
    forest = RandomForestClassifier(5, random_state=0).fit(*table)
    halves = table[0] + np.float32(0.5)  # exactly on the thresholds between whole numbers
    for features in (table[0], halves):
        np.testing.assert_allclose(leaf_sum(from_forest(forest), features) / 5, forest.predict_proba(features)[:, 1])


def test_a_saved_perceptron_equals_torchs(table):
    features, truth = table
    network = Perceptron(features.copy(), truth[:, None], len(truth), 1, seed=0)
    expected = network.log_odds(slice(None)).detach().numpy()
    np.testing.assert_allclose(perceive(network.arrays(), features), expected, atol=1e-5)


@pytest.mark.parametrize("hidden", [0, 1, 2])
def test_a_convolution_equals_the_dense_formula_without_its_fold(hidden):
    edges = np.array(hubby(50).edges)
    layer = Convolution(Graph.of(edges, 50), 8, 3, hidden_folds=2, seed=0)
    looped = np.eye(50)
    kept = edges[folds(edges, 2, 0) != hidden]
    looped[*kept.T] = looped[*kept.T[::-1]] = 1
    step = looped / np.sqrt(np.outer(looped.sum(axis=0), looped.sum(axis=0)))
    first = layer.first(layer.inputs[hidden]).relu().detach().numpy()
    expected = step @ first @ layer.second.weight.detach().numpy().T + layer.second.bias.detach().numpy()
    np.testing.assert_allclose(layer(hidden).detach(), expected, atol=1e-4)
