"""MLflow's store, which is the one that `MLFLOW_TRACKING_URI` names or SQLite at home, and the runs logged in it."""

import json
import logging
import os
import re
import textwrap
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, nullcontext
from pathlib import Path
from time import monotonic, sleep
from typing import Any

from filelock import FileLock

from ppiscale.errors import InputError
from ppiscale.files import home
from ppiscale.imports import importing
from ppiscale.registry.versions import add_version
from ppiscale.settings.base import flatten

log = logging.getLogger(__name__)

ARTIFACTS = {
    "train": ("manifest.json", "metrics.json", "report.html"),
    "sweep": ("manifest.json", "sweep.json", "report.html", "trials.parquet", "best.yaml", "best/metrics.json"),
}
USUAL_WAIT, LONGEST_PAUSE = 120, 30  # seconds, in offering finished work to a store that is down
LOOKUP_PATIENCE, RUN_PATIENCE = 5, 30  # seconds, for a store's first answer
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
        with importing():
            import mlflow

        self._own = not mlflow.is_tracking_uri_set() and not os.environ.get("MLFLOW_TRACKING_URI")
        self.uri = f"sqlite:///{home() / 'mlflow.db'}" if self._own else mlflow.get_tracking_uri()
        self._registry_uri = self.uri if self._own else mlflow.get_registry_uri()
        if not (wait := os.environ.get("PPISCALE_MLFLOW_WAIT") or str(USUAL_WAIT)).isdecimal():
            raise InputError(f"PPISCALE_MLFLOW_WAIT is {wait!r}. Give a whole number of seconds.")
        self._wait = int(wait)

    def check(self) -> None:
        """So that a store that cannot be reached stops a run before training, not after."""
        self._knock(RUN_PATIENCE)
        self.write(lambda client, experiment: None)

    @contextmanager
    def lookup(self) -> Iterator[Any]:
        """Yields a client of a store that exists, or fails within seconds."""
        self._knock(LOOKUP_PATIENCE, must_exist=True)
        with self._client() as client:
            yield client

    @property
    def is_empty(self) -> bool:
        """Whether it is the default store, and nothing has made that yet."""
        return self._own and not (home() / "mlflow.db").exists()

    def __str__(self) -> str:
        return _without_password(self._registry_uri)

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
                version = add_version(client, run, register, model or folder, manifest, metrics)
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

    def _knock(self, seconds: int, must_exist: bool = False) -> None:
        """One try, where MLflow's client would go on for minutes."""
        with self._explained():
            for uri in dict.fromkeys([self.uri, self._registry_uri]):
                if uri.startswith(("http:", "https:")):
                    _knock_at_server(uri, seconds)
                elif uri.startswith(("sqlite", "postgresql", "mysql", "mssql")):
                    _knock_at_database(uri, seconds, must_exist)

    @contextmanager
    def _client(self) -> Iterator[Any]:
        from mlflow import MlflowClient

        # Two runs that both create or write an SQLite store would trip over each other.
        with self._explained(), FileLock(home() / "mlflow.lock") if self.uri.startswith("sqlite:") else nullcontext():
            with importing():
                client = MlflowClient(self.uri, self._registry_uri)
            yield client

    @contextmanager
    def _explained(self) -> Iterator[None]:
        with importing():
            from mlflow import MlflowException
            from sqlalchemy.exc import SQLAlchemyError
        try:
            yield
        except (MlflowException, SQLAlchemyError, OSError, ImportError) as error:  # the last: a database's driver
            where = _without_password(self.uri)
            if not _may_pass(error):
                raise InputError(f"MLflow at {where}: {_briefly(error)}") from None
            raise StoreDownError(
                f"MLflow at {where} cannot be reached or used ({_briefly(_cause(error))}). "
                "Check MLFLOW_TRACKING_URI, and that the store is up."
            ) from None

    def _experiment(self, client: Any) -> str:
        name = os.environ.get("MLFLOW_EXPERIMENT_NAME") or "ppiscale"
        if experiment := client.get_experiment_by_name(name):
            return experiment.experiment_id
        served = self.uri.startswith(("http", "databricks"))  # otherwise MLflow would write to the working folder
        return client.create_experiment(name, None if served else (home() / "mlflow-artifacts").as_uri())


def _knock_at_server(uri: str, seconds: int) -> None:
    """With a question for its database, which `/health` would not ask. Any answer but a fault will do."""
    from mlflow.utils.credentials import get_default_host_creds
    from mlflow.utils.rest_utils import http_request

    question = "/api/2.0/mlflow/experiments/get?experiment_id=0"
    http_request(get_default_host_creds(uri), question, "GET", max_retries=0, timeout=seconds)


def _knock_at_database(uri: str, seconds: int, must_exist: bool) -> None:
    from sqlalchemy import NullPool, create_engine, make_url
    from sqlalchemy.exc import ArgumentError

    try:
        address = make_url(uri)
    except ArgumentError:
        fault = "it is no database's address, or its port is no number"
        raise InputError(f"MLflow at {_without_password(uri)}: {fault}. Correct that address.") from None
    if uri.startswith("sqlite"):
        file = Path(address.database or "")
        if must_exist and not file.is_file():  # MLflow would make an empty one
            raise InputError(f"MLflow at {uri}: there is no such file. Correct MLFLOW_TRACKING_URI.")
        file.parent.mkdir(parents=True, exist_ok=True)
    wait = {"timeout" if uri.startswith(("sqlite", "mssql")) else "connect_timeout": seconds}
    create_engine(address, poolclass=NullPool, connect_args=wait).connect().close()


def _without_password(text: str) -> str:
    return re.sub(r"//[^/]*@", "//", text)


def _cause(error: BaseException) -> BaseException:
    """The innermost, such as `Connection refused`."""
    while inner := error.__cause__ or error.__context__:
        error = inner
    return error


def _briefly(error: BaseException) -> str:
    """MLflow quotes a wrong server's whole page."""
    return textwrap.shorten(_without_password(str(error)), 400, placeholder=" ...") or type(error).__name__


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
