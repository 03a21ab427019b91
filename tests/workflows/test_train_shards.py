import json
import shutil

import numpy as np
import pandas as pd
import pytest
import torch
from click.testing import CliRunner

import ppiscale
from ppiscale.cli import main
from ppiscale.data.graph import WHOLE
from ppiscale.data.network import pair_keys
from ppiscale.errors import InputError
from ppiscale.evaluation.metrics import Curve
from ppiscale.models.cazi import excerpt
from ppiscale.models.cazi.graph import MessageGraph
from ppiscale.models.cazi.sampling import Batches
from ppiscale.shards.dataset import Shards
from ppiscale.shards.store import Store
from ppiscale.training.sharded import ShardedFit, code_of
from tests.runs import QUICK, quick_settings
from tests.shards.networks import flip_a_bit, graph_of, made


def sharded(inputs, out, **options):
    settings = {"shard.token_width": QUICK["cazi.token_width"]}
    ppiscale.shard(inputs / "edges.tsv", inputs / "features.parquet", out=out, set=settings, **options)
    return out


@pytest.fixture(scope="module")
def shards(inputs, tmp_path_factory):
    return sharded(inputs, tmp_path_factory.mktemp("shards") / "shards")


@pytest.fixture(scope="module")
def model(shards, tmp_path_factory):
    out = tmp_path_factory.mktemp("from-shards") / "model"
    ppiscale.train(shards, out=out, set=QUICK)
    return out


def metrics_of(folder):
    return json.loads((folder / "metrics.json").read_text())


def sampler_of(shards, **changes):
    settings = quick_settings(**changes)
    code = code_of(shards, settings)
    return ShardedFit(settings, Store(shards, code), code, None).sampler(slice(0, None, 1))


def assert_predict_gives_the_test_figure(folder, shards, most=10**6):
    test, ids = shards.sample("test", most), shards.ids()
    scores = ppiscale.predict(folder, pd.DataFrame(ids[test.pairs], columns=["source", "target"])).to_pandas()
    figures = metrics_of(folder)["test"]
    if shards.about.task == "link":
        assert Curve.of(test.interacts, scores.score.to_numpy()).auroc == pytest.approx(figures["auroc"], abs=2e-3)
        return
    for layer, truth in zip(shards.about.layers, test.labels.T, strict=True):
        expected = figures["layers"][layer]["auroc"]
        assert Curve.of(truth, scores[layer].to_numpy()).auroc == pytest.approx(expected, abs=2e-3)


def test_shards_teach_as_well_as_the_whole_graph(model, trained, shards):
    own, whole = metrics_of(model), metrics_of(trained)
    assert own["test"]["pairs"] == whole["test"]["pairs"]
    assert own["test"]["auroc"] == pytest.approx(whole["test"]["auroc"], abs=0.03)
    assert own["baselines"]["degree"]["test"]["auroc"] == pytest.approx(
        whole["baselines"]["degree"]["test"]["auroc"], abs=0.01
    )
    assert 0 <= own["losses"]["teacher"]["waited"] <= 1
    assert not own["data"]["sampled"]
    assert_predict_gives_the_test_figure(model, Shards(shards))
    assert own["test"]["screen"]["queries"] > 10
    known = ppiscale.screen(model, top=999).to_pandas().query("known")
    assert len(known) == 2 * Shards(shards).about.edges["train"]


@pytest.mark.parametrize("kind", ["multiplex", "directed"])
def test_a_full_sample_reads_what_the_whole_graph_does(kind, tmp_path_factory):
    shards = made(kind, tmp_path_factory.getbasetemp()).shards
    sampler, everyone = sampler_of(shards, **{"cazi.fanout": 1000}), np.arange(shards.about.entities)
    for graph in (1, WHOLE):
        batch = sampler.around(everyone, graph)
        whole = MessageGraph.of(graph_of(shards, graph), batch.codes.numpy(), kind == "directed", sampler.cazi, 0, None)
        for name, expected in whole.named_buffers():
            if name not in ("tokens", "around.positions", "around.path_weights"):  # whose axes are arbitrary
                torch.testing.assert_close(batch.graph.get_buffer(name), expected, msg=name)


def test_no_batch_holds_the_edges_that_it_scores(shards):
    batches = Batches(sampler_of(Shards(shards)))
    for batch in (*batches.validation, *map(batches, range(11))):
        graph = batch.graph
        inside = torch.stack([graph.entity[graph.within.rows], graph.entity[graph.within.columns]], 1)
        assert batch.scored.truth.any()
        assert not np.isin(pair_keys(batch.scored.pairs.numpy(), False), pair_keys(inside.numpy(), False)).any()
    batches.close()


@pytest.mark.parametrize(
    ("options", "changes"),
    [({"task": "link", "directed": True}, {}), ({"task": "type", "split": "zero-shot"}, {"cazi.paths": False})],
    ids=str,
)
def test_a_large_networks_figures_are_those_of_the_saved_model(inputs, tmp_path, monkeypatch, options, changes):
    """The excerpt has few of the entities, and they are described in many blocks."""
    monkeypatch.setattr(excerpt, "ROWS_IF_SMALL", 40)
    shards = sharded(inputs, tmp_path / "shards", **options)
    settings = QUICK | changes | {"cazi.batch_edges": 16, "cazi.teacher_steps": 5, "cazi.student_steps": 5}
    metrics = ppiscale.train(shards, out=tmp_path / "out", set=settings)
    assert (metrics["data"]["sampled"], metrics["test"]["pairs"]) == (True, 40)
    assert_predict_gives_the_test_figure(tmp_path / "out", Shards(shards), most=40)


def test_a_resumed_run_gives_the_same_model(shards, model, tmp_path, monkeypatch):
    def until_step_12(self, step, ask=Batches.__call__):
        if step == 12:
            raise KeyboardInterrupt
        return ask(self, step)

    with monkeypatch.context() as patch:
        patch.setattr(Batches, "__call__", until_step_12)
        with pytest.raises(KeyboardInterrupt):
            ppiscale.train(shards, out=tmp_path, set=QUICK | {"engine.checkpoint_seconds": 0})
    assert (tmp_path / ".unfinished" / "checkpoints" / "model" / "teacher.safetensors").exists()
    ppiscale.train(shards, out=tmp_path, set=QUICK)
    assert (tmp_path / "model.safetensors").read_bytes() == (model / "model.safetensors").read_bytes()


def test_a_damaged_shard_is_named(shards, tmp_path):
    copy = shutil.copytree(shards, tmp_path / "copy")
    flip_a_bit(damaged := max((copy / "data" / "shard-0001").iterdir(), key=lambda file: file.stat().st_size))
    with pytest.raises(InputError, match=f"shard-0001/{damaged.name}"):
        ppiscale.train(copy, out=tmp_path / "out", set=QUICK)
    assert not (tmp_path / "out" / "model.json").exists()


@pytest.mark.parametrize(
    ("options", "named"),
    [({"split": "random"}, "split"), ({"features": "f"}, "--features"), ({"refit": True}, "refit"),
     ({"set": {"holdout.val": 0.3}}, "holdout.val"), ({"model": "degree"}, "Only the model cazi")],
)  # fmt: skip
def test_what_shards_have_decided_is_refused(shards, tmp_path, options, named):
    with pytest.raises(InputError, match=named):
        ppiscale.train(shards, out=tmp_path / "out", **options)
    assert not (tmp_path / "out").exists()


def test_a_dry_run_counts_the_parameters_that_are_trained(shards, inputs):
    arguments = ["train", str(shards), "--dry-run", *(f"--set={name}={value}" for name, value in QUICK.items())]
    settings = quick_settings(**{"cazi.teacher_steps": 1})
    code = code_of(Shards(shards), settings)
    teaching, _ = ShardedFit(settings, Store(Shards(shards), code), code, None).teach()
    parameters = sum(each.numel() for each in teaching.parameters())
    assert f"{parameters:,}\n" in CliRunner().invoke(main, arguments).stdout
    same = QUICK | {"cazi.token_width": Shards(shards).about.token_width}
    whole = ppiscale.train(inputs / "edges.tsv", features=inputs / "features.parquet", dry_run=True, set=same)
    assert whole["parameters"] == parameters


@pytest.mark.parametrize(("device", "gib"), [("cuda", 24), ("cpu", 32)])
def test_a_plan_that_cannot_fit_is_refused_with_one_that_does(shards, device, gib):
    arguments = ["train", str(shards), "--dry-run", "--set=cazi.preset=paper-2b"]
    arguments += [f"--set=engine.device={device}", f"--set=engine.memory_gib={gib}"]
    refused = CliRunner().invoke(main, arguments)
    assert refused.exit_code == 2
    advice = refused.stderr[refused.stderr.index("--workers") :].split()
    assert CliRunner().invoke(main, arguments + advice).exit_code == 0
