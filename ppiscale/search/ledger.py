"""The record of a sweep's trials: a small file for each, replaced whole, from which a killed sweep goes on."""

import shutil
from pathlib import Path
from typing import Any, Literal

import pydantic

from ppiscale.errors import InputError
from ppiscale.files import write_json

FORMAT_VERSION = 1


class Outcome(pydantic.BaseModel):
    state: Literal["running", "complete", "stopped", "failed"] = "running"
    scores: list[float] = []  # of the seeds that were fitted
    figures: dict[str, float | None] = {}  # validation's, as means over those seeds
    curves: dict[str, list[float]] = {}  # of the first seed; see `training.stopping`
    reason: str | None = None  # why it stopped or failed
    crashed: bool = False  # failed with another error than one that the user can cure
    seconds: float = 0

    @property
    def score(self) -> float | None:
        return sum(self.scores) / len(self.scores) if self.state == "complete" else None


class Trial(pydantic.BaseModel):
    format_version: int = FORMAT_VERSION
    number: int
    point: dict[str, Any]
    started: pydantic.AwareDatetime
    elapsed: float  # seconds of searching when this was last written, over all attempts
    outcome: Outcome = Outcome()


class Ledger:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self.trials = {trial.number: trial for trial in map(_read, sorted(folder.glob("*.json")))}

    def record(self, trial: Trial) -> None:
        write_json(self._file(trial), trial.model_dump(mode="json"))
        self.trials[trial.number] = trial

    def forget(self, trial: Trial) -> None:
        self.clear_work(trial)
        self._file(trial).unlink()
        del self.trials[trial.number]

    def having(self, *states: str) -> list[Trial]:
        return [trial for _, trial in sorted(self.trials.items()) if trial.outcome.state in states]

    def work(self, trial: Trial) -> Path:
        """The folder of its own checkpoints and its model."""
        return self._file(trial).with_suffix("")

    def clear_work(self, trial: Trial) -> None:
        shutil.rmtree(self.work(trial), ignore_errors=True)

    def _file(self, trial: Trial) -> Path:
        return self._folder / f"{trial.number:04}.json"


def _read(path: Path) -> Trial:
    try:
        trial = Trial.model_validate_json(path.read_bytes())
    except pydantic.ValidationError:
        raise InputError(f"The record {path} is damaged. Delete it to go on without that trial.") from None
    if trial.format_version > FORMAT_VERSION:
        raise InputError(f"The record {path} is of a later ppiscale. Upgrade.")
    return trial
