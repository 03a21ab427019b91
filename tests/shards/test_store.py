"""What a store serves, against dense matrices and plain sets."""

import pickle
import threading
from collections import Counter

import numpy as np
import pytest
import torch
from scipy import stats
from torch_geometric.loader import LinkLoader, NeighborLoader, NodeLoader

from ppiscale.data.graph import WHOLE
from ppiscale.data.network import Rows
from ppiscale.features.degrees import degrees
from ppiscale.features.structure_spectrum import DEGREE_OFFSET, DEGREE_POWER
from ppiscale.shards.prefetch import Prefetcher
from ppiscale.shards.pyg import ShardFeatures, ShardGraph, ShardSampler
from ppiscale.shards.store import Store
from ppiscale.workflows.shard import shard
from tests.shards.networks import graph_of, labelled


def everyone(shards):
    return np.arange(shards.about.entities)


def sampled_edges(shards, *arguments):
    around = Store(shards).neighbourhood(*arguments)
    pairs = around.entities[around.edges.pairs]
    edges = labelled(Rows(pairs if shards.about.directed else np.sort(pairs), around.edges.labels))
    assert len(edges) == len(pairs)
    return edges


@pytest.mark.parametrize("graph", [0, 2, WHOLE])
def test_a_graph_is_the_training_edges_without_its_fold(network, graph):
    shards, expected = network.shards, graph_of(network.shards, graph)
    assert (len(expected) < shards.about.edges["train"]) == (graph != WHOLE)
    assert sampled_edges(shards, everyone(shards), graph, [400], 0) == labelled(expected)
    assert sampled_edges(shards, everyone(shards), graph, [3], 0).items() < labelled(expected).items()
    counts = degrees(expected, shards.about.entities, shards.about.directed)
    np.testing.assert_array_equal(Store(shards).places(everyone(shards), graph).degrees, counts)


def test_two_hops_reach_the_edges_of_seeds_and_their_neighbours(network):
    shards, seeds = network.shards, np.array([[70, 30], [30, 151]])
    edges = labelled(graph_of(shards, 1))
    near = {end for pair in edges if {*pair} & {*seeds.flat} for end in pair}
    assert sampled_edges(shards, seeds, 1, [400, 400], 0) == {pair: edges[pair] for pair in edges if near & {*pair}}
    around = Store(shards).neighbourhood(seeds, 1, [2, 2], 0)
    np.testing.assert_array_equal(around.entities[around.seeds], seeds)
    assert around.entities[:3].tolist() == [70, 30, 151]


def test_neighbours_are_drawn_uniformly_and_without_replacement(multiplex):
    store, met = Store(multiplex.shards), Counter()
    hub = multiplex.shards.degree.argmax()
    for seed in range(600):
        drawn = store.sample(np.array([hub]), 1, [5], seed)
        assert len(drawn.entities) == 6
        met.update(drawn.entities[1:].tolist())
    assert met.keys() == {end for pair in labelled(graph_of(multiplex.shards, 1)) if hub in pair for end in pair} - {
        hub
    }
    assert stats.chisquare(list(met.values())).pvalue > 0.001


def test_a_sample_follows_from_the_seed_whatever_the_shards(multiplex, tmp_path):
    other = shard(multiplex.edges, multiplex.features, out=tmp_path, shards=7, set=multiplex.settings)
    draws = [(multiplex.shards, (1, 2)), (pickle.loads(pickle.dumps(other)), (1, 2)), (other, (1, 3))]
    first, same, another = (sampled_edges(shards, np.arange(20), 0, [4, 2], seed) for shards, seed in draws)
    assert first == same != another


def test_vectors_and_codes_come_in_the_order_asked(network):
    shards, asked = network.shards, np.array([9, 300, 9, 4, 250])
    store = pickle.loads(pickle.dumps(Store(shards, encode=second_column)))
    features, ids = store.features(asked), shards.ids()[asked]
    np.testing.assert_array_equal(features.vectors[:, 0], [int(name[1:]) for name in ids])
    assert [features.spaces[kind].encoder == "drugs" for kind in features.kinds] == [name[0] == "D" for name in ids]
    np.testing.assert_allclose(store.codes(asked), features.vectors[:, 1:2], rtol=1e-3)
    assert store.features(asked[:0]).vectors.shape == (0, 6)
    for entity, graph in ((-1, 0), (shards.about.entities, 0), (0, shards.about.folds)):
        with pytest.raises(IndexError, match="numbered from 0"):
            store.places(np.array([entity]), graph)


def second_column(features):
    return features.vectors[:, 1:2]


@pytest.mark.parametrize("graph", [1, WHOLE])
def test_positions_are_the_leading_eigenvectors_of_their_own_graph(network, graph):
    shards, about = network.shards, network.shards.about
    adjacency = np.zeros((about.entities, about.roles, about.entities, about.roles))
    source, target = graph_of(shards, graph).pairs.T
    adjacency[source, 0, target, -1] = adjacency[target, -1, source, 0] = 1
    adjacency = adjacency.reshape(about.entities * about.roles, -1)
    scale = (adjacency.sum(axis=0) + DEGREE_OFFSET) ** -DEGREE_POWER
    matrix = scale[:, None] * adjacency * scale
    positions = Store(shards).places(everyone(shards), graph).positions.reshape(len(matrix), -1)
    (values, mean_square), present = shards.spectrum(graph), adjacency.any(axis=0)

    expected = np.sort(np.abs(np.linalg.eigvalsh(matrix)))[::-1]
    np.testing.assert_allclose(np.abs(values[:4]), expected[:4], rtol=1e-3)
    np.testing.assert_allclose(matrix @ positions[:, 0], values[0] * positions[:, 0], atol=2e-3)
    np.testing.assert_allclose(np.linalg.norm(positions[:, :4], axis=0), expected[:4], rtol=1e-3)
    np.testing.assert_allclose((positions[present] ** 2).mean(axis=0), mean_square, rtol=1e-3)
    assert not positions[~present].any()


def test_a_folds_tokens_lie_on_the_whole_graphs_axes(network):
    store, shards = Store(network.shards), network.shards
    fold, whole = (store.places(everyone(shards), graph) for graph in (0, WHOLE))
    present = fold.degrees.any(axis=(1, 2))
    np.testing.assert_allclose((fold.tokens**2).mean(axis=1), present, atol=1e-4)
    assert (fold.tokens * whole.tokens)[present].mean() > 0.8


def assert_batch_is_of(batch, shards, graph):
    edges, ids = labelled(graph_of(shards, graph)), shards.ids()[batch.n_id]
    assert batch.x[:, 0].tolist() == [int(name[1:]) for name in ids]
    assert batch.tokens.shape == (len(ids), shards.about.token_width)
    assert batch.edge_index.shape[1] > 20
    assert all(tuple(sorted(pair)) in edges for pair in batch.n_id[batch.edge_index].T.tolist())


def test_pygs_loaders_read_the_stores(multiplex):
    shards, store = multiplex.shards, Store(multiplex.shards)
    backend, sampler = (ShardFeatures(store, 0), ShardGraph(store, 0)), ShardSampler(store, [3, 2], 0)
    nodes = next(iter(NodeLoader(backend, sampler, input_nodes=torch.arange(40, 0, -1), batch_size=16)))
    assert_batch_is_of(nodes, shards, 0)
    assert nodes.n_id[:16].tolist() == list(range(40, 24, -1))
    pairs = torch.from_numpy(shards.training_pairs(0, 8, 0, 0).pairs.T).long()
    links = next(iter(LinkLoader(backend, sampler, edge_label_index=(None, pairs), batch_size=16)))
    assert_batch_is_of(links, shards, 0)
    assert links.n_id[links.edge_label_index].equal(pairs)
    both_ways = {pair[::way] for pair in labelled(graph_of(shards, 0)) for way in (1, -1)}
    assert set(map(tuple, torch.stack(backend[1].coo()[:2]).T.tolist())) == both_ways


def test_pygs_own_sampler_reads_the_stores(multiplex):
    pytest.importorskip("pyg_lib")
    store = Store(multiplex.shards)
    loader = NeighborLoader((ShardFeatures(store, 0), ShardGraph(store, 0)), [3, 2], torch.arange(40), batch_size=16)
    assert_batch_is_of(next(iter(loader)), multiplex.shards, 0)


def test_the_prefetcher_works_ahead_and_may_be_sent_to_any_step():
    made, ahead = [], threading.Event()

    def make(step):
        made.append(step)
        if step == 7:
            ahead.set()
        return 100 // step

    batches = Prefetcher(make, ahead=2)
    assert batches(5) == 20
    assert ahead.wait(60)
    assert [batches(6), batches(7), batches(2)] == [16, 14, 50]
    assert made[:3] == [5, 6, 7]
    assert made.count(6) == made.count(7) == 1
    with pytest.raises(ZeroDivisionError):
        batches(0)
    batches.close()
    assert batches.waited > 0
