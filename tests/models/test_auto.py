"""The default model's parts against slow, obvious references. `test_contract.py` has what it shares with the others."""

from dataclasses import replace
from itertools import islice, product

import numpy as np
import pytest
import torch
from safetensors.numpy import load_file
from scipy import sparse

import ppiscale
from ppiscale.data.network import Rows, pair_keys
from ppiscale.errors import InputError
from ppiscale.models.auto import kernel, loops, votes
from ppiscale.models.auto.combiner import Combiner
from ppiscale.models.auto.evidence import Codes, Inputs
from ppiscale.models.auto.guests import _with_negatives
from ppiscale.models.auto.inner import WAYS, inner_splits
from ppiscale.models.auto.lessons import Lessons, lessons
from ppiscale.models.auto.logistic import logistic
from ppiscale.models.auto.model import Auto
from ppiscale.models.auto.plan import Plan
from ppiscale.models.auto.profiles import fit_evidence
from ppiscale.models.auto.stretch import stretched
from ppiscale.models.linear import KernelRidge, SequenceCode
from ppiscale.settings.auto import AutoSettings
from ppiscale.settings.training import TrainSettings
from ppiscale.training.loop import Loop
from tests.models.planted import plant
from tests.runs import QUICK, problem_of, quick_settings, small

SHAPES = {
    "multiplex": {},
    "directed": {"directed": True},
    "own negatives": {"task": "link", "holdout.negatives": "two-hop", "split": "random"},
    "context": {"task": "type"},
}


def fit(view, settings):
    model = Auto(settings)
    model.fit(view, Loop(settings.engine, view.seed))
    return model


def codes_of(view):
    return Codes.of(SequenceCode.fit(view.features, 16), view.features).wide


@pytest.fixture(scope="module", params=SHAPES)
def fitted(request):
    problem = problem_of(*small(), **SHAPES[request.param], **{"auto.steps": 20})
    if request.param == "context":
        problem = replace(problem, context=problem.network.rows.pairs)
    return problem.view(), fit(problem.view(), problem.settings)


def test_walks_are_products_of_matrices():
    rng, entities, kinds = np.random.default_rng(0), 12, 3
    steps = sparse.random_array((entities * kinds, entities), density=0.2, rng=rng, format="csr", dtype=np.float32)
    rows = sparse.random_array((entities, entities), density=0.3, rng=rng, format="csr")
    weights, pairs = rng.random((rows.nnz, 2), np.float32), rng.integers(entities, size=(200, 2), dtype=np.int32)
    dense = np.stack([sparse.csr_array((each, rows.indices, rows.indptr), rows.shape).toarray() for each in weights.T])
    by_entity = steps.toarray().reshape(entities, kinds, entities)
    expected = np.einsum("pia,cab,pjb->pjic", by_entity[pairs[:, 0]], dense, by_entity[pairs[:, 1]])
    arrays = steps.indptr, steps.indices, steps.data, rows.indptr.astype(np.int64), rows.indices, weights
    np.testing.assert_allclose(loops.walks(pairs, kinds, *arrays), expected, atol=1e-5)


def test_a_guess_never_reads_the_entity_s_own_answer():
    rng = np.random.default_rng(0)
    codes, answers = rng.standard_normal((30, 4), np.float32), rng.standard_normal((30, 2), np.float32)
    answers -= answers.mean(axis=0)
    unit = codes / np.linalg.norm(codes, axis=1, keepdims=True)
    gram, (_, left_out) = np.exp(2 * (unit @ unit.T - 1)), KernelRidge.exact(codes, answers, 0.5)
    for row, others in ((row, np.arange(30) != row) for row in range(30)):
        weights = np.linalg.solve(gram[others][:, others] + 0.5 * np.eye(29), answers[others])
        np.testing.assert_allclose(left_out[row], gram[row, others] @ weights, atol=1e-4)


def test_the_pair_kernel_is_ridge_regression_and_its_low_rank_form_is_near(monkeypatch):
    view = problem_of(*small(), task="type").view()
    codes, (a, b), (u, v) = codes_of(view), view.train.pairs.T, view.val.pairs.T
    k = np.exp(kernel.SHARPNESS * (codes @ codes.T - 1)).astype(np.float64)
    gram, cross = (k[x][:, a] * k[y][:, b] + k[x][:, b] * k[y][:, a] for x, y in ((a, b), (u, v)))
    answers = view.train.labels - view.train.labels.mean(axis=0)
    expected = cross @ np.linalg.solve(gram + kernel.PENALTY * np.eye(len(a)), answers)

    def predicted():
        own = kernel.PairKernel.fit(view, codes)
        return loops.gram(own.similarity(codes), view.val.pairs, own.support, False) @ own.weights

    np.testing.assert_allclose(predicted(), expected, atol=1e-3)
    for name, value in {"MOST_EXACT_EDGES": 0, "SUPPORT": len(a) * 3 // 4, "ROWS_AT_ONCE": 100}.items():
        monkeypatch.setattr(kernel, name, value)
    assert 0.9 < np.corrcoef(predicted().ravel(), expected.ravel())[0, 1] < 0.9999


def test_inner_splits_hold_out_what_they_say(fitted):
    view, signed = fitted[0], Plan.of(fitted[0], AutoSettings()).signed
    allowed = pair_keys(np.concatenate([view.train.pairs, view.spare]), view.directed)
    for way, inner in zip(WAYS, inner_splits(view, codes_of(view), signed), strict=False):
        held, for_guests = pair_keys(inner.held.pairs, view.directed), _with_negatives(inner, view)
        met = np.concatenate([inner.view.train.pairs, for_guests.train.pairs, for_guests.spare])
        assert np.isin(held, allowed).all()
        assert not np.isin(held, pair_keys(met, view.directed)).any()
        both_seen = inner.view.train.touches(view.entities)[inner.held.pairs].all(axis=1)
        assert both_seen.mean() > 0.5 if way == "pairs" else not both_seen.any()
        if len(view.spare):
            assert inner.weights[~inner.held.interacts].sum() == pytest.approx(inner.held.interacts.sum(), rel=0.1)


def test_validation_answers_reach_no_evidence(fitted):
    view, model = fitted
    other = fit(replace(view, val=Rows(view.val.pairs, view.val.labels[::-1].copy())), model.settings)
    for name, array in model.state.items():
        if not name.startswith(("link.", "layers.", "votes.")):
            np.testing.assert_allclose(other.state[name], array, atol=1e-5, err_msg=name)


def test_blocks_score_as_pairs_do(fitted):
    view, model = fitted
    features = view.features + view.features[:5]
    sources, targets = np.arange(len(features))[::-3].copy(), np.arange(len(features))
    pairs = np.array(list(product(sources, targets)))
    expected = model.scorer(features)(pairs).reshape(len(sources), len(targets), -1)
    for output in {0, expected.shape[2] - 1}:
        block = model.block_scorer(features, output, torch.device("cpu"))
        np.testing.assert_allclose(
            block(torch.tensor(sources), torch.tensor(targets)), expected[..., output], atol=2e-4
        )


def test_a_new_entity_scores_as_one_that_was_hidden():
    view = plant("vectors").view
    model, hidden = fit(view, quick_settings()), np.flatnonzero(~view.train.touches(view.entities))[:4]
    score, others = model.scorer(view.features + view.features[hidden]), np.arange(0, view.entities, 3)
    again = score(np.array(list(product(view.entities + np.arange(4), others))))
    np.testing.assert_allclose(again, score(np.array(list(product(hidden, others)))), atol=1e-3)


@pytest.mark.parametrize("array", ["steps.indices", "shared.rows.ends"])
def test_arrays_that_point_nowhere_are_refused(fitted, array):
    model, name = fitted[1], f"evidence.{array}"
    with pytest.raises(ValueError, match="must be <"):
        Auto(model.settings).load(model.state | {name: model.state[name] + 10_000})


def test_the_code_is_stretched_where_it_tells_of_partners_and_kinds_stay_apart():
    rng = np.random.default_rng(0)
    codes = np.zeros((600, 3, 20), np.float32)  # the last kind has no entity
    codes[:300, 0], codes[300:, 1] = rng.standard_normal((2, 300, 20)) / 20**0.5
    first, second = np.argsort(codes[:300, 0, 7]), 300 + np.argsort(codes[300:, 1, 11])
    partners = sparse.csr_array((np.ones(300), (first, second)), (600, 600))  # axis 7 of one kind meets 11 of the other
    code = SequenceCode(np.zeros((3, 20), np.float32), np.tile(np.eye(20, dtype=np.float32), (3, 1, 1)))
    axes = stretched(code, codes.reshape(600, -1), partners + partners.T).axes
    for scales, telling in zip(axes.diagonal(axis1=1, axis2=2), (7, 11), strict=False):
        assert scales[telling] > 1.5 * np.delete(scales, telling).max()
    np.testing.assert_array_equal(axes[2], code.axes[2])


def random_vote_and_combiner(groups):
    normal, shapes = np.random.default_rng(0).standard_normal, [(4, 5, 8), (4, 3, 8), (4, 2, 8), (8, 6), 6, 6, 1]
    vote = votes.Vote(np.array(groups), normal(5), normal(3), normal(2))
    return vote, Combiner(*(normal(shape, np.float32) / 2 for shape in shapes))


def random_inputs(group, rows):
    normal = np.random.default_rng(1).standard_normal
    return Inputs(np.full(rows, group), normal((rows, 5), np.float32), normal((rows, 2, 3), np.float32))


def test_a_vote_is_averaged_in_exactly():
    vote, combiner = random_vote_and_combiner([True, False, False, True])
    for group, share in enumerate(0.3 * vote.groups):
        inputs = random_inputs(group, 50)
        expected = (1 - share) * combiner(inputs) + share * vote(inputs)
        np.testing.assert_allclose(votes.averaged(combiner, vote, 0.3)(inputs), expected, atol=1e-4)


@pytest.mark.parametrize(("true", "given"), [(0, 0), (0.2, 0.2), (1, votes.MOST_SHARE)])
def test_a_vote_gets_the_share_that_it_earns(true, given):
    (vote, combiner), inputs = random_vote_and_combiner([True, False, False, False]), random_inputs(0, 20_000)
    odds = np.exp((1 - true) * combiner(inputs) + true * vote(inputs))
    val = Lessons(inputs, np.random.default_rng(2).random(odds.shape) < odds / (1 + odds), np.ones(20_000))
    assert vote.share(combiner, val) == pytest.approx(given, abs=0.03)
    assert vote.share(combiner, replace(val, inputs=random_inputs(3, 20_000))) == votes.USUAL_SHARE


def test_the_kernel_votes_on_layers_and_the_dot_products_on_a_link_of_new_ends(monkeypatch):
    monkeypatch.setattr(votes, "LEAST_ROWS", 1)
    problem = problem_of(*small())
    view, rows = problem.view(), problem.split.val + problem.split.test
    evidence = fit_evidence(view, SequenceCode.fit(view.features, 16), Plan(1, False, True))
    taught = lessons(evidence, rows, np.ones(len(rows), np.float32), view.task)
    link, layers = (votes.Vote.fit(stage, each, evidence) for stage, each in taught.items())
    new = taught["link"].inputs.group == 0
    said, truth = link(taught["link"].inputs)[new], taught["link"].truth[new]
    assert said[truth].mean() > said[~truth].mean()
    assert link.groups.tolist() == [True, False, False, False]
    assert layers.groups.all()
    assert np.flatnonzero(layers.on_layer).tolist() == [evidence.kinds**2]


def test_a_refit_keeps_the_shares_that_validation_gave(inputs, tmp_path):
    given = {"features": inputs / "features.parquet", "task": "type", "set": QUICK | {"auto.rounds": 6}}
    chosen = ppiscale.train(inputs / "edges.tsv", model="auto", refit=True, out=tmp_path, **given)["chosen"]
    share = next(array for name, array in load_file(tmp_path / "model.safetensors").items() if "votes." in name)
    assert share.tolist() == [chosen["votes"]["layers"]] != [votes.USUAL_SHARE]


def test_another_model_gets_the_weight_that_it_earns():
    rng = np.random.default_rng(0)
    signal, noise = rng.standard_normal((2, 20_000, 2, 2))
    truth = rng.random((20_000, 2)) < 1 / (1 + np.exp(-(signal @ [1, 0.5] + [0, 1])))
    scores = np.dstack([signal, noise[..., :1], -signal[..., :1]])
    weights, biases = logistic(scores, truth, np.ones(20_000), np.eye(4)[0])
    np.testing.assert_allclose([*weights, *biases], [1, 0.5, 0, 0, 0, 1], atol=0.05)


def test_other_models_join_the_score_and_the_stored_model():
    problem = problem_of(*small(), **{"auto.also": "degree, hgb", "auto.steps": 1})  # evidence that is all but unread
    view, model = problem.view(), fit(problem.view(), problem.settings)
    scores = Auto(problem.settings).load(model.save()).scorer(view.features)(view.val.pairs)
    assert model.choices()["models"]["degree"]["both"] > 0.1
    assert scores[view.val.interacts, 0].mean() > scores[~view.val.interacts, 0].mean() + 0.2
    with pytest.raises(InputError, match=r"auto\.also takes .* not 'pipr'"):
        problem_of(*small(), model="auto", **{"auto.also": "pipr"})


def test_the_plan_follows_the_task_and_the_budget(caplog):
    typed, matched = (
        problem_of(*small(), **changes).view() for changes in ({"task": "type"}, {"holdout.negatives": "degree"})
    )
    assert Plan.of(typed, AutoSettings()) == Plan(12, False, True)
    assert not caplog.messages
    assert Plan.of(typed, AutoSettings(minutes=0.5)) == Plan(2, False, True)
    assert "over budget" in caplog.text
    assert not Plan.of(matched, AutoSettings()).signed
    assert Plan.of(plant("vectors").view, AutoSettings()) == Plan(12, True, False)


def test_a_star_can_be_split():
    view = plant("vectors").view
    spokes = np.stack([np.zeros(11), np.arange(1, 12)], axis=1).astype(np.int32)
    star = replace(view, train=Rows(spokes, np.ones((11, 1), bool)), spare=view.train.pairs[-100:])
    assert all(
        len(inner.view.train) and len(inner.held) for inner in islice(inner_splits(star, codes_of(star), False), 6)
    )
    assert np.isfinite(fit(star, quick_settings()).scorer(view.features)(view.val.pairs)).all()


def test_settings_of_cazi_choose_it():
    assert TrainSettings.resolve(None).model == "auto"
    assert TrainSettings.resolve(None).for_teacher().model == "cazi"
    assert TrainSettings.resolve(None, {"cazi.experts": 2}).model == "cazi"
    assert TrainSettings.resolve(None, {"cazi.experts": 2, "auto.also": "cazi"}).model == "auto"
    assert TrainSettings.resolve(None, {"model": "auto"}).for_teacher().model == "auto"
