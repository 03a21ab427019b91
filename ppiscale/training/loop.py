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
WORK_PER_SAVE = 10  # seconds of training between checkpoints, for each second that one takes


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
        next_save, progress.planned = self._next_save(0), (self.stops or {}).get(stage, schedule.steps)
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
                engine.copy_weights(best)
            due = engine.mean(float(time.monotonic() >= next_save)) > 0
            if path and (due or progress.done):
                started = time.monotonic()
                _save(engine, path, progress, best)
                next_save = self._next_save(time.monotonic() - started)
            if self.watch:
                self.watch(stage, progress)
        bar.close()

    def _next_save(self, last_took: float) -> float:
        """Billions of weights take longer to save than `checkpoint_seconds`, and a GPU would mostly wait."""
        least = self.settings.checkpoint_seconds
        return time.monotonic() + (least and max(least, WORK_PER_SAVE * last_took))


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
