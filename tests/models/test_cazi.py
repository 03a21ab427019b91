import os
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
import torch
from safetensors.torch import save_file
from scipy import sparse

from ppiscale.data.network import Rows, pair_keys
from ppiscale.errors import InputError
from ppiscale.evaluation.metrics import Curve
from ppiscale.models.cazi import layers, narrow, per_layer
from ppiscale.models.cazi import sparse as passing
from ppiscale.models.cazi.graph import MessageGraph
from ppiscale.models.cazi.head import PairHead, Shape
from ppiscale.models.cazi.layers import GraphTransformer, NodeAttention
from ppiscale.models.cazi.memory import Load, Plan
from ppiscale.models.cazi.model import Cazi
from ppiscale.models.cazi.objectives import Teaching
from ppiscale.models.cazi.teacher import cosine_gap
from ppiscale.models.dropout import dropout
from ppiscale.models.experts import Experts
from ppiscale.settings.cazi import CaziSettings
from ppiscale.settings.engine import EngineSettings
from ppiscale.training.checkpoint import Checkpoint, Progress
from ppiscale.training.engine import Engine
from ppiscale.training.loop import Loop
from tests.models.stock import StockTransformer, with_stock_convolutions
from tests.runs import problem_of, small


@pytest.fixture(scope="module")
def problem():
    return problem_of(*small())


@pytest.fixture(autouse=True)
def _seeded():
    torch.manual_seed(0)


def teaching_of(problem):
    view = problem.view()
    codes = np.random.default_rng(0).standard_normal((view.entities, 16), np.float32)
    return Teaching(view, codes, problem.settings.cazi, Shape(view.task, 3, view.directed, 16))


def graph_of(problem):
    view = problem.view()
    return MessageGraph.of(view.train.edges, view.features.vectors, False, problem.settings.cazi, 0, None)


@pytest.mark.parametrize("compiled", [True, False], ids=["kernels", "gathers, as on a GPU"])
@pytest.mark.parametrize(("width", "head_width", "heads", "depth"), [(24, 8, 4, 3), (6, 64, 3, 2)])
def test_fused_convolutions_equal_pyg(problem, monkeypatch, compiled, width, head_width, heads, depth):
    for module in (passing, layers):
        monkeypatch.setattr(module, "compiled_for", lambda values: compiled)
    graph, fused = graph_of(problem), GraphTransformer(3, width, head_width, heads, depth)
    stock, nodes = StockTransformer(fused), torch.randn(len(graph.entity), width, requires_grad=True)
    pull = torch.randn_like(nodes)
    outputs = [network(nodes, graph) for network in (fused, stock)]
    torch.testing.assert_close(*outputs, atol=2e-5, rtol=1e-4)

    projection, first = fused.convs[0].project, stock.stacks[1][0]
    parts = first.lin_query, first.lin_key, first.lin_value, first.lin_skip
    by_nodes, by_weight, by_bias = torch.autograd.grad(outputs[0], [nodes, projection.weight, projection.bias], pull)
    expected = torch.autograd.grad(outputs[1], [nodes, *(p.weight for p in parts), *(p.bias for p in parts)], pull)
    torch.testing.assert_close(by_nodes, expected[0], atol=1e-3, rtol=1e-3)
    torch.testing.assert_close(by_weight[1].T, torch.cat(expected[1:5]), atol=1e-3, rtol=1e-3)
    torch.testing.assert_close(by_bias[1], torch.cat(expected[5:]), atol=1e-3, rtol=1e-3)


@pytest.mark.parametrize(("inputs", "outputs"), [(8, 8), (24, 128), (32, 312), (40, 56)])
def test_narrow_products_equal_pytorchs(inputs, outputs):
    sizes = [1, 0, 3, 64, 257, 611]
    linear, nodes = per_layer.PerLayerLinear(len(sizes), inputs, outputs), torch.randn(sum(sizes), inputs)
    given, pieces = (nodes.requires_grad_(), linear.weight, linear.bias), narrow.pieces_of(sizes)
    expected = linear(nodes, sizes)
    actual, pull, gradients = torch.empty_like(expected), torch.randn_like(expected), [*map(torch.zeros_like, given)]
    narrow.forward(pieces, *passing.as_arrays(*given, actual))
    narrow.backward(pieces, *passing.as_arrays(nodes, linear.weight.mT.contiguous(), pull, *gradients))
    torch.testing.assert_close(actual, expected)
    torch.testing.assert_close(gradients, torch.autograd.grad(expected, given, pull), atol=2e-4, rtol=1e-4)


def test_cosine_gap_equals_pytorchs():
    one, other, common = torch.randn(3, 9, 24)
    one[0] = other[0] = other[1] = common[2] = 0  # as for an entity without edges
    cosine = torch.nn.functional.cosine_similarity
    torch.testing.assert_close(cosine_gap(one, other, common), cosine(one, common) - cosine(other, common))


def test_a_large_convolution_equals_the_fused_one_and_reads_its_old_checkpoint(problem, monkeypatch, tmp_path):
    graph, fused = graph_of(problem), GraphTransformer(3, 6, 4, 2, 2)
    monkeypatch.setattr(per_layer, "BUCKET", 0)
    large, path = GraphTransformer(3, 6, 4, 2, 2), tmp_path / "format-1.safetensors"
    save_file({f"best/{name}": each for name, each in fused.state_dict().items()}, path, {})
    spans = {name: range(each.numel()) for name, each in large.named_parameters()}
    for name, piece in Checkpoint(path, Progress(), {}).read("best", spans):
        large.get_parameter(name).data.view(-1).copy_(piece)
    inputs = [torch.randn(len(graph.entity), 6, requires_grad=True) for _ in range(2)]
    outputs = [torch.stack(network.in_step(inputs, graph)) for network in (fused, large)]
    torch.testing.assert_close(*outputs)
    weights = fused.convs[0].project.weight, large.convs[0].project.apart[1].weight
    by_fused, by_large = (
        torch.autograd.grad(output.sin().sum(), [each, *inputs]) for output, each in zip(outputs, weights, strict=True)
    )
    torch.testing.assert_close((by_fused[0][1:2], *by_fused[1:]), by_large, atol=1e-3, rtol=1e-3)


@pytest.mark.skipif(not torch.cuda.is_available() and "TRITON_INTERPRET" not in os.environ, reason="needs a GPU")
@pytest.mark.parametrize(("heads", "width", "concat"), [(3, 40, True), (2, 1100, False)])
def test_tritons_attention_equals_the_gathers(monkeypatch, heads, width, concat):
    monkeypatch.setattr(passing, "WIDE", 10**9)
    upper, device = np.triu(np.random.default_rng(0).random((24, 24)) < 0.1, 1), torch.accelerator.current_accelerator()
    upper[0, 1:], upper[5], upper[:, 5] = True, False, False  # a hub, and a node without edges
    edges, shape = passing.Edges(sparse.csr_array(upper | upper.T)).to(device), (heads, width, concat)
    packed = torch.randn(24, 3 * heads * width + width * (heads if concat else 1), device=device, requires_grad=True)
    outputs = passing.WideAttention.apply(edges, packed, *shape), edges.attend(packed.double(), *shape).float()
    torch.testing.assert_close(*outputs, atol=1e-4, rtol=1e-4)
    gradients = [torch.autograd.grad(each.sin().sum(), packed) for each in outputs]
    torch.testing.assert_close(*gradients, atol=1e-4, rtol=1e-4)


def test_whole_teacher_loss_equals_pyg(problem):
    teaching, losses = teaching_of(problem), []
    for network in (teaching, with_stock_convolutions(teaching)):
        torch.manual_seed(1)
        losses.append(network(0))
    torch.testing.assert_close(*losses)


def test_sparse_products_equal_dense_ones():
    upper = sparse.random_array((70, 70), density=0.1, rng=0, format="csr")
    edges = passing.Edges(upper + upper.T)
    left, right = (torch.randn(70, 11, requires_grad=True) for _ in range(2))
    mask = torch.from_numpy((upper + upper.T).toarray() > 0)
    results = edges.spread(edges.dot(left, right), left), (left @ right.T * mask) @ left
    torch.testing.assert_close(*results, atol=1e-4, rtol=1e-4)
    gradients = [torch.autograd.grad(result.sin().sum(), [left, right]) for result in results]
    torch.testing.assert_close(*gradients, atol=1e-2, rtol=1e-3)


def test_node_attention_follows_its_equation(problem):
    graph, attention = graph_of(problem), NodeAttention(3, 5)
    nodes = torch.randn(len(graph.entity), 5)
    expected = nodes.clone()
    for at, entity in enumerate(graph.entity):
        others = nodes[(graph.entity == entity) & (torch.arange(len(nodes)) != at)]
        match = (others @ (attention.theta[graph.layer[at]] * nodes[at])).sigmoid()
        expected[at] += (match / match.sum()).softmax(0) @ others
    torch.testing.assert_close(attention(nodes, graph), expected)


def test_experts_are_separate_networks_under_a_gate():
    experts, features = Experts(5, 4, 3, count=2), torch.randn(6, 5)
    hidden, combine = experts.project(features), experts.combine.weight
    each = [
        torch.nn.functional.silu(hidden[:, 4 * k : 4 * k + 4]) @ combine[:, 4 * k : 4 * k + 4].T + combine[:, 8 + k]
        for k in (0, 1)
    ]
    gate = hidden[:, 8:].softmax(1)
    torch.testing.assert_close(experts(features), gate[:, :1] * each[0] + gate[:, 1:] * each[1])


def test_a_layer_is_as_likely_as_interacting_times_the_layer_given_that():
    logits = torch.randn(50, 4) * 4
    probability = PairHead(CaziSettings(), Shape("multiplex", 3, False, 8), 4).log_odds(logits).sigmoid()
    torch.testing.assert_close(probability[:, 1:], logits[:, :1].sigmoid() * logits[:, 1:].sigmoid())


def test_dropout_keeps_the_mean():
    dropped = dropout(torch.ones(301, 333), 0.25, training=True)
    assert (dropped == 0).float().mean() == pytest.approx(0.25, abs=0.01)
    assert dropped.mean() == pytest.approx(1, abs=0.01)


def test_no_graph_holds_the_edges_that_are_scored_on_it(problem):
    teaching, known = teaching_of(problem), pair_keys(problem.split.train.edges.pairs, False)
    for members, graph in zip(teaching.members, teaching.graphs, strict=False):
        inside = pair_keys(
            torch.stack([graph.entity[graph.within.rows], graph.entity[graph.within.columns]], 1).numpy(), False
        )
        assert set(inside) == set(np.delete(known, members))
    assert sorted(torch.cat(teaching.members).tolist()) == list(range(len(known)))


def test_spare_negatives_are_in_no_part(problem):
    spare, parts = pair_keys(problem.view().spare, False), problem.split.train + problem.split.val + problem.split.test
    assert len(set(spare)) == len(spare) > len(problem.split.train)
    assert not set(spare) & set(pair_keys(parts.pairs, False))


def test_bf16_products_give_nearly_the_same_step(problem):
    """The path that a GPU takes, run on the CPU."""
    losses = []
    for bf16 in (False, True):
        torch.manual_seed(0)
        engine = Engine(teaching_of(problem), problem.settings.engine)
        engine.bf16 = bf16
        losses.append([float(engine.step(step, 1e-3)) for step in range(3)])
    assert losses[0] != losses[1]
    np.testing.assert_allclose(*losses, rtol=0.02)


@pytest.mark.parametrize(("preset", "count", "billions"), [("paper-2b", 3, 2.06), ("paper-6b", 12, 6.05)])
def test_presets_have_the_papers_sizes(preset, count, billions):
    shape, load = Shape("multiplex", count, False, 256), Load(0, 0, 0, 0, 0, 0)
    assert sum(Plan(CaziSettings(preset=preset), shape, load, EngineSettings(), 1, False).sizes) / 1e9 == pytest.approx(
        billions, abs=0.02
    )


def test_a_teacher_too_large_for_the_machine_is_refused():
    with pytest.raises(InputError, match=r"smaller cazi\.preset"):
        fitted_auroc(problem_of(*small(), **{"cazi.width": 100_000, "cazi.head_width": 100_000}))


def test_a_setting_overrides_its_preset():
    assert (CaziSettings(preset="printed", degrees=True).degrees, CaziSettings(preset="printed").student) == (
        True,
        "mlp",
    )


def fitted_auroc(problem, view=None):
    view, model, test = view or problem.view(), Cazi(problem.settings), problem.split.test
    model.fit(view, Loop(problem.settings.engine, view.seed))
    return Curve.of(test.labels.ravel(), model.scorer(view.features)(test.pairs)[:, 1:].ravel()).auroc


@pytest.mark.parametrize(
    "change",
    [{"cazi.tokenizer": False}, {"cazi.enhancement": False}, {"cazi.experts": 1}, {"cazi.preset": "printed"},
     {"cazi.paths": False, "engine.recompute": True}, {"split": "zero-shot"}, {"split": "bfs"}],
    ids=str,
)  # fmt: skip
def test_ablations_and_splits_still_learn(change):
    auroc = fitted_auroc(problem_of(*small(), **change))
    assert auroc > 0.7


def test_a_layer_with_no_edge_in_a_fold_is_harmless(problem):
    view = problem.view()
    labels = view.train.labels.copy()
    labels[:, 1] |= labels[:, 0]
    labels[np.flatnonzero(labels[:, 0])[1:], 0] = False
    assert fitted_auroc(problem, replace(view, train=Rows(view.train.pairs, labels))) > 0.6


def test_the_kernels_leave_pytorchs_number_of_threads_alone():
    script = (
        "import scipy.sparse, torch; from ppiscale.models.cazi.sparse import Edges; torch.set_num_threads(1);"
        "Edges(scipy.sparse.eye_array(3, format='csr')).dot(torch.ones(3, 2), torch.ones(3, 2));"
        "print(torch.get_num_threads())"
    )
    environment = os.environ | {"NUMBA_NUM_THREADS": "2"}
    assert subprocess.check_output([sys.executable, "-c", script], env=environment, text=True) == "1\n"
