"""The one training loop: for every model, in one process or in each worker of a cluster."""

import logging
import math
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import torch

from ppiscale.errors import InputError
from ppiscale.models.objective import Objective, Schedule
from ppiscale.settings.engine import EngineSettings
from ppiscale.training.checkpoint import Checkpoint, Pieces, Progress, write_part
from ppiscale.training.engine import Engine

log = logging.getLogger(__name__)

WARM_UP = 0.1  # share of the steps


@dataclass
class Loop:
    """A `Trainer`. A step depends only on the seed, its number and the weights, so a run can resume anywhere."""

    settings: EngineSettings
    seed: int
    checkpoints: Path | None = None
    stops: Mapping[str, int] | None = None  # for a refit, which has no validation pairs: each stage's last step
    engine: type[Engine] = Engine
    history: dict[str, Progress] = field(default_factory=dict)
    watch: Callable[[str, Progress], None] | None = None  # called in every worker after each validation

    def __call__(self, stage: str, objective: Objective) -> None:
        engine = self.engine(objective, self.settings)
        path = self.checkpoints and self.checkpoints / f"{stage}.safetensors"
        progress, best = Progress(), Pieces()
        with torch.random.fork_rng([engine.device] if engine.device.type == "cuda" else []):
            if path and (saved := _resume(engine, path)):
                log.info("Resuming the %s after step %d.", stage, saved.progress.step)
                progress = saved.progress
                best = dict(saved.read("best", engine.spans if progress.steps else {}))
            self._train(stage, objective.schedule, engine, progress, best, path)
        engine.close(best)
        if not best:
            raise InputError(f"Training the {stage} diverged: its loss is not a number. Lower its learning rate.")
        objective.to(engine.device).eval()
        self.history[stage] = progress

    def _train(
        self, stage: str, schedule: Schedule, engine: Engine, progress: Progress, best: Pieces, path: Path | None
    ) -> None:
        saved_at, progress.planned = time.monotonic(), (self.stops or {}).get(stage, schedule.steps)
        bar = engine.progress_bar(stage, progress.planned - progress.step)
        while not progress.done:
            engine.seed(int(np.random.SeedSequence([self.seed, progress.step]).generate_state(1)[0]))
            loss = engine.step(progress.step, learning_rate(schedule, progress.step))
            progress.step += 1
            progress.done = progress.step == progress.planned
            bar.update(1)
            if progress.step % schedule.validate_every and not progress.done:
                continue
            validation = engine.validation_loss() if self.stops is None else None
            if progress.record(engine.mean(loss), validation, schedule.patience):
                best.clear()  # first, so that there are never two copies
                best |= engine.weights()
            due = engine.mean(float(time.monotonic() - saved_at >= self.settings.checkpoint_seconds)) > 0
            if path and (due or progress.done):
                _save(engine, path, progress, best)
                saved_at = time.monotonic()
            if self.watch:
                self.watch(stage, progress)
        bar.close()


def _resume(engine: Engine, path: Path) -> Checkpoint | None:
    saved = engine.together(lambda: Checkpoint.load(path) if path.exists() else None)[0]
    if saved:
        engine.together(lambda: saved.verify(engine.share()))
        if not saved.progress.done:
            engine.restore(saved)
    return saved


def _save(engine: Engine, path: Path, progress: Progress, best: Pieces) -> None:
    groups = {"best": best} | ({} if progress.done else engine.state())
    parts = engine.together(lambda: write_part(path, progress.step, engine.rank, groups, engine.spans))
    engine.together(lambda: Checkpoint(path, progress, dict(parts)).commit() if engine.rank == 0 else None)


def learning_rate(schedule: Schedule, step: int) -> float:
    """A linear rise, then half a cosine."""
    done = (step + 0.5) / schedule.steps
    shape = done / WARM_UP if done < WARM_UP else (1 + math.cos(math.pi * (done - WARM_UP) / (1 - WARM_UP))) / 2
    return schedule.learning_rate * shape
