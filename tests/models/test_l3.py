"""The L3 head against one PyG graph for each pair, and its patterns against every path of a small graph."""

import re
from dataclasses import replace
from itertools import permutations
from pathlib import Path

import networkx as nx
import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from ppiscale.data.graph import Graph
from ppiscale.data.network import Rows
from ppiscale.errors import InputError
from ppiscale.evaluation.paths import LENGTHS, walks
from ppiscale.features.fans import strongest_fans
from ppiscale.models.catalog import model_class
from ppiscale.models.l3 import L3Head, Patterns
from ppiscale.models.weights import seeded
from ppiscale.training.loop import Loop
from tests.models import l3_reference as reference
from tests.models.planted import plant
from tests.runs import quick_settings

SHAPES = [
    *({"k": k} for k in (1, 4, 16, 64)),
    *(
        {"network": kind, "layers": layers, "gate_layers": layers}
        for kind in ("gin", "gcn", "gat")
        for layers in (1, 3)
    ),
    {"labels": "each", "gamma": 2},
    {"readout": "sum", "gamma": 1.5},
    {"directed": True},
    {"gate": False},
]


def head_of(**shape):
    with seeded(0):
        head = L3Head(10, 3, dropout=0, **{"k": 5, "width": 8, "gate_width": 6, "head_dropout": 0} | shape)
        for weight in head.parameters():
            weight.data += 0.3 * torch.randn_like(weight)
        return head, torch.randn(7, 10), torch.randn(7, 10), torch.randint(2, (7, 3)).float()


def assert_same_with_gradients(ours, theirs, inputs):
    torch.testing.assert_close(ours, theirs, atol=1e-5, rtol=1e-4)
    mine, obvious = (torch.autograd.grad(each, inputs) for each in (ours, theirs))
    assert any(each.abs().max() > 1e-4 for each in mine)
    torch.testing.assert_close(mine, obvious, atol=1e-5, rtol=1e-3)


@pytest.mark.parametrize("shape", SHAPES, ids=str)
def test_outputs_and_gradients_are_those_of_a_graph_for_each_pair(shape):
    head, source, target, truth = head_of(**shape)
    with seeded(1):
        ours = head.loss(source.requires_grad_(), target, truth, 0.5)
    with seeded(1):
        theirs = reference.loss(head, source, target, truth, 0.5)
    assert_same_with_gradients(ours, theirs, [source, *head.parameters()])
    head.eval()
    torch.testing.assert_close(head(source, target), reference.reading(head, source, target)[0], atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize("kind", ["gin", "gcn", "gat"])
def test_a_real_pattern_is_read_as_its_graph(kind):
    head, vectors, _, _ = head_of(network=kind, layers=2)
    nodes = torch.tensor([[0, 1, 2, 3, 4, -1], [5, 6, -1, -1, -1, -1], [1, 0, 3, -1, 2, -1]])
    fans = [
        reference.fan_graph(vectors[u], vectors[spokes], vectors[hub], vectors[v], (torch.tensor(spokes) >= 0).float())
        for u, v, hub, *spokes in nodes.tolist()
    ]
    ours, theirs = head.surrogate.recognize(vectors, nodes), reference.surrogate_logits(head, fans)
    assert_same_with_gradients(ours.square().mean(), theirs.square().mean(), list(head.surrogate.parameters()))


def test_with_every_path_shut_the_prompts_do_not_matter():
    head, source, target, _ = head_of()
    head.gate.classify.bias.data.fill_(-1e3)
    bare = torch.tensor([[row, 7 + row, -1, -1] for row in range(7)])
    orders = [head.eval().surrogate.recognize(torch.cat(ends), bare) for ends in permutations([source, target])]
    torch.testing.assert_close(head(source, target), sum(orders) / 2)


@pytest.mark.parametrize(
    ("stage", "parts"), [("surrogate", {"surrogate"}), ("prompts", {"prompts"}), ("gate", {"prompts", "gate"})]
)
def test_a_stage_trains_only_its_parts(stage, parts):
    head = head_of()[0]
    trained = set(head.stage(stage))
    assert {name.split(".")[0] for name, weight in head.named_parameters() if weight in trained} == parts
    assert head.gated == (stage == "gate")


@pytest.mark.parametrize("kind", ["gin", "gcn", "gat"])
def test_bf16_products_give_nearly_the_same_losses(kind):
    """The path that a GPU takes, run on the CPU."""
    (head, *_), (graph, edges, pairs) = head_of(network=kind, layers=2), random_graph(1)
    patterns = Patterns(edges, pairs, [[graph.has_edge(*pair)] * 3 for pair in pairs])
    for stage in head.STAGES:
        trained, losses = head.stage(stage), []
        for bf16 in (False, True):
            with seeded(0), torch.autocast("cpu", torch.bfloat16, enabled=bf16):
                losses.append(head.stage_loss(torch.randn(11, 10), patterns, torch.arange(100)))
        assert all(each.isfinite().all() for each in torch.autograd.grad(losses[1], trained))
        assert losses[0] != losses[1]
        torch.testing.assert_close(*losses, rtol=0.05, atol=0)


def test_a_misspelt_keyword_is_named():
    with pytest.raises(InputError, match="Did you mean 'gamma'"):
        L3Head(4, gama=2)


def random_graph(seed):
    graph = nx.gnp_random_graph(11, 0.35, seed=seed)
    return graph, np.array(graph.edges).reshape(-1, 2), np.array(list(permutations(graph, 2)))


def paths_of(graph, u, v, length=3):
    return [path[1:-1] for path in nx.all_simple_paths(graph, u, v, length) if len(path) == length + 1]


@settings(max_examples=15, derandomize=True, deadline=None)
@given(st.integers(0, 1000))
def test_fans_are_the_strongest_real_paths(seed):
    graph, edges, pairs = random_graph(seed)
    hubs, spokes, total = strongest_fans(Graph.of(edges, 11), pairs, 2, 2)
    for row, (u, v) in enumerate(pairs.tolist()):
        paths, strength = paths_of(graph, u, v), {}
        for a, b in paths:
            strength[b] = strength.get(b, 0) + (graph.degree[a] * graph.degree[b]) ** -0.5
        assert total[row] == len(paths)
        kept = hubs[row][hubs[row] >= 0].tolist()
        assert len(set(kept)) == len(kept)
        assert [strength[b] for b in kept] == pytest.approx(sorted(strength.values(), reverse=True)[:2])
        for b, fan in zip(kept, spokes[row].tolist(), strict=False):
            least = sorted((a for a, hub in paths if hub == b), key=lambda a: (graph.degree[a], a))
            assert fan == [*least, -1][:2]


def test_walks_of_two_and_three_steps_between_non_partners_are_paths():
    graph, edges, pairs = random_graph(0)
    pairs = np.array([pair for pair in pairs if not graph.has_edge(*pair)])
    counts, matrix = walks(Graph.of(edges, 11), pairs), nx.to_numpy_array(graph)
    assert counts[:, :2].tolist() == [[len(paths_of(graph, u, v, n)) for n in (2, 3)] for u, v in pairs.tolist()]
    np.testing.assert_array_equal(counts[:, -1], np.linalg.matrix_power(matrix, LENGTHS[-1])[tuple(pairs.T)])


@pytest.mark.parametrize("directed", [False, True])
def test_drawn_patterns_are_real_and_keep_their_answers(directed):
    graph, edges, pairs = random_graph(1)
    pairs = pairs[pairs[:, 0] < pairs[:, 1]]
    with seeded(0):
        patterns = Patterns(edges, pairs, [graph.has_edge(*pair) for pair in pairs], directed)
        nodes, truth = patterns.draw(torch.randint(len(pairs), (300,)), blank=0.2)
    assert (nodes[:, 0] < nodes[:, 1]).all() == directed
    assert 0.5 < (nodes[:, 3:] >= 0).any(1).float().mean() < 0.85
    for (u, v, hub, *spokes), answer in zip(nodes.tolist(), truth, strict=True):
        assert answer == graph.has_edge(u, v)
        assert all([a, hub] in paths_of(graph, u, v) for a in spokes if a >= 0)


def fitted(view, **changes):
    settings = quick_settings(**changes)
    model, loop = model_class("l3")(settings), Loop(settings.engine, view.seed)
    model.fit(view, loop)
    return model, loop.history


def test_a_network_without_paths_is_refused_with_cures_that_work():
    view = plant("vectors").view
    star = np.array([[0, leaf] for leaf in range(1, 40)], np.int32)
    view = replace(view, train=Rows(star, np.ones((39, 1), bool)) + view.train[~view.train.interacts][-39:])
    with pytest.raises(InputError, match="None of the 78 training pairs is joined by a path of three") as refusal:
        fitted(view)
    cures = re.findall(r"(l3\.\w+)=false", str(refusal.value))
    assert [list(fitted(view, **{cure: False})[1]) for cure in cures] == [["backbone"], ["prompts", "gate"]]


def test_the_path_number_loss_opens_more_paths_for_interacting_pairs():
    planted, leads = plant("vectors"), []
    for weight in (0, 3):
        changes = {
            "l3.weight": weight,
            "l3.gamma": 4,
            "l3.k": 8,
            "l3.gate_steps": 100,
            "l3.width": 16,
            "backbone.dropout": 0,
        }
        opened = fitted(planted.view, **changes)[0].explainer(planted.view.features)(planted.of_hidden.pairs).opened
        share, interacts = opened.mean(axis=(1, 2, 3)), planted.of_hidden.interacts
        leads.append(share[interacts].mean() - share[~interacts].mean())
    assert leads[1] > max(0.5, leads[0] + 0.1)


def test_without_the_head_it_is_the_backbone():
    view = plant("vectors").view
    without, plain = (
        fitted(view, **{"l3.enabled": False, "l3.backbone": "mlp"})[0],
        model_class("mlp")(quick_settings()),
    )
    plain.fit(view, Loop(plain.settings.engine, view.seed))
    np.testing.assert_array_equal(*(each.scorer(view.features)(view.val.pairs) for each in (without, plain)))


def test_on_a_graph_backbone_it_learns_from_topology_alone():
    planted = plant("vectors")
    changes = {"l3.backbone": "graphsage", "backbone.learning_rate": 0.02, "backbone.folds": 3, "backbone.width": 16}
    model, history = fitted(planted.view, **changes)
    assert list(history) == ["backbone", "surrogate", "prompts", "gate"]
    assert model.known_basis == "topology"
    scores = model.scorer(planted.view.features)(planted.of_blank.pairs)[:, 0]
    assert ((scores > 0) == planted.of_blank.interacts).mean() > 0.8


def test_the_manuals_example_learns():
    (example,) = re.findall(r"```python\n(.*?)```", (Path(__file__).parents[2] / "docs/l3.md").read_text(), re.DOTALL)
    planted = plant("vectors")
    view, hidden = planted.view, planted.of_hidden
    with seeded(0):
        names = {"encoder": torch.nn.Linear(8, 64), "proteins": torch.tensor(view.features.vectors)}
        names |= {"pairs": torch.tensor(view.train.pairs), "labels": torch.tensor(view.train.interacts).long()}
        exec(example, names | {"new_pairs": torch.tensor(hidden.pairs)}, found := {})
    assert len([line for line in example.splitlines() if line.strip()]) <= 12
    assert ((found["scores"][:, 0] > 0.5).numpy() == hidden.interacts).mean() > 0.85
