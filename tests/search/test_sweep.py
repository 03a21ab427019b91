"""Whole sweeps, with the trials run one after another in this process. `test_tune.py` runs them under Ray."""

import json
import pickle
import sys
from collections import Counter
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import yaml
from click.testing import CliRunner
from mlflow import MlflowClient

import ppiscale
from ppiscale.cli import main
from ppiscale.models.baselines.degree import Degree
from ppiscale.registry.store import Store
from ppiscale.training.engine import Engine
from ppiscale.workflows import sweep as workflow
from ppiscale.workflows.sweeping.problems import Problems
from ppiscale.workflows.sweeping.spec import read_spec
from tests.browser import open_page
from tests.runs import QUICK, numbers_of, problem_of, quick_settings
from tests.search.serial import search


@pytest.fixture
def given(monkeypatch):
    """All that the trials were sent, pickled."""
    sent = []

    def note(common, order):
        sent.append(pickle.dumps((common.views, order.settings)))

    monkeypatch.setattr(workflow, "search", partial(search, note=note))
    return sent


def spec_of(inputs, space, model="sequence", settings=None, **more):
    train = {"edges": str(inputs / "edges.tsv"), "features": str(inputs / "features.parquet"), "model": model}
    return {"train": train | {"set": QUICK | (settings or {})}, "space": space, **more}


def test_the_winner_is_what_train_gives_with_its_settings(inputs, trained, tmp_path, given, monkeypatch):
    steps, step = Counter(), Engine.step
    monkeypatch.setattr(
        Engine, "step", lambda self, *args: (steps.update([type(self.network).__name__]), step(self, *args))[1]
    )
    spec = spec_of(inputs, {"cazi": {"distillation_weight": [0.1, 30], "student_steps": [100, 1]}}, "cazi")
    found = ppiscale.sweep(spec, out := tmp_path / "<b>out", register="swept")
    assert steps["Teaching"] == QUICK["cazi.teacher_steps"]
    assert steps["Distilling"] == 2 * 101, "and the winner is not fitted again"

    usual = json.loads((trained / "metrics.json").read_text())
    assert found.trials.score[0] == pytest.approx(usual["val"]["auprc"], abs=1e-6)
    assert found.metrics["val"]["auprc"] == found.trials.score.max()
    assert not [name for name in found.trials if "test" in name]
    again = ppiscale.train(**spec["train"] | {"set": None}, config=out / "best.yaml", out=tmp_path / "again")
    assert again["test"]["auprc"] == pytest.approx(found.summary["test_score"], abs=1e-6)
    pairs = pd.read_parquet(out / "best" / "split.parquet")[["source", "target"]]
    scores = [numbers_of(ppiscale.predict(model, pairs)) for model in (tmp_path / "again", "models:/swept/1")]
    np.testing.assert_allclose(*scores, atol=1e-5)
    assert {each.name for each in out.iterdir()} == {*workflow.RESULTS, "manifest.json"}

    assert ppiscale.sweep(spec, out, register="swept").trials.equals(found.trials)
    assert len(given) == 4
    client = MlflowClient(Store().uri, Store().uri)
    (version,) = client.search_model_versions("name = 'swept'")
    parent = client.get_run(version.run_id)
    assert parent.data.metrics["test.auprc"] == found.summary["test_score"]
    assert parent.data.params["cazi.student_steps"] == str(found.best["cazi.student_steps"])
    children = client.search_runs([parent.info.experiment_id], f"tags.mlflow.parentRunId = '{version.run_id}'")
    assert sorted(run.data.metrics["score"] for run in children) == sorted(found.trials.score)

    for change, message in (
        ({"trials": 3}, "another budget"),
        ({"seeds": 2}, "sweep.seeds"),
        ({"space": {"cazi.student_steps": [100, 1]}}, "sweep.space"),
    ):
        with pytest.raises(ppiscale.InputError, match=message):
            ppiscale.sweep(spec | change, out)

    page = open_page(out / "report.html", tmp_path)
    assert "Heat map of cazi." in page
    assert f"<b>{found.summary['test_score']:.4f}</b>" in page


def test_nothing_that_trials_get_depends_on_the_test_pairs_answers(inputs, tmp_path, given):
    edges = pd.read_csv(inputs / "edges.tsv", sep="\t")
    part = edges.groupby(["source", "target"]).ngroup() % 5
    spec, found = spec_of(inputs, {"baselines.effort": [0.02, 0.05]}, seeds=2), []
    for shift, out in enumerate(("a", "b")):
        test = edges[part == 0].assign(layer=lambda rows, shift=shift: np.roll(rows.layer, 7 * shift))
        own = {"edges": edges[part > 1], "val": edges[part == 1], "test": test, "task": "type"}
        found.append(ppiscale.sweep(spec | {"train": spec["train"] | own}, tmp_path / out))
    assert given[:2] == given[2:]
    assert found[0].trials.score.equals(found[1].trials.score)
    assert found[0].summary["test_score"] != found[1].summary["test_score"]
    assert (found[0].trials.seeds == 2).all()
    assert (found[0].trials.score_sd > 0).all()
    assert found[0].summary["metric"] == "micro_f1"


def test_each_encoder_gets_its_features_and_the_lowest_brier_score_wins(tmp_path, given):
    from ppiscale.data.synthetic import generate

    generated = generate(120, 0)
    spec = {"train": {"model": "degree"}, "space": {"embed.encoder": ["kmers:1:20", "kmers:2:64"]}, "metric": "brier"}
    found = ppiscale.sweep(spec, tmp_path / "out", edges=generated.edges, sequences=generated.sequences)
    assert found.summary["score"] == found.trials.score.min() < found.trials.score.max()
    spaces = json.loads((tmp_path / "out" / "best" / "model.json").read_text())["spaces"]
    assert spaces[0]["width"] == int(found.best["embed.encoder"].split(":")[-1])


def test_if_all_trials_fail_the_cause_is_given_and_the_same_command_tries_again(inputs, tmp_path, given, monkeypatch):
    (path := tmp_path / "spec.yaml").write_text(yaml.safe_dump(spec_of(inputs, {"baselines.width": [2, 3]}, "degree")))
    command = ["sweep", str(path), "--out", str(tmp_path / "out")]
    with monkeypatch.context() as patch:
        patch.setattr(Degree, "scorer", lambda self, features: lambda pairs: np.full((len(pairs), 1), np.nan))
        done = CliRunner().invoke(main, command)
        assert done.exit_code == 2
        assert "All 2 trials failed. Trial 0: The model's scores are not numbers" in done.stderr
        patch.setattr(Degree, "fit", lambda self, view, trainer: 1 / 0)
        with pytest.raises(RuntimeError, match=r"(?s)All 2 trials failed.*ZeroDivisionError"):
            ppiscale.sweep(path, tmp_path / "out")
    assert CliRunner().invoke(main, command).stdout.startswith("Trials: 2 complete.")


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"space": {"cazi.expert": [1, 2]}}, "Did you mean 'cazi.experts'"),
        ({"space": {"cazi.experts": []}}, "cazi.experts: it is empty"),
        ({"space": {"cazi.experts": 4}}, "4 is one value"),
        ({"space": {"cazi.experts": [4, 0]}}, "cazi.experts is 0"),
        ({"space": {"cazi.experts": [[1, 2]]}}, "valid integer"),
        ({"space": {"cazi.experts": {"low": 8, "high": 2}}}, "from 8 to 2 is empty"),
        ({"space": {"cazi.experts": {"low": 1, "hihg": 2}}}, "`hihg`"),
        ({"space": {"cazi.experts": {"low": 1, "high": 4, "step": 1.5}}}, "do not lead from 1 to 4"),
        ({"space": {"cazi.blur": {"low": 0, "high": 1, "log": True}}}, "starts above 0"),
        ({"space": {"cazi.dropout": {"low": 0, "high": 1}}}, "less than 1"),
        ({"space": {"cazi.paths": {"low": 0, "high": 1}}}, "not a number"),
        ({"space": {"cazi.blur": [1], "cazi": {"blur": [2]}}}, "stands twice"),
        ({"space": {"model": ["cazi", "kazi"]}}, "no model 'kazi'"),
        ({"space": {"model": ["degree"], "cazi.blur": [1]}}, "only the model cazi reads it"),
        ({"space": {"seed": [0, 1]}}, "give `seeds: N`"),
        ({"space": {"holdout.negatives": ["random", "degree"]}}, "which pairs validate"),
        ({"space": {"read.min_score": {"low": 1, "high": 2}}}, "which pairs validate"),
        ({"space": {"embed.batch_tokens": {"low": 1, "high": 2}}}, "list the values"),
        ({"space": None}, "`space` needs a line"),
        ({"trails": 3}, "Did you mean 'trials'"),
        ({"trials": 0}, "trials is 0"),
        ({"metric": "test.auroc"}, "choose from auroc"),
        ({"metric": "by_seen.neither.auroc", "train": {"task": "type", "split": "random"}}, "give no by_seen"),
        ({"train": {"out": "x"}}, "has no option 'out'"),
        ({"train": {"set": {"cazi.expert": 1}}}, "Did you mean 'cazi.experts'"),
        ({"cpus": 9999}, "this machine can never give"),
        ({"train": {"workers": 9999}}, "this machine can never give"),
        ({"gpus": 0.5, "train": {"workers": 2}}, "a whole GPU each"),
    ],
)
def test_a_bad_spec_is_exit_2_before_ray_starts(inputs, tmp_path, monkeypatch, change, message):
    monkeypatch.setattr(workflow, "search", lambda *arguments: sys.exit("Ray was started"))
    spec = spec_of(inputs, {"cazi.experts": [1, 2]}, "cazi")
    spec |= change | {"train": spec["train"] | change.get("train", {})}
    (tmp_path / "spec.yaml").write_text(yaml.safe_dump(spec))
    done = CliRunner().invoke(main, ["sweep", str(tmp_path / "spec.yaml"), "--out", str(tmp_path / "out")])
    assert done.exit_code == 2
    assert message in done.stderr
    assert not (tmp_path / "out").exists()


def test_the_split_and_features_do_not_depend_on_a_models_own_settings(inputs):
    """Which is why a sweep makes them once."""
    from ppiscale.workflows.problem import Sources, prepare

    edges, features = inputs / "edges.tsv", inputs / "features.parquet"
    groups = ("auto", "cazi", "backbone", "baselines", "engine")
    blank = quick_settings(model="mlp").model_copy(update=dict.fromkeys(groups))
    made = prepare(Sources(edges, None, None, [], [features]), blank)
    assert pickle.dumps(made.view()) == pickle.dumps(problem_of(edges, features).view())


def test_the_default_models_settings_take_ranges_and_share_one_split(inputs):
    spec = read_spec(spec_of(inputs, {"auto.code_width": {"low": 4, "high": 32}}, "auto"), {}, None)
    assert len(Problems(spec).views) == 1
    with pytest.raises(ppiscale.InputError, match="not 'pipr'"):
        Problems(read_spec(spec_of(inputs, {"auto.also": ["hgb", "pipr"]}, "auto"), {}, None))


@pytest.mark.parametrize("path", sorted(Path(__file__).parents[2].glob("tuning/*.yaml")), ids=lambda path: path.name)
def test_the_ready_files_are_valid_and_start_from_the_defaults(inputs, path):
    spec = read_spec(path, {"edges": inputs / "edges.tsv", "features": inputs / "features.parquet"}, {"trials": "3"})
    assert list(spec.space.start) == spec.space.names
    assert spec.settings.trials == 3
