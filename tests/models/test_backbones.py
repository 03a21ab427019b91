"""Parts of the backbones against plain references. What all must do is in `test_contract.py`."""

import pickle
from dataclasses import replace

import numpy as np
import pytest
import torch
from torch.nn import functional as F

from ppiscale.data.folds import folds
from ppiscale.data.graph import WHOLE
from ppiscale.errors import InputError
from ppiscale.models import catalog, protocol
from ppiscale.models.backbones.inputs import EntityTable, FoldedGraph
from ppiscale.models.backbones.plain import Mlp
from ppiscale.models.backbones.residue_graph import AFTER, BEFORE, IN_CONTACT, NEAR, ResidueGraph
from ppiscale.models.backbones.residues import TOKENS, residue_arrays
from ppiscale.models.backbones.sequences import FirstConvolution
from ppiscale.training.fitting import Fit
from ppiscale.training.loop import Loop
from tests.graphs import as_set
from tests.models.planted import plant
from tests.runs import problem_of, quick_settings, small


@pytest.mark.parametrize(
    ("growth", "changes", "dropout"),
    [(0.5, {}, 0.5), (2, {}, 0.25), (20, {}, 0.1), (2, {"backbone.dropout": 0.4}, 0.4)],
)
def test_dropout_follows_the_size_under_either_head(monkeypatch, growth, changes, dropout):
    view, stages = plant("vectors").view, {}
    monkeypatch.setattr(protocol, "USUAL_EDGES", len(view.train.edges) / growth)
    for name in ("frozen", "l3"):
        catalog.model_class(name)(quick_settings(model=name, **changes)).fit(view, stages.setdefault)
    assert stages["backbone"].recipe.dropout == stages["gate"].head.dropout == pytest.approx(dropout)


def test_the_table_of_triples_is_a_convolution():
    layer, residues = FirstConvolution(5), torch.randint(TOKENS, (4, 30), dtype=torch.uint8)
    one_hot = F.one_hot(residues.long(), TOKENS).float().mT[:, 1:]
    torch.testing.assert_close(layer(residues), F.conv1d(one_hot, layer.weight.permute(2, 1, 0)[:, 1:], padding=1))


def test_the_residue_graph_against_all_distances():
    features = plant("structures").view.features[np.array([0, 45, 1])]  # the second has no structure
    features.coordinates[0] = np.random.default_rng(0).uniform(0, 25, (24, 3)).astype(np.float32)
    features.coordinates[2] = features.coordinates[0][::-1].copy()
    features.coordinates[2][5:9] = np.nan
    graph = ResidueGraph.of(EntityTable(codes=features.vectors, **residue_arrays(features, "structures", 64))[:])
    expected = {relation: set() for relation in (NEAR, IN_CONTACT, BEFORE, AFTER)}
    for start, places in zip((0, 24, 48), features.coordinates, strict=True):
        expected[BEFORE] |= {(at - 1, at) for at in range(start + 1, start + 24)}
        expected[AFTER] |= {(at, at - 1) for at in range(start + 1, start + 24)}
        for at in np.flatnonzero(np.isfinite(places[:, 0])) if places is not None else ():
            distances = np.linalg.norm(places - places[at], axis=1)
            nearest = np.argsort(distances)[1:13]
            expected[NEAR] |= {(start + other, start + at) for other in nearest[:5]}
            expected[IN_CONTACT] |= {(start + other, start + at) for other in nearest if distances[other] < 10}
    assert {each: as_set(graph.edges[:, graph.relation == each].T, True) for each in expected} == expected


@pytest.mark.parametrize("context", [slice(0), slice(None)], ids=["alone", "with context"])
def test_a_hidden_fold_is_in_no_layer(context):
    problem = problem_of(*small(), task="type", split="random", directed=True)
    view = replace(problem, context=problem.network.rows.pairs[context]).view()
    folded, train = FoldedGraph(view, 4), view.train
    for fold in (1, WHOLE):
        graph, shown = folded.without(fold), train[folds(train.pairs, 4, view.seed) != fold]
        for layer, inside in enumerate(shown.labels.T):
            forward, backward = (graph.layered[:, graph.relation == each].T for each in (layer, layer + folded.layers))
            assert as_set(forward, True) == as_set(backward.flip(1), True) == as_set(shown.pairs[inside], True)
        assert as_set(graph.edges.T, True) == as_set(graph.layered.T, True)
        hidden = as_set(train.pairs, False) - as_set(shown.pairs, False)
        assert not hidden & as_set(graph.edges.T, False)


def test_a_sequence_model_of_format_1_still_scores():
    rng, features = np.random.default_rng(0), plant("vectors").view.features
    shapes = {"code.centres": (1, 8), "code.axes": (1, 8, 8), "mlp.read.0.weight": (128, 8), "mlp.read.0.bias": (128,)}
    shapes |= {
        "mlp.head.project.weight": (129, 384),
        "mlp.head.project.bias": (129,),
        "mlp.head.combine.weight": (1, 129),
    }
    state = {name: rng.normal(0, 0.2, shape).astype(np.float32) for name, shape in shapes.items()}
    centres, axes, read, read_bias, project, project_bias, combine = map(torch.tensor, state.values())
    u, v = F.silu((torch.tensor(features.vectors[:2]) - centres) @ axes[0] @ read.T + read_bias)
    hidden = F.silu(project @ torch.cat([u + v, (u - v).abs(), u * v]) + project_bias)
    model = catalog.model_class("sequence")(quick_settings(**{"backbone.head_width": 7}))
    score = model.load(state | {"shape": np.array([8, 1, 0])}).scorer(features)
    np.testing.assert_allclose(
        score(np.array([[0, 1]]))[0], combine[:, :128] @ hidden[:128] + combine[:, 128], atol=1e-5
    )


def test_a_stored_model_keeps_its_recipe_when_the_defaults_change(monkeypatch):
    view, settings = plant("vectors").view, quick_settings(**{"backbone.steps": 2})
    model = catalog.model_class("mlp")(settings)
    model.fit(view, Loop(settings.engine, 0))
    features, pairs = view.features + view.features[:2], np.array([[0, view.entities]])
    before = model.scorer(features)(pairs)
    monkeypatch.setattr(Mlp, "defaults", replace(Mlp.defaults, width=9, head_width=9))
    np.testing.assert_array_equal(type(model)(settings).load(model.save()).scorer(features)(pairs), before)


def test_a_registered_backbone_travels_with_a_fit(tmp_path):
    with pytest.raises(InputError, match="taken"):
        catalog.register_backbone("gcn", Mlp)
    catalog.register_backbone("mine", Mlp)
    sent = pickle.dumps(Fit(quick_settings(model="mine", **{"backbone.steps": 2}), plant("vectors").view, tmp_path))
    del catalog.REGISTERED["mine"]
    assert "vectors" in pickle.loads(sent).run()[0]
    del catalog.REGISTERED["mine"]


@pytest.mark.parametrize("name", ["hdmi", "semignn-ppi-like", "mape-ppi-like"])
def test_a_fit_resumed_between_its_stages_gives_the_same_model(name, tmp_path):
    changes = {"backbone.steps": 3, "backbone.pretraining_steps": 3, "backbone.residues": 64, "backbone.width": 16}
    settings = quick_settings(model=name, **changes)
    fit = Fit(settings, plant(catalog.model_class(name).reads(settings)).view, tmp_path)
    whole, _ = fit.run()
    (tmp_path / "backbone.safetensors").unlink()
    assert len(list(tmp_path.glob("*.safetensors"))) == 1
    np.testing.assert_equal(fit.run()[0], whole)
