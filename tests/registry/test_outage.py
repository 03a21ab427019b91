"""A tracking server, and what happens when it goes down."""

import threading

import pytest
from mlflow import MlflowClient
from werkzeug.serving import make_server

import ppiscale
from ppiscale.registry import store
from ppiscale.registry.store import Store
from tests.search.serial import search


class Server:
    """MLflow's own application, on loopback."""

    def __init__(self, application):
        self._application, self.port = application, 0
        self.requests_left = None  # after which it answers as a gateway does whose server has gone

    def __call__(self, environment, respond):
        if self.requests_left == 0:
            # Werkzeug would read an unread body until the client closes, while the client waits for the reply's end.
            environment["wsgi.input"].read(int(environment.get("CONTENT_LENGTH") or 0))
            respond("503 Service Unavailable", [("Content-Length", "0")])
            return []
        self.requests_left = self.requests_left and self.requests_left - 1
        return self._application(environment, respond)

    def start(self):
        self._server = make_server("127.0.0.1", self.port, self)
        self.port, self.requests_left = self._server.port, None
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()

    def stop(self):
        self._server.shutdown()
        self._server.server_close()


@pytest.fixture
def server(tmp_path, monkeypatch):
    import mlflow.server
    from mlflow.server import handlers
    from mlflow.store.tracking.sqlalchemy_store import SqlAlchemyStore

    Store().check()
    # Given ready, because in making its own the server would point this process's clients past itself.
    monkeypatch.setattr(handlers, "_tracking_store", SqlAlchemyStore(Store().uri, (tmp_path / "artifacts").as_uri()))
    (server := Server(mlflow.server.app)).start()
    for name, value in {
        "MLFLOW_TRACKING_URI": f"http://127.0.0.1:{server.port}",
        "MLFLOW_EXPERIMENT_NAME": tmp_path.name,
        "MLFLOW_HTTP_REQUEST_MAX_RETRIES": "0",
        "no_proxy": "127.0.0.1",
    }.items():
        monkeypatch.setenv(name, value)
    yield server
    server.stop()


def after_the_check(monkeypatch, action):
    check = Store.check
    monkeypatch.setattr(Store, "check", lambda self: (check(self), action()))


def assert_logged_once(tmp_path, metrics):
    client = MlflowClient()
    (run,) = client.search_runs([client.get_experiment_by_name(tmp_path.name).experiment_id])
    assert (run.info.status, run.data.metrics["test.auroc"]) == ("FINISHED", metrics["test"]["auroc"])
    assert len(client.get_metric_history(run.info.run_id, "test.auroc")) == 1
    assert {each.path for each in client.list_artifacts(run.info.run_id)} == set(store.ARTIFACTS["train"])


def test_a_server_that_keeps_the_files_is_a_registry(inputs, tmp_path, monkeypatch, server):
    from mlflow.server import handlers
    from mlflow.store.artifact.local_artifact_repo import LocalArtifactRepository
    from mlflow.store.model_registry.sqlalchemy_store import SqlAlchemyStore

    monkeypatch.setattr(handlers, "_model_registry_store", SqlAlchemyStore(handlers._tracking_store.db_uri))
    monkeypatch.setattr(handlers, "_artifact_repo", LocalArtifactRepository(str(tmp_path / "kept")))
    monkeypatch.setenv("_MLFLOW_SERVER_SERVE_ARTIFACTS", "true")
    MlflowClient().create_experiment(tmp_path.name, "mlflow-artifacts:/lab")
    ppiscale.train(edges := inputs / "edges.tsv", model="degree", out=tmp_path / "out", register="far away")
    assert ppiscale.models.promote("far away/latest", "best")["location"].startswith("mlflow-artifacts:")
    assert [(each["version"], each["aliases"]) for each in ppiscale.models.list("far away")] == [(1, ["best"])]
    assert ppiscale.predict("models:/far away@best", edges) == ppiscale.predict(tmp_path / "out", edges)
    with pytest.raises(ppiscale.InputError, match="has no model 'near'"):
        ppiscale.predict("models:/near@best", edges)
    server.requests_left = 0
    with pytest.raises(ppiscale.InputError, match=r"cannot be reached .*503"):
        ppiscale.predict("models:/far away@best", edges)


def test_a_run_waits_for_a_server_that_comes_back(inputs, tmp_path, monkeypatch, server):
    pauses = []

    def pause(seconds):
        pauses.append(seconds)
        if len(pauses) == 3:
            server.start()

    after_the_check(monkeypatch, server.stop)
    monkeypatch.setattr(store, "sleep", pause)
    metrics = ppiscale.train(inputs / "edges.tsv", model="degree", out=tmp_path / "out")
    assert pauses == [1, 2, 4]
    assert_logged_once(tmp_path, metrics)


def test_the_same_command_completes_what_an_outage_cut_short(inputs, tmp_path, monkeypatch, server):
    monkeypatch.setenv("PPISCALE_MLFLOW_WAIT", "0")
    after_the_check(monkeypatch, lambda: setattr(server, "requests_left", 4))
    with pytest.raises(ppiscale.InputError, match="is whole: the same command logs it later"):
        ppiscale.train(inputs / "edges.tsv", model="degree", out=tmp_path / "out")
    model, server.requests_left = (tmp_path / "out" / "model.json").stat(), None
    (half,) = MlflowClient().search_runs([MlflowClient().get_experiment_by_name(tmp_path.name).experiment_id])
    assert half.info.status == "RUNNING"
    assert_logged_once(tmp_path, ppiscale.train(inputs / "edges.tsv", model="degree", out=tmp_path / "out"))
    assert (tmp_path / "out" / "model.json").stat().st_mtime_ns == model.st_mtime_ns


def test_a_sweeps_trials_are_all_logged_once_the_server_is_back(inputs, tmp_path, monkeypatch, server):
    monkeypatch.setattr("ppiscale.workflows.sweep.search", search)
    after_the_check(monkeypatch, lambda: setattr(server, "requests_left", 5))
    monkeypatch.setattr(store, "sleep", lambda seconds: setattr(server, "requests_left", None))
    spec = {"train": {"edges": inputs / "edges.tsv", "model": "degree"}, "space": {"baselines.width": [2, 3, 4]}}
    ppiscale.sweep(spec, tmp_path / "out")
    runs = MlflowClient().search_runs([MlflowClient().get_experiment_by_name(tmp_path.name).experiment_id])
    assert sorted((run.info.run_name, run.info.status) for run in runs) == [
        (name, "FINISHED") for name in ("out", "trial 0", "trial 1", "trial 2")
    ]
