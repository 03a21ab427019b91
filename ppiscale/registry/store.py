"""MLflow's tracking store and model registry: the one that `MLFLOW_TRACKING_URI` names, or SQLite at home."""

import json
import logging
import os
import re
import shutil
import tempfile
import warnings
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, nullcontext
from pathlib import Path
from time import monotonic, sleep
from typing import Any

from filelock import FileLock

from ppiscale.errors import InputError
from ppiscale.files import home
from ppiscale.scoring.trained import FILES, Trained
from ppiscale.settings.base import flatten

log = logging.getLogger(__name__)

ARTIFACTS = {
    "train": ("manifest.json", "metrics.json", "report.html"),
    "sweep": ("manifest.json", "sweep.json", "report.html", "trials.parquet", "best.yaml", "best/metrics.json"),
}
USUAL_WAIT, LONGEST_PAUSE = 120, 30  # seconds, in offering finished work to a store that is down
_DATA = "ppiscale"  # the model's files are in `data/ppiscale` of an MLflow model
_QUIET = {
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR": "false",
    "MLFLOW_LOGGING_LEVEL": "ERROR",
    "MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT": "true",
    "MLFLOW_HTTP_REQUEST_MAX_RETRIES": "3",  # its own seven wait four minutes for a server that is down
}


class StoreDownError(InputError):
    """The store did not answer, or not properly. It may later."""


def check_name(name: str) -> None:
    if not re.fullmatch(r"\w[\w. -]{0,199}(?<! )", name):
        raise InputError(f"--register {name!r}: use up to 200 letters, digits, dots, hyphens, underscores and spaces.")


class Store:
    def __init__(self) -> None:
        for name, value in _QUIET.items():
            os.environ.setdefault(name, value)
        import mlflow

        self._own = not mlflow.is_tracking_uri_set() and not os.environ.get("MLFLOW_TRACKING_URI")
        self.uri = f"sqlite:///{home() / 'mlflow.db'}" if self._own else mlflow.get_tracking_uri()
        self._registry_uri = self.uri if self._own else mlflow.get_registry_uri()
        if not (wait := os.environ.get("PPISCALE_MLFLOW_WAIT") or str(USUAL_WAIT)).isdecimal():
            raise InputError(f"PPISCALE_MLFLOW_WAIT is {wait!r}. Give a whole number of seconds.")
        self._wait = int(wait)

    def check(self) -> None:
        """So that a store that cannot be reached stops a run before training, not after."""
        self.write(lambda client, experiment: None)

    def log(self, folder: Path, metrics: dict[str, Any], register: str | None, model: Path | None = None) -> None:
        """Logs the finished run in `folder`, and registers it: each once, however often it is asked.

        `model` is the folder of a sweep's winner.
        """
        manifest = json.loads((folder / "manifest.json").read_bytes())

        def write(client: Any, experiment: str) -> None:
            run = own_run(client, experiment, manifest, folder.name)
            if run.status != "FINISHED":
                _fill_run(client, run, folder, manifest, metrics)
            if register is not None:
                version = _register(client, run.run_id, model or folder, register)
                log.info("Registered as models:/%s/%s.", register, version)

        self.insist(write, folder)

    def write(self, action: Callable[[Any, str], None]) -> None:
        """Calls `action` with a client and the experiment's id."""
        with self._client() as client:
            action(client, self._experiment(client))

    def insist(self, action: Callable[[Any, str], None], folder: Path) -> None:
        """`write`, again and again while the store is down. So `action` must skip what it has done before."""
        deadline, pause = monotonic() + self._wait, 1
        while True:
            try:
                return self.write(action)
            except InputError as error:
                left = deadline - monotonic()
                if not isinstance(error, StoreDownError) or left <= 0:
                    raise InputError(
                        f"{error} The model in {folder} is whole: the same command logs it later."
                    ) from None
            log.warning("MLflow does not answer. %s is whole; trying for %.0f s more to log it.", folder, left)
            sleep(min(pause, left))
            pause = min(2 * pause, LONGEST_PAUSE)

    def load(self, uri: str) -> Trained:
        from mlflow.artifacts import download_artifacts

        named = re.fullmatch(r"models:/([^/@]+)(?:@([^/]+)|/([1-9]\d*))", uri)
        if not named:
            raise InputError(f"{uri} must be written models:/NAME/VERSION or models:/NAME@ALIAS.")
        name, alias, version = named.groups()
        # Resolved here, because MLflow's own lookup asks its default store, and creates one in the working folder.
        with self._client() as client, tempfile.TemporaryDirectory() as scratch:
            version = version or client.get_model_version_by_alias(name, alias).version
            place = f"{client.get_model_version_download_uri(name, version)}/data/{_DATA}"
            return Trained.load(Path(download_artifacts(place, dst_path=scratch, tracking_uri=self.uri)))

    @contextmanager
    def _client(self) -> Iterator[Any]:
        from mlflow import MlflowClient, MlflowException
        from sqlalchemy.exc import SQLAlchemyError

        try:
            # Two runs that both create or write an SQLite store would trip over each other.
            with FileLock(home() / "mlflow.lock") if self.uri.startswith("sqlite:") else nullcontext():
                yield MlflowClient(self.uri, self._registry_uri)
        except (MlflowException, SQLAlchemyError, OSError) as error:
            where = re.sub(r"//[^/]*@", "//", self.uri)  # without its password
            kind = StoreDownError if _may_pass(error) else InputError
            raise kind(f"MLflow at {where}: {str(error).replace(self.uri, where)}") from None

    def _experiment(self, client: Any) -> str:
        name = os.environ.get("MLFLOW_EXPERIMENT_NAME") or "ppiscale"
        if experiment := client.get_experiment_by_name(name):
            return experiment.experiment_id
        served = self.uri.startswith(("http", "databricks"))  # otherwise MLflow would write to the working folder
        return client.create_experiment(name, None if served else (home() / "mlflow-artifacts").as_uri())


def _may_pass(error: Exception) -> bool:
    from mlflow import MlflowException
    from requests import RequestException
    from sqlalchemy.exc import OperationalError

    if isinstance(error, MlflowException):  # a failed connection has the code of an internal error
        return error.get_http_status_code() >= 500
    return isinstance(error, RequestException | OperationalError)


def own_run(client: Any, experiment: str, manifest: Mapping[str, Any], name: str) -> Any:
    """The `RunInfo` of an output folder's run, which is created if there is none."""
    for run in client.search_runs([experiment], f"tags.ppiscale_id = '{int(manifest['id'], 16):032x}'"):
        return run.info
    tags = {"ppiscale_id": manifest["id"], "synthetic": str(manifest["synthetic"])}
    tags |= {f"sha256.{each['role']}.{at}": str(each["sha256"]) for at, each in enumerate(manifest["inputs"])}
    return client.create_run(experiment, tags=tags, run_name=name).info


def _fill_run(client: Any, info: Any, folder: Path, manifest: dict[str, Any], metrics: dict[str, Any]) -> None:
    from mlflow.entities import Metric, Param

    figures = flatten({name: metrics[name] for name in ("val", "test", "baselines") if name in metrics})
    logged = [
        Metric(name, value, info.start_time, 0)
        for name, value in figures
        if value is not None and ".layers." not in name  # layers' names are free text, which MLflow's are not
    ]
    for stage, losses in metrics["losses"].items():
        for kind in ("training", "validation"):
            points = zip(losses["steps"], losses[kind], strict=False)
            logged += [Metric(f"{stage}.{kind}_loss", loss, info.start_time, step) for step, loss in points]
    settings = dict(flatten(manifest["settings"])) | manifest.get("best", {})
    client.log_batch(info.run_id, logged, [Param(name, str(value)) for name, value in settings.items()])
    for name in ARTIFACTS[manifest["command"]]:
        client.log_artifact(info.run_id, str(folder / name))
    client.set_terminated(info.run_id)


def _register(client: Any, run: str, folder: Path, name: str) -> str:
    import mlflow.pyfunc
    from mlflow.models import ModelSignature
    from mlflow.types import ColSpec, Schema

    for version in client.search_model_versions(f"name = '{name}' and run_id = '{run}'"):
        return version.version
    with tempfile.TemporaryDirectory() as scratch, warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".*input example")
        (data := Path(scratch, _DATA)).mkdir()
        for file in FILES:
            shutil.copy(folder / file, data)
        mlflow.pyfunc.save_model(
            Path(scratch, "model"),
            loader_module="ppiscale.registry.pyfunc",
            data_path=str(data),
            signature=ModelSignature(Schema([ColSpec("string", "source"), ColSpec("string", "target")])),
            pip_requirements=["mlflow"],  # and ppiscale, which is not on PyPI: the name there could be anyone's
        )
        client.log_artifacts(run, str(Path(scratch, "model")), "model")
    if not client.search_registered_models(f"name = '{name}'"):
        client.create_registered_model(name)
    return client.create_model_version(name, f"{client.get_run(run).info.artifact_uri}/model", run).version
