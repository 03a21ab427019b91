import json

import pandas as pd
import pytest
import torch

import ppiscale
from ppiscale.data.synthetic import LAYERS
from ppiscale.models.cazi import sketch
from ppiscale.models.cazi.model import Cazi
from ppiscale.scoring.trained import Trained
from ppiscale.screening import recall, search
from tests.screening.reference import among, assert_best

TOP = 5


@pytest.fixture(autouse=True)
def as_if_large(monkeypatch):
    monkeypatch.setattr(recall, "EXACT_UP_TO", 0)
    monkeypatch.setattr(recall, "LEAST_STEP", 1)
    monkeypatch.setattr(search, "FAST_TILES", {"cpu": search.Tile(50, 3000)})


@pytest.fixture
def screen(inputs, trained):
    def run(**options):
        table = ppiscale.screen(
            trained, features=inputs / "features.parquet", top=TOP, set={"device": "cpu"}, **options
        )
        return table.to_pandas(), json.loads(table.schema.metadata[b"screen"])["first_stage"]

    return run


def blur(monkeypatch, noise):
    """The exact blocks that a GPU uses, with a fixed error for each pair."""
    errors = torch.randn(160, 160, generator=torch.Generator().manual_seed(0))

    def block_scorer(model, features, output, device):
        scorer = model.scorer_on(features, device)
        return lambda rows, columns: scorer.block(output, rows, columns) + noise * (errors + errors.T)[rows][:, columns]

    monkeypatch.setattr(Cazi, "block_scorer", block_scorer)


def share_found(found, scores):
    best = scores.sort_values("score", ascending=False).groupby("source").head(TOP)
    return among(best, set(zip(found.source, found.target, strict=True))).mean()


def test_the_sketch_finds_the_best_and_the_scores_are_exact(screen, all_scores, monkeypatch):
    monkeypatch.setattr(sketch, "ROUNDS", ((100, 60), (100, 140)))
    monkeypatch.setattr(recall, "LEAST_STEP", 6)
    found, stage = screen()
    assert stage["recall"] >= 0.99
    assert share_found(found, all_scores) >= 0.98
    assert_best(found, all_scores[among(all_scores, set(zip(found.source, found.target, strict=True)))], TOP)


def test_a_rough_stage_is_followed_further_down(screen, all_scores, monkeypatch):
    blur(monkeypatch, 0.05)
    found, stage = screen()
    assert stage["step"] > 1
    assert share_found(found, all_scores) >= 0.98


def test_a_useless_stage_is_not_used(screen, all_scores, monkeypatch):
    blur(monkeypatch, 100)
    found, stage = screen()
    assert stage is None
    assert_best(found, all_scores, TOP)


def test_an_exact_stage_ranks_by_layer_and_prevalence_as_the_scores_do(inputs, trained, tmp_path, monkeypatch):
    blur(monkeypatch, 0)
    model = Trained.load(trained)
    model.calibration.maps[:] = model.calibration.maps[:, :1]  # so that no layer is likelier than any interaction
    model.save(tmp_path)
    options = {"features": inputs / "features.parquet", "layer": LAYERS[1], "prevalence": 0.001, "exclude_known": True}
    fast, exact = (ppiscale.screen(tmp_path, top=TOP, exact=each, **options) for each in (False, True))
    assert json.loads(fast.schema.metadata[b"screen"])["first_stage"]["step"] == 1
    assert not json.loads(exact.schema.metadata[b"screen"])["first_stage"]
    pd.testing.assert_frame_equal(fast.to_pandas(), exact.to_pandas(), atol=1e-5)
