"""One trial: a fit for each seed, judged on the validation pairs. Nothing that it is given holds a test pair."""

import json
import time
import traceback
from collections.abc import Callable, Mapping
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pydantic
from safetensors import SafetensorError, safe_open
from safetensors.numpy import load_file, save_file

from ppiscale.errors import InputError
from ppiscale.evaluation.held_out import evaluate
from ppiscale.files import whole
from ppiscale.models.catalog import REGISTERED, model_class
from ppiscale.models.protocol import TrainingView
from ppiscale.search.ledger import Outcome
from ppiscale.settings.base import flatten
from ppiscale.settings.sweep import FIGURES, LOWER_IS_BETTER
from ppiscale.settings.training import TrainSettings
from ppiscale.training.checkpoint import Progress
from ppiscale.training.fitting import Fit, Fitted
from ppiscale.training.stages import stage_folders
from ppiscale.training.stopping import MedianRule, Stopped, curve

FITTED, FORMAT = "fitted.safetensors", "ppiscale trial 1"


@dataclass(frozen=True)
class Common:
    """What all trials of a sweep are given."""

    views: Mapping[str, TrainingView]  # by fingerprint; several where the features vary
    layers: tuple[str, ...]
    metric: str
    seeds: int
    stages: Path
    computed: Path
    backbones: Mapping[str, Any]

    @property
    def sign(self) -> int:
        return -1 if self.metric.endswith(LOWER_IS_BETTER) else 1


class Order(pydantic.BaseModel):
    """What one trial is given."""

    settings: TrainSettings
    view: str
    work: Path
    rule: MedianRule
    medians: list[float]  # of the peers' mean scores after one seed, two, and so on; empty if there are too few


def run_trial(common: Common, order: Order, run: Callable[[Fit], Fitted]) -> Outcome:
    """Leaves the first seed's model in `order.work`. Raises nothing, so that the process serves the next trial."""
    outcome, started = Outcome(), time.monotonic()
    try:
        _fit_seeds(common, order, run, outcome)
        outcome.state = "complete"
    except InputError as error:
        outcome.state, outcome.reason = "stopped" if isinstance(error, Stopped) else "failed", str(error)
    except Exception as error:
        outcome.state, outcome.reason, outcome.crashed = "failed", "".join(traceback.format_exception(error)), True
    outcome.seconds = time.monotonic() - started
    return outcome


def validation_figures(
    score: Callable[[np.ndarray], np.ndarray], view: TrainingView, layers: tuple[str, ...]
) -> dict[str, Any]:
    """By dotted name."""

    def checked(pairs: np.ndarray) -> np.ndarray:
        if not np.isfinite(log_odds := score(pairs)).all():
            raise InputError("The model's scores are not numbers (NaN). Lower its learning rate.")
        return log_odds

    return dict(flatten(evaluate(checked, view, view.val[:0], layers).metrics["val"]))


def _fit_seeds(common: Common, order: Order, run: Callable[[Fit], Fitted], outcome: Outcome) -> None:
    REGISTERED.update(common.backbones)
    figures = []
    for done in range(common.seeds):
        if 0 < done <= len(order.medians):
            mean, median = np.mean(outcome.scores), order.medians[done - 1]
            if common.sign * (mean - median) < 0:
                raise Stopped(f"after {done} of {common.seeds} seeds, {mean:.4f} against a median of {median:.4f}")
        # Only the weights and batches vary: another split would validate on this one's test pairs.
        settings = order.settings.model_copy(update={"seed": (order.settings.seed + done) % 2**32})
        view = replace(common.views[order.view], seed=settings.seed)
        stages, watch = stage_folders(common.stages, settings, order.view), None if done else order.rule
        state, history = run(
            Fit(settings, view, order.work / str(done), stages=stages, computed=common.computed, watch=watch)
        )
        model = model_class(settings.model)(settings).load(state)
        figures.append(validation_figures(model.scorer(view.features), view, common.layers))
        outcome.scores.append(figures[-1][common.metric])
        outcome.figures = {name: _mean([each[name] for each in figures]) for name in FIGURES}
        if not done:
            outcome.curves = {stage: curve(progress) for stage, progress in history.items()}
            _save((state, history), order.work)


def _mean(figures: list[Any]) -> float | None:
    return None if None in figures else float(np.mean(figures))


def _save(fitted: Fitted, work: Path) -> None:
    history = json.dumps({stage: asdict(progress) for stage, progress in fitted[1].items()})
    with whole(work / FITTED) as scratch:
        save_file(fitted[0], scratch, {"format": FORMAT, "history": history})


def load_fitted(work: Path) -> Fitted:
    try:
        with safe_open(work / FITTED, "np") as file:
            history = json.loads(file.metadata()["history"])
        return load_file(work / FITTED), {stage: Progress(**progress) for stage, progress in history.items()}
    except (OSError, SafetensorError) as error:
        raise InputError(
            f"The best trial's model {work / FITTED} is missing or damaged ({error}). On a cluster, --out must be on "
            "storage that all nodes share."
        ) from None
