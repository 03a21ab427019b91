import json
import shutil

import mlflow.pyfunc
import pandas as pd
import pytest
from mlflow import MlflowClient

import ppiscale
from ppiscale.registry.store import Store
from tests.runs import QUICK


def test_a_run_is_logged_and_registered_once_and_loads_by_alias(inputs, trained, tmp_path, monkeypatch):
    monkeypatch.setenv("PPISCALE_HOME", str(tmp_path / "my home"))
    monkeypatch.chdir(tmp_path)
    out = shutil.copytree(trained, tmp_path / "out")
    for _ in range(2):
        ppiscale.train(inputs / "edges.tsv", features=inputs / "features.parquet", out=out, set=QUICK, register="lab")
    client = MlflowClient(Store().uri, Store().uri)
    (run,), (version,) = (
        client.search_runs([client.get_experiment_by_name("ppiscale").experiment_id]),
        client.search_model_versions(),
    )
    metrics = json.loads((out / "metrics.json").read_text())
    assert run.data.metrics["test.by_seen.one.auroc"] == metrics["test"]["by_seen"]["one"]["auroc"]
    assert run.data.params["cazi.folds"] == "5"
    losses = client.get_metric_history(run.info.run_id, "teacher.validation_loss")
    assert [each.value for each in sorted(losses, key=lambda each: each.step)] == metrics["losses"]["teacher"][
        "validation"
    ]
    assert "report.html" in [each.path for each in client.list_artifacts(run.info.run_id)]

    shutil.rmtree(out)
    client.set_registered_model_alias("lab", "best", version.version)
    pairs = pd.read_csv(inputs / "edges.tsv", sep="\t")[["source", "target"]]
    expected = ppiscale.predict(trained, pairs)
    assert ppiscale.predict("models:/lab@best", pairs) == ppiscale.predict("models:/lab/1", pairs) == expected
    pd.testing.assert_frame_equal(mlflow.pyfunc.load_model(version.source).predict(pairs), expected.to_pandas())
    with pytest.raises(ppiscale.InputError, match="worst"):
        ppiscale.predict("models:/lab@worst", pairs)
    assert [file.name for file in tmp_path.iterdir()] == ["my home"]


def test_bad_edges_are_refused_before_the_store_is_opened(tmp_path, monkeypatch):
    monkeypatch.setattr(Store, "__init__", lambda store: pytest.fail("opened"))
    (edges := tmp_path / "edges.tsv").write_text("source\ttarget\nA\t\n")
    with pytest.raises(ppiscale.InputError, match="line 2"):
        ppiscale.train(edges, model="degree", out=tmp_path / "out")


def test_a_store_that_cannot_be_used_stops_the_run_before_training(inputs, tmp_path, monkeypatch):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", "nonsense://name:secret@store")
    with pytest.raises(ppiscale.InputError, match="MLflow at nonsense://store") as error:
        ppiscale.train(inputs / "edges.tsv", model="degree", out=tmp_path / "out")
    assert "secret" not in str(error.value)
    assert not (tmp_path / "out").exists()
