"""`models list | show | promote`, and `models:/` as a MODEL."""

import json
import shutil
import socket
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import mlflow.pyfunc
import pandas as pd
import pytest
from click.testing import CliRunner
from mlflow import MlflowClient
from mlflow.models import ModelSignature
from mlflow.types import ColSpec, Schema

import ppiscale
from ppiscale.cli import main
from ppiscale.files import sha256, write_json
from ppiscale.registry import lookup, store
from ppiscale.registry.store import Store
from ppiscale.scoring.trained import FILES
from tests.runs import pairs_frame

STORED = Path(__file__).parents[1] / "stored"
PAIRS = pairs_frame(("SYN0000", "SYN0001"), ("SYN0007", "SYN0003"), ("SYN0020", "SYN0100"))


@pytest.fixture(scope="module", autouse=True)
def shelf(register, trained, degree):
    register(trained, "shelf")
    register(degree, "shelf")
    ppiscale.models.promote("shelf/1", "first")


@pytest.fixture
def client():
    return MlflowClient(Store().uri, Store().uri)


def command(*arguments):
    return CliRunner().invoke(main, list(map(str, arguments)))


def test_a_version_shows_what_it_was_trained_on_and_how_well(inputs, trained):
    shown, metrics = ppiscale.models.show("models:/shelf@first"), json.loads((trained / "metrics.json").read_text())
    assert (shown["uri"], shown["split"], shown["encoders"]) == ("models:/shelf/1", "mixed", ["protein-kmers:2:64"])
    assert [each["sha256"] for each in shown["inputs"]] == [
        sha256(inputs / "edges.tsv"),
        sha256(inputs / "features.parquet"),
    ]
    assert shown["metrics"]["test"]["by_seen"]["one"]["auroc"] == metrics["test"]["by_seen"]["one"]["auroc"]
    assert ppiscale.models.list("shelf") == [ppiscale.models.show("shelf"), shown]
    assert shown in ppiscale.models.list()
    assert json.loads(command("models", "show", "shelf/1", "--json").stdout) == shown
    for printed in (command("models", "list"), command("models", "show", "shelf@first")):
        for fact in ("first", "mixed", f"{metrics['test']['auroc']:.3f}", sha256(inputs / "edges.tsv")[:8], "kmers"):
            assert fact in printed.stdout


def test_an_alias_moves_by_command_and_by_job(trained, degree, tmp_path):
    assert command("models", "promote", "shelf@first", "best").stdout == "models:/shelf@best is version 1.\n"
    assert ppiscale.predict("models:/shelf@best", PAIRS) == ppiscale.predict(trained, PAIRS)
    (job := tmp_path / "job.yaml").write_text("command: models promote\nmodel: models:/shelf/2\nalias: best")
    assert command("run", job).stdout == "models:/shelf@best is version 2. It was version 1.\n"
    for uri in ("models:/shelf@best", "models:/shelf/2", "models:/shelf/latest", "models:/shelf@latest"):
        assert ppiscale.predict(uri, PAIRS) == ppiscale.predict(degree, PAIRS)
    assert ppiscale.run(job, {"model": "shelf/1"})["previous"] == 2


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("show shelv", "has no model 'shelv'. Did you mean 'shelf'?"),
        ("list zzz", "has no model 'zzz'. It has '"),
        ("show shelf@worst", "has no alias 'worst'. It has '"),
        ("show shelf/3", "has no version 3. Its newest is 2."),
        ("show shelf/0", "must be written"),
        ("promote shelf best", "must be written"),
        ("promote shelf/1 v2", "cannot be an alias"),
        ("promote shelf/1 a.b", "cannot be an alias"),
    ],
)
def test_what_is_not_there_is_exit_2_with_one_message(arguments, message):
    done = command("models", *arguments.split())
    assert (done.exit_code, done.stdout, done.stderr.count("\n")) == (2, "", 1)
    assert message in done.stderr


def test_a_lookup_makes_no_store(tmp_path, monkeypatch):
    monkeypatch.setenv("PPISCALE_HOME", str(tmp_path))
    assert ppiscale.models.list() == []
    with pytest.raises(ppiscale.InputError, match="There is no registry at"):
        ppiscale.predict("models:/shelf/1", PAIRS)
    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"sqlite:///{tmp_path}/misspelt/mlflow.db")
    with pytest.raises(ppiscale.InputError, match="there is no such file"):
        ppiscale.models.list()
    assert not any(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("uri", "message"), [("sqlite:///{}", "not a database"), ("postgresql://127.0.0.1:port/lab", "port is no number")]
)
def test_a_wrong_address_is_one_line(tmp_path, monkeypatch, uri, message):
    (tmp_path / "notes").write_text("These are somebody's notes.")
    monkeypatch.setenv("MLFLOW_TRACKING_URI", uri.format(tmp_path / "notes"))
    done = command("models", "list")
    assert (done.exit_code, done.stderr.count("\n")) == (2, 1)
    assert message in done.stderr


@pytest.mark.parametrize("scheme", ["http", "postgresql+psycopg2"])
@pytest.mark.parametrize("listens", [False, True], ids=["refusing", "silent"])
def test_an_unreachable_registry_is_tried_once(scheme, listens, monkeypatch):
    monkeypatch.setattr(store, "LOOKUP_PATIENCE", 1)
    monkeypatch.setattr("time.sleep", lambda seconds: pytest.fail("it waits for another try"))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with socket.socket() as own:
        own.bind(("127.0.0.1", 0))
        if listens:
            own.listen()
        monkeypatch.setenv("MLFLOW_TRACKING_URI", f"{scheme}://name:secret@127.0.0.1:{own.getsockname()[1]}/lab")
        with pytest.raises(ppiscale.InputError, match=r"cannot be reached or used \(.*(refused|time)") as error:
            ppiscale.predict("models:/shelf@first", PAIRS)
    assert "secret" not in str(error.value)


def test_a_damaged_or_later_version_is_named_and_not_promoted(register, degree):
    data = register(degree, "spoilt") / "data" / "ppiscale"

    def refused(message):
        for use in (lambda uri: ppiscale.predict(uri, PAIRS), lambda uri: ppiscale.models.promote(uri, "best")):
            with pytest.raises(ppiscale.InputError, match=f"models:/spoilt/1 {message}"):
                use("models:/spoilt/1")

    weights = (data / "model.safetensors").read_bytes()
    (data / "model.safetensors").write_bytes(weights[:-1] + bytes([weights[-1] ^ 1]))
    refused("is damaged")
    with pytest.raises(ppiscale.InputError, match="is damaged"):
        mlflow.pyfunc.load_model(data.parents[1])
    (data / "model.safetensors").write_bytes(weights)
    write_json(data / "model.json", json.loads((data / "model.json").read_text()) | {"format_version": 99})
    refused("is of a later ppiscale")
    (data / "model.safetensors").unlink()
    refused("is damaged: it has no model.safetensors")
    shutil.rmtree(data)
    refused("is not a ppiscale model, or its files are gone")
    assert ppiscale.models.show("spoilt")["aliases"] == []
    assert ppiscale.predict("models:/shelf/2", PAIRS) == ppiscale.predict(degree, PAIRS)  # of the same run


def test_a_promotion_in_the_middle_of_a_lookup_does_not_reach_it(trained, client, monkeypatch):
    client.set_registered_model_alias("shelf", "moving", "1")
    download = lookup.Registry._download

    def promoted_first(*arguments):
        client.set_registered_model_alias("shelf", "moving", "2")
        return download(*arguments)

    monkeypatch.setattr(lookup.Registry, "_download", promoted_first)
    assert ppiscale.predict("models:/shelf@moving", PAIRS) == ppiscale.predict(trained, PAIRS)


def test_lookups_during_promotions_give_one_whole_version(trained, degree, client):
    expected, done = [ppiscale.predict(folder, PAIRS) for folder in (trained, degree)], threading.Event()

    def flip():
        while not done.wait(0.02):
            for version in "21":  # as another machine would, without this one's lock
                client.set_registered_model_alias("shelf", "busy", version)
                done.wait(0.02)

    client.set_registered_model_alias("shelf", "busy", "1")
    with ThreadPoolExecutor(1) as pool:
        flipping, met = pool.submit(flip), []
        try:
            while (len(met) < 20 or len(set(met)) < 2) and not flipping.done():
                met.append(expected.index(ppiscale.predict("models:/shelf@busy", PAIRS)))
        finally:
            done.set()
    flipping.result()


def test_a_version_as_release_0_2_registered_it_still_works(client, tmp_path, monkeypatch):
    run, old = ppiscale.models.show("shelf/1")["run_id"], STORED / "model-1" / "cazi"
    (data := tmp_path / "ppiscale").mkdir()
    for name in FILES:
        shutil.copy(old / name, data)
    mlflow.pyfunc.save_model(
        tmp_path / "model",
        loader_module="ppiscale.registry.pyfunc",
        data_path=str(data),
        signature=ModelSignature(Schema([ColSpec("string", "source"), ColSpec("string", "target")])),
        pip_requirements=["mlflow"],
    )
    client.create_registered_model("old")
    client.create_model_version("old", (tmp_path / "model").as_uri(), run)
    known = json.loads((old / "model.json").read_text())["entities"]
    expected = pd.read_csv(old / "scores.tsv", sep="\t", keep_default_na=False)
    expected = expected[expected.source.isin(known) & expected.target.isin(known)].reset_index(drop=True)
    pairs = expected[["source", "target"]]
    for scores in (
        ppiscale.predict("models:/old/1", pairs).to_pandas(),
        mlflow.pyfunc.load_model(tmp_path / "model").predict(pairs),
    ):
        pd.testing.assert_frame_equal(scores, expected, check_dtype=False, atol=1e-4)
    shown = ppiscale.models.promote("old/1", "kept")
    assert (shown["entities"], shown["metrics"]) == (len(known), ppiscale.models.show("shelf/1")["metrics"])


def test_another_programs_model_is_listed_but_not_loaded(client, tmp_path):
    client.create_registered_model("it's foreign")
    client.create_model_version("it's foreign", tmp_path.as_uri())
    assert [each["uri"] for each in ppiscale.models.list("it's foreign")] == ["models:/it's foreign/1"]
    assert "it's foreign" in command("models", "list").stdout
    assert command("models", "show", "it's foreign").exit_code == 0
    with pytest.raises(ppiscale.InputError, match="is not a ppiscale model"):
        ppiscale.predict("models:/it's foreign/1", PAIRS)


def test_ppiscale_runs_none_of_a_models_code(register, degree):
    package = register(degree, "tampered")
    (package / "code" / "trap.py").write_text("raise SystemExit('this ran')")
    (package / "MLmodel").write_text((package / "MLmodel").read_text().replace("ppiscale.registry.pyfunc", "trap"))
    assert ppiscale.predict("models:/tampered/1", PAIRS) == ppiscale.predict(degree, PAIRS)
    with pytest.raises(SystemExit, match="this ran"):
        mlflow.pyfunc.load_model(package)
