"""`--model l3` through train, predict, the report, resuming and the registry."""

import json

import networkx as nx
import numpy as np
import pandas as pd
import pytest

import ppiscale
from ppiscale.files import sha256
from ppiscale.settings.audit import AuditSettings
from tests.browser import open_page
from tests.killing import kill_during
from tests.runs import PPISCALE, QUICK, QUICK_OPTIONS, cli, pairs_frame

LONG_GATE = {"l3.k": 4, "l3.gate_steps": 150}  # so that there is a checkpoint to be killed after
NEW = ["SYN0157", "SYN0158"]


def train(inputs, out, changes=None, **options):
    settings = QUICK | LONG_GATE | (changes or {})
    edges, features = inputs / "edges.tsv", inputs / "features.parquet"
    return ppiscale.train(edges, features=features, out=out, model="l3", set=settings, **options)


def command(inputs, out):
    files = [inputs / "edges.tsv", "--features", inputs / "features.parquet", "--out", out]
    return [*PPISCALE, "train", *files, "--model=l3", *QUICK_OPTIONS, *(f"--set={k}={v}" for k, v in LONG_GATE.items())]


@pytest.fixture(scope="module")
def l3(inputs, tmp_path_factory):
    out = tmp_path_factory.mktemp("l3") / "model"
    train(inputs, out, register="l3")
    return out


def test_explanations_are_real_paths_of_the_training_edges(inputs, l3, tmp_path):
    split = pd.read_parquet(l3 / "split.parquet")
    known = nx.Graph(split.query("part == 'train' and label == 1")[["source", "target"]].to_numpy().tolist())
    pairs = pd.concat([split[["source", "target"]][::40], pairs_frame(("SYN0001", NEW[0]), NEW)])
    pairs.to_csv(tmp_path / "pairs.csv", index=False)
    out, features = tmp_path / "scores.tsv", inputs / "features.parquet"
    done = cli("predict", l3, tmp_path / "pairs.csv", "--features", features, "--explain", "--out", out)
    assert done.returncode == 0, done.stderr
    scores = pd.read_csv(out, sep="\t", keep_default_na=False)
    known.add_nodes_from(pairs.to_numpy().ravel())
    assert scores.real_paths.max() > 6
    for row in scores.itertuples():
        paths = {" > ".join(p[1:3]) for p in nx.all_simple_paths(known, row.source, row.target, 3) if len(p) == 4}
        shown, prompts = set(row.strongest_paths.split("; ")) - {""}, set(row.open_prompts.split(",")) - {""}
        assert row.real_paths == len(paths)
        assert shown <= paths
        assert min(len(paths), 2) <= len(shown) <= 6
        assert prompts <= {"p1", "p2", "p3", "p4"}
        assert len(prompts) / 2 <= row.open_paths <= len(prompts)
    registered = ppiscale.predict("models:/l3/1", pairs, features=features).to_pandas()
    np.testing.assert_allclose(registered.score, scores.score, atol=1e-6)
    assert "real_paths" not in registered


def test_a_model_without_a_gate_cannot_explain(trained):
    with pytest.raises(ppiscale.InputError, match="--explain needs a model trained with --model l3"):
        ppiscale.predict(trained, pairs_frame(("SYN0000", "SYN0001")), explain=True)


def test_the_report_sets_paths_against_interaction(l3, tmp_path):
    rule = json.loads((l3 / "metrics.json").read_text())["paths"]["rule"]
    shares = [each["mean"] for each in rule["interacting"] if each["pairs"] >= 5]
    assert shares[-1] > shares[0] + 0.3
    assert sum(each["pairs"] for each in rule["interacting"]) == rule["pairs"]
    page = open_page(l3 / "report.html", tmp_path)
    assert f"correlates with interaction at {rule['correlation'][1]:.2f}" in page
    assert 'alt="Path counts against interaction" src="data:' in page


def test_types_with_context_know_its_paths(inputs, tmp_path):
    edges = pd.read_csv(inputs / "edges.tsv", sep="\t")[["source", "target"]].drop_duplicates()
    metrics = train(
        inputs, tmp_path, {"l3.gate_steps": 5, "l3.labels": "each"}, task="type", split="bfs", context=edges
    )
    assert list(metrics["paths"]["gate"]["open"]) == ["interacting"]
    test = pd.read_parquet(tmp_path / "split.parquet").query("part == 'test'")[["source", "target"]]
    assert ppiscale.predict(tmp_path, test, explain=True).to_pandas().real_paths.median() > 0


def test_a_refit_knows_the_held_out_edges_too(inputs, l3, tmp_path):
    train(inputs, tmp_path, {"l3.gate_steps": 5}, refit=True)
    pairs = pd.read_parquet(l3 / "split.parquet")[["source", "target"]][::10]
    before, after = (ppiscale.predict(each, pairs, explain=True).to_pandas().real_paths for each in (l3, tmp_path))
    assert (after >= before).all()
    assert after.sum() > 2 * before.sum()


def test_an_audit_hands_on_the_heads_settings():
    audit = AuditSettings.resolve(None, {"l3.k": 4, "backbone.width": 8}).training("l3", 0)
    assert (audit.l3.k, audit.backbone.width) == (4, 8)


def test_a_killed_run_resumes_to_the_uninterrupted_model(inputs, l3, tmp_path):
    kill_during("gate", command(inputs, tmp_path), tmp_path)
    train(inputs, tmp_path)
    assert sha256(tmp_path / "model.safetensors") == sha256(l3 / "model.safetensors")
