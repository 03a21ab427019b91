"""A sweep in MLflow: a child run for each trial, under the run of the sweep's folder."""

import logging
from collections.abc import Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from ppiscale.errors import InputError
from ppiscale.registry.store import Store, own_run

log = logging.getLogger(__name__)

Row = Mapping[str, Any]  # of `trials.parquet`
STATUS = {"complete": "FINISHED", "stopped": "KILLED", "failed": "FAILED"}
LONGEST_TAG = 4000


class TrialLog:
    def __init__(self, store: Store, manifest: Mapping[str, Any], folder: Path) -> None:
        self._store, self._manifest, self._folder = store, manifest, folder
        self._rows: dict[str, Row] = {}  # not yet known to be in MLflow
        self._down = False

    @contextmanager
    def live(self) -> Iterator[Any]:
        """Yields a function that logs rows in the background, so that a store that is down holds up no trial."""
        thread = ThreadPoolExecutor(1)

        def add(rows: Iterable[Row]) -> None:
            self._add(rows)
            thread.submit(self._try)

        try:
            yield add
        finally:
            thread.shutdown(cancel_futures=True)

    def complete(self, rows: Iterable[Row]) -> None:
        """Logs those that are not there yet, and waits for a store that is down."""
        self._add(rows)
        self._store.insist(self._write, self._folder)

    def fail(self) -> None:
        self._try("FAILED")

    def _add(self, rows: Iterable[Row]) -> None:
        self._rows.update({f"{row['trial']}@{_milliseconds(row)}": row for row in rows})

    def _try(self, status: str | None = None) -> None:
        try:
            self._store.write(lambda client, experiment: self._write(client, experiment, status))
            self._down = False
        except InputError as error:
            if not self._down:
                log.warning("The trials will be logged later. %s", error)
            self._down = True

    def _write(self, client: Any, experiment: str, status: str | None = None) -> None:
        parent = own_run(client, experiment, self._manifest, self._folder.name).run_id
        for key, row in self._rows.copy().items():
            tags = {"mlflow.parentRunId": parent, "ppiscale_trial": f"{self._manifest['id']}/{key}"}
            found = client.search_runs([experiment], f"tags.ppiscale_trial = '{tags['ppiscale_trial']}'")
            run = (
                found[0] if found else client.create_run(experiment, _milliseconds(row), tags, f"trial {row['trial']}")
            )
            if run.info.status == "RUNNING":
                self._fill(client, run.info.run_id, row)
            del self._rows[key]
        if status:
            client.set_terminated(parent, status)

    def _fill(self, client: Any, run: str, row: Row) -> None:
        from mlflow.entities import Metric, Param, RunTag

        figures = {name.replace("val_", "val."): row[name] for name in row if name.startswith(("val_", "score"))}
        started = _milliseconds(row)
        client.log_batch(
            run,
            [Metric(name, value, started, 0) for name, value in figures.items() if value is not None],
            [Param(name, str(row[name])) for name, _ in self._manifest["settings"]["sweep"]["space"]],
            [RunTag(name, row[name][-LONGEST_TAG:]) for name in ("state", "reason") if row[name]],
        )
        client.set_terminated(run, STATUS[row["state"]], started + round(1000 * row["seconds"]))


def _milliseconds(row: Row) -> int:
    return int(row["started"].timestamp() * 1000)
