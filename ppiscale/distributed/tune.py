"""A search under Ray Tune, which places the trials, keeps their processes for the next, and replaces those that die."""

import logging
import os
import sys
from collections.abc import Callable
from contextlib import ExitStack, redirect_stdout
from copy import deepcopy
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from unittest.mock import patch

import psutil
import torch
from ray import tune

from ppiscale.distributed.capacity import room_for, room_on
from ppiscale.distributed.cluster import cluster, is_private
from ppiscale.errors import InputError
from ppiscale.search.course import Course
from ppiscale.search.ledger import Outcome
from ppiscale.search.trial import Common, Order, run_trial
from ppiscale.settings.sweep import SweepSettings
from ppiscale.settings.training import TrainSettings
from ppiscale.training.fitting import Fit, Fitted
from ppiscale.training.stages import claim

log = logging.getLogger(__name__)

USUAL_BYTES = 2 * 2**30  # of a trial; keeps a machine with many cores and little memory from running too many
_TUNE = {
    "RAY_AIR_NEW_OUTPUT": "0",  # the new one prints a banner even when told to be quiet
    "TUNE_DISABLE_AUTO_CALLBACK_LOGGERS": "1",
    "TUNE_DISABLE_SIGINT_HANDLER": "1",  # or Ctrl-C would pass for the end of the search
    "TUNE_PRINT_ALL_TRIAL_ERRORS": "0",
}


@dataclass(frozen=True)
class Size:
    """Of one trial."""

    workers: int
    cpus: int  # each
    gpus: float
    at_once: int


def check_size(sweep: SweepSettings, train: TrainSettings) -> None:
    """Refuses what can be known to be impossible before Ray starts."""
    if train.engine.device == ("cpu" if sweep.gpus else "cuda") and sweep.gpus is not None:
        raise InputError(f"gpus is {sweep.gpus:g}, but engine.device is {train.engine.device}. Remove one of them.")
    if train.engine.uses_deepspeed(train.workers) and sweep.gpus not in (None, 0, 1):
        raise InputError("Workers under DeepSpeed need a whole GPU each. Set gpus to 1, or workers to 1.")
    if is_private():
        _size(sweep, train, _room_here)


def search(course: Course, train: TrainSettings, scratch: Path) -> None:
    """Runs trials until the course is over."""
    sweep, private = course.settings, is_private()
    cores = sweep.cpus * train.workers * _size(sweep, train, _room_here).at_once if private else 1
    logging.getLogger("ray.tune.analysis").setLevel(logging.ERROR)  # it misses the files of the loggers that are off
    with redirect_stdout(sys.stderr), patch.dict(os.environ, _TUNE), cluster(cores):
        size = _size(sweep, train, room_for)
        at_once = min(size.at_once, course.planned)
        if private and sweep.at_once is None:
            at_once = min(at_once, max(1, psutil.virtual_memory().available // (USUAL_BYTES * size.workers)))
        log.info("Running up to %d at a time, each on %s.", at_once, _words(size.workers, size.cpus, size.gpus))
        resources = {"cpu": size.cpus, "gpu": size.gpus}
        if train.engine.uses_deepspeed(train.workers):  # such a trial only starts its workers, and waits
            resources = {"cpu": 0, "memory": 1}
        tune.run(  # not `Tuner`, which would pickle the course with all that it refers to
            tune.with_parameters(_Trials, common=course.common, size=size),
            search_alg=_Searcher(course),
            callbacks=[_Deaths(course)],
            num_samples=-1,
            resources_per_trial=resources,
            max_concurrent_trials=at_once,
            reuse_actors=True,
            max_failures=1,  # it may be the node that died
            raise_on_failed_trial=False,
            storage_path=str(scratch),
            trial_dirname_creator=lambda trial: trial.trial_id,
            verbose=0,
        )
    if course.ledger.having("running"):
        raise RuntimeError("Ray Tune ended before its trials did. The same command goes on with them.")


def _size(sweep: SweepSettings, train: TrainSettings, room: Callable[[float, float], int]) -> Size:
    gpus = sweep.gpus
    if gpus is None:
        gpus = int(train.engine.device == "cuda" or (train.engine.device == "auto" and room(0, 1) > 0))
    fitting = room(sweep.cpus, gpus) // train.workers
    if not fitting:
        place, cure = (
            ("this machine", ", or name a cluster in RAY_ADDRESS") if room is _room_here else ("the cluster", "")
        )
        raise InputError(
            f"A trial needs {_words(train.workers, sweep.cpus, gpus)}, which {place} can never give: it has "
            f"{room(1, 0)} cores and {room(0, 1)} GPUs in all. Lower cpus, gpus or workers{cure}."
        )
    if room is _room_here and sweep.at_once is None:  # PyTorch counts the real cores that this process may use
        fitting = min(fitting, max(1, torch.get_num_threads() // (sweep.cpus * train.workers)))
    return Size(train.workers, sweep.cpus, gpus, min(fitting, sweep.at_once or fitting))


def _room_here(cpus: float, gpus: float) -> int:
    return room_on({"CPU": max(2, os.cpu_count() or 1), "GPU": torch.cuda.device_count()}, cpus, gpus)


def _words(workers: int, cpus: int, gpus: float) -> str:
    each = f"{cpus} core{'s' * (cpus > 1)}" + f" and {gpus:g} GPU" * (gpus > 0)
    return f"{workers} workers with {each} each" if workers > 1 else each


class _Searcher(tune.search.Searcher):
    """Stands between Tune and the course, whose ledger is the only state. Tune keeps all it is given as JSON."""

    def __init__(self, course: Course) -> None:
        super().__init__(metric="outcome", mode="max")
        self._course = course

    def suggest(self, trial_id: str) -> Any:
        if started := self._course.start():
            return {"number": started[0], "order": started[1].model_dump_json()}
        return self.FINISHED

    def on_trial_complete(self, trial_id: str, result: dict | None = None, error: bool = False) -> None:
        if result:
            self._course.end(result["number"], Outcome.model_validate_json(result["outcome"]))

    def save(self, checkpoint_path: str) -> None:
        Path(checkpoint_path).touch()


class _Deaths(tune.Callback):
    def __init__(self, course: Course) -> None:
        self._course = course

    def on_trial_error(self, iteration: int, trials: list[Any], trial: Any, **info: Any) -> None:
        reason = f"{trial.get_error()}\nIts process died twice. If memory ran out, lower at_once."
        self._course.end(trial.config["number"], Outcome(state="failed", reason=reason, crashed=True))


class _Trials(tune.Trainable):
    """One process, which runs trial after trial."""

    def setup(self, config: dict[str, Any], common: Common, size: Size) -> None:  # type: ignore[override]
        self._common, self._size = deepcopy(common), size  # arrays from Ray's store are read-only
        torch.set_num_threads(size.cpus)

    def reset_config(self, new_config: dict[str, Any]) -> bool:
        return True

    def step(self) -> dict[str, Any]:
        order = Order.model_validate_json(self.config["order"])
        engine = order.settings.engine.model_copy(update={"device": "cuda" if self._size.gpus else "cpu"})
        order.settings = order.settings.model_copy(update={"engine": engine})
        outcome = run_trial(self._common, order, self._run)
        torch.cuda.empty_cache()  # for the trials that share the card
        return {"number": self.config["number"], "outcome": outcome.model_dump_json(), "done": True}

    def _run(self, fit: Fit) -> Fitted:
        if not fit.on_workers:
            return fit.run()
        from ppiscale.distributed.train import fit_on_workers

        # Claimed here, because workers that waited for a lock would run into their group's timeout.
        with ExitStack() as claims:
            for stage, folder in fit.stages.items():
                claims.enter_context(claim(folder, stage))
            return fit_on_workers(fit, self._size.cpus)
