"""What every model and backbone in the catalog must do."""

import importlib
import pkgutil
from dataclasses import replace

import numpy as np
import pytest
import torch
from safetensors.numpy import load, save
from sklearn.metrics import roc_auc_score

import ppiscale.models
from ppiscale.data.network import pair_keys
from ppiscale.features.entities import EntityFeatures
from ppiscale.models.backbones.protocol import Backbone
from ppiscale.models.catalog import BACKBONES, MODELS, backbone_model, model_class
from ppiscale.models.protocol import Model, targets
from ppiscale.models.weights import seeded
from ppiscale.training.loop import Loop
from tests.models.planted import features_of, plant
from tests.runs import problem_of, quick_settings, small

EVERY = [*MODELS, *BACKBONES]
SHAPES = [{"task": "multiplex"}, {"task": "link", "directed": True}, {"task": "type"}]
SMALL = {"backbone.residues": 64, "backbone.width": 16, "backbone.head_width": 16, "backbone.folds": 3}
BRIEF = SMALL | {
    "backbone.steps": 2,
    "backbone.pretraining_steps": 2,
    "backbone.code_width": 16,
    "backbone.head_dropout": 0.1,
}
BRIEF |= {
    "cazi.teacher_steps": 5,
    "cazi.student_steps": 10,
    "cazi.folds": 3,
    "l3.surrogate_steps": 10,
    "l3.gate_steps": 5,
}
BY_DEGREE = {"degree", "preferential-attachment", "gcn"}


def check_objective(objective):
    """A checkpoint needs a gradient for every weight that learns, and workers must add up to one process."""
    losses = []
    for share in slice(None), slice(0, None, 2), slice(1, None, 2):
        with seeded(0):
            losses.append(objective.train()(0, share))
    torch.autograd.grad(losses[0], [each for each in objective.parameters() if each.requires_grad])
    torch.testing.assert_close(losses[0], (losses[1] + losses[2]) / 2)


def fitted(name, view, settings, check=None):
    model, loop = model_class(name)(settings), Loop(settings.engine, view.seed)

    def trainer(stage, objective):
        assert stage not in loop.history, "two stages would share a checkpoint"
        if check:
            check(objective)
        loop(stage, objective)

    model.fit(view, trainer)
    return model


def reads_graph(name):
    return model_class(name).known_basis == "topology"


@pytest.fixture(scope="module")
def problems():
    """By task, with residues and structures too."""
    inputs, made = small(), {}
    for shape in SHAPES:
        problem = problem_of(*inputs, **shape, **BRIEF)
        anyone = np.arange(len(problem.features))
        raw = features_of(anyone % 2, anyone % 9 > 0, "structures", np.random.default_rng(0))
        features = replace(problem.features, residues=raw.residues, coordinates=raw.coordinates)
        made[shape["task"]] = replace(problem, features=features)
    return made


def test_no_model_is_left_out():
    def leaves(base):
        return {leaf for each in base.__subclasses__() for leaf in leaves(each)} or {base}

    for module in pkgutil.walk_packages(ppiscale.models.__path__, "ppiscale.models."):
        if not module.name.endswith("gpu_kernels"):  # Triton comes only with torch's GPU builds
            importlib.import_module(module.name)
    offered = {model_class(name) for name in EVERY} | {backbone_model(name).backbone for name in BACKBONES}
    written = {each for each in leaves(Model) | leaves(Backbone) if each.__module__.startswith("ppiscale.models")}
    made_for_backbones = {each for each in written if each.__module__ == "ppiscale.models.backbones.model"}
    assert {each for each in written - made_for_backbones if not each.__name__.startswith("_")} <= offered


@pytest.mark.parametrize("task", [shape["task"] for shape in SHAPES])
@pytest.mark.parametrize("name", EVERY)
def test_contract(problems, name, task):
    problem = problems[task]
    settings, view, test = problem.settings, problem.view(), problem.split.test
    model = fitted(name, view, settings, check_objective if name in BACKBONES else None)
    score = model.scorer(view.features)
    scores = score(test.pairs)
    assert scores.shape == targets(test, view.task).shape
    assert np.isfinite(scores).all()
    assert np.ptp(scores) > 0

    alone = np.concatenate([score(test.pairs[at : at + 1]) for at in range(0, len(test), 40)])
    np.testing.assert_allclose(alone, scores[::40], atol=1e-4, err_msg="a row depends on the others")
    if not view.directed:
        np.testing.assert_allclose(score(test.pairs[:, ::-1].copy()), scores, atol=1e-4, err_msg="order matters")

    loaded = model_class(name)(settings).load(load(save(model.save())))
    with_new = loaded.scorer(view.features + view.features[:3])
    np.testing.assert_allclose(with_new(test.pairs), scores, atol=1e-4, err_msg="loading or new entities change it")
    assert np.isfinite(with_new(np.array([[0, view.entities], [view.entities + 1, view.entities + 2]]))).all()
    if name in BACKBONES:
        lonely = np.flatnonzero(~view.connected)[:3]  # A new protein is described as a known one without edges is.
        vectors = loaded.vectors(view.features + view.features[lonely])
        np.testing.assert_allclose(vectors[view.entities :], vectors[lonely], atol=1e-2)


@pytest.mark.parametrize("name", EVERY)
def test_learns_a_planted_signal(name):
    changes = SMALL | {"backbone.steps": 60, "backbone.pretraining_steps": 30, "backbone.learning_rate": 0.02}
    settings = quick_settings(**changes, **{"backbone.batch": 64})
    planted = plant(model_class(name).reads(settings), (0.9, 0.03) if name in BY_DEGREE else (0.5, 0.5))
    rows = planted.of_blank if reads_graph(name) else planted.of_hidden
    scores = fitted(name, planted.view, settings).scorer(planted.view.features)(rows.pairs)
    assert roc_auc_score(rows.interacts, scores[:, 0]) > 0.85


@pytest.mark.parametrize("name", EVERY)
def test_context_reaches_just_the_models_that_read_a_graph(problems, name):
    problem = problems["type"]
    # With their own types, trees would need nothing but each layer's degrees.
    shuffled = replace(problem.split.train, labels=np.random.default_rng(0).permutation(problem.split.train.labels))
    scores = []
    for half in 0, 1:
        view = replace(replace(problem, context=problem.network.rows.pairs[half::2]).view(), train=shuffled)
        model = model_class(name)(problem.settings).load(load(save(fitted(name, view, problem.settings).save())))
        scores.append(model.scorer(view.features)(problem.split.test.pairs))
    assert np.isfinite(scores).all()
    assert np.allclose(*scores, atol=1e-6) != (reads_graph(name) or name == "l3")  # whose surrogate learns from paths


@pytest.mark.parametrize("name", BACKBONES)
def test_a_pair_is_absent_from_the_graph_of_its_held_out_vectors(problems, name):
    problem = problems["multiplex"]
    view, model = problem.view(), backbone_model(name)(problem.settings)
    model.fit_vectors(view, Loop(problem.settings.engine, view.seed))
    vectors, fold_of = model.held_out(view)
    gone = view.train[fold_of(view.train.pairs) == 0].edges
    without = replace(
        view, train=view.train[~np.isin(pair_keys(view.train.pairs, False), pair_keys(gone.pairs, False))]
    )
    np.testing.assert_allclose(model.held_out(without)[0][0], vectors[0], atol=1e-5)
    assert len(vectors) == (3 if reads_graph(name) else 1)
    assert np.allclose(vectors[0], model.vectors(view.features), atol=1e-5) != reads_graph(name)


@pytest.mark.parametrize("name", ["auto", "cazi", "degree", "sequence", "xgboost", "frozen", "graphsage", "hdmi"])
def test_features_of_hidden_entities_change_no_weight(problems, name):
    problem = problems["multiplex"]
    view, states = problem.view(), []
    hidden = ~(view.train + view.val).touches(view.entities)
    changed = np.where(hidden[:, None], 7, view.features.vectors).astype(np.float32)
    assert hidden.sum() > 5
    for features in (view.features, EntityFeatures(view.features.spaces, view.features.kinds, changed)):
        model = model_class(name)(problem.settings)
        model.fit(replace(view, features=features), Loop(problem.settings.engine, view.seed))
        states.append(model.scorer(view.features)(view.val.pairs))
    np.testing.assert_allclose(*states, atol=1e-5)


def test_degree_is_the_sum_of_log_degrees():
    problem = problem_of(*small(), directed=True, split="random")
    view, model = problem.view(), model_class("degree")(problem.settings)
    model.fit(view, None)
    edges, pairs = view.train.edges, view.train.pairs[:200]
    layer = edges.pairs[edges.labels[:, 1]]
    expected = [np.log1p((layer[:, 0] == u).sum()) + np.log1p((layer[:, 1] == v).sum()) for u, v in pairs]
    assert np.ptp(model.scorer(view.features)(pairs)[:, 2] - expected) < 1e-5
