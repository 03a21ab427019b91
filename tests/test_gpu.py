"""What a GPU gives, beside what the CPU does."""

import json
import os

import numpy as np
import pandas as pd
import pytest
import torch

import ppiscale
from ppiscale.data.synthetic import LAYERS, generate
from ppiscale.models.cazi.per_layer import PerLayerLinear
from ppiscale.screening import recall
from ppiscale.training.engine import Engine
from tests.runs import QUICK, cli, numbers_of

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")

DEVICES = "cuda", "cpu"
MODELS = {
    "auto": {},
    "cazi": {},
    "cazi, wide": {"cazi.head_width": 64},  # which attends in Triton's kernels
    "l3": {},
    "frozen": {},
    "graphsage": {},
}


def train(inputs, out, name, device):
    changes = {"model": name.split(",")[0], "split": "random", "engine.device": device, "engine.checkpoint_seconds": 0}
    settings = QUICK | MODELS[name] | changes
    ppiscale.train(inputs / "edges.tsv", features=inputs / "features.parquet", out=out, set=settings)
    return out


def scores(inputs, model):
    return numbers_of(ppiscale.predict(model, inputs / "edges.tsv"))


@pytest.mark.parametrize("name", MODELS)
def test_a_model_is_as_good_as_the_cpus_and_loads_without_a_gpu(inputs, tmp_path, name):
    models = [train(inputs, tmp_path / device, name, device) for device in DEVICES]
    ours, theirs = (json.loads((each / "metrics.json").read_text())["test"]["auroc"] for each in models)
    assert ours > theirs - 0.04

    out, hidden = tmp_path / "scores.tsv", os.environ | {"CUDA_VISIBLE_DEVICES": ""}
    cli("predict", models[0], inputs / "edges.tsv", "--out", out, env=hidden, check=True)
    np.testing.assert_allclose(pd.read_csv(out, sep="\t").select_dtypes("float"), scores(inputs, models[0]), atol=1e-5)


@pytest.mark.parametrize("device", DEVICES)
def test_a_run_that_began_on_a_gpu_resumes(inputs, tmp_path, monkeypatch, device):
    taken, step = [], Engine.step

    def counted(engine, number, learning_rate):
        taken.append(number)
        if len(taken) == 18:
            raise KeyboardInterrupt
        return step(engine, number, learning_rate)

    whole = train(inputs, tmp_path / "whole", "cazi, wide", "cuda")
    monkeypatch.setattr(Engine, "step", counted)
    with pytest.raises(KeyboardInterrupt):
        train(inputs, tmp_path / "resumed", "cazi, wide", "cuda")
    resumed = train(inputs, tmp_path / "resumed", "cazi, wide", device)
    assert taken[18] == 15
    assert np.abs(scores(inputs, whole) - scores(inputs, resumed)).mean() < (0.01 if device == "cuda" else 0.05)


@pytest.mark.parametrize("name", ["auto", "cazi", "l3"])
def test_a_screen_finds_the_partners_of_the_cpus_exact_search(inputs, tmp_path, monkeypatch, name):
    monkeypatch.setattr(recall, "EXACT_UP_TO", 0)
    monkeypatch.setattr(recall, "LEAST_STEP", 2)
    model = train(inputs, tmp_path / "model", name, "cuda")
    for options in {}, {"layer": LAYERS[1], "exclude_known": True, "prevalence": 0.01}:
        options |= {"features": inputs / "features.parquet", "top": 5}
        ours, theirs = (
            ppiscale.screen(model, exact=device == "cpu", set={"device": device}, **options) for device in DEVICES
        )
        assert name == "l3" or json.loads(ours.schema.metadata[b"screen"])["first_stage"]
        both = ours.to_pandas().merge(theirs.to_pandas(), on=["source", "target"])
        assert len(both) >= 0.99 * len(theirs)  # all but near ties
        np.testing.assert_allclose(both.score_x, both.score_y, atol=1e-5)


@pytest.mark.parametrize(("precision", "least"), [("auto", 0.9995), ("float32", 0.999999)])
def test_embeddings_agree_with_the_cpus_in_float32(precision, least):
    texts = generate(40, 0).sequences["sequence"].to_pylist()
    texts += ["M", "MKUXBZOW", "".join(texts)[:2500]]
    proteins = pd.DataFrame({"id": [f"p{at}" for at in range(len(texts))], "sequence": texts})

    def vectors(device, precision):
        settings = {"embed.device": device, "embed.precision": precision, "embed.cache": False}
        return torch.tensor(
            ppiscale.embed(proteins, "facebook/esm2_t6_8M_UR50D", set=settings)["embedding"].to_pylist()
        )

    assert torch.cosine_similarity(vectors("cuda", precision), vectors("cpu", "float32")).min() > least


def test_products_in_bf16_give_float32s_gradients_also_to_a_layer_without_nodes():
    linear, nodes, gradients = PerLayerLinear(3, 40, 24).cuda(), torch.randn(50, 40, device="cuda"), []
    for in_bf16 in False, True:
        with torch.autocast("cuda", torch.bfloat16, enabled=in_bf16):
            loss = linear(nodes, [20, 0, 30]).float().sin().sum()
        gradients.append(torch.autograd.grad(loss, list(linear.parameters())))
    torch.testing.assert_close(*gradients, atol=0.15, rtol=0.02)
