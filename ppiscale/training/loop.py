"""The one training loop: for every model, in one process or in each worker of a cluster."""

import logging
import math
import time
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import torch

from ppiscale.errors import InputError
from ppiscale.models.objective import Objective, Schedule
from ppiscale.settings.engine import EngineSettings
from ppiscale.training.checkpoint import Checkpoint, Progress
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

    def __call__(self, stage: str, objective: Objective) -> None:
        engine = self.engine(objective, self.settings)
        path = self.checkpoints and self.checkpoints / f"{stage}.safetensors"
        state = Checkpoint()
        if path and path.exists():
            state = Checkpoint.load(path)
            log.info("Resuming the %s after step %d.", stage, state.progress.step)
        with torch.random.fork_rng([engine.device] if engine.device.type == "cuda" else []):
            if not state.progress.done:
                self._train(stage, objective.schedule, engine, state, path)
        if not state.best:
            raise InputError(f"Training the {stage} diverged: its loss is not a number. Lower its learning rate.")
        engine.close()
        objective.load_state_dict(state.best, strict=False)
        objective.to(engine.device).eval()
        self.history[stage] = state.progress

    def _train(self, stage: str, schedule: Schedule, engine: Engine, state: Checkpoint, path: Path | None) -> None:
        progress, saved_at = state.progress, time.monotonic()
        last = (self.stops or {}).get(stage, schedule.steps)
        if progress.step:
            engine.restore(state.current, progress.step)
        bar = engine.progress_bar(stage, last - progress.step)
        while not progress.done:
            engine.seed(int(np.random.SeedSequence([self.seed, progress.step]).generate_state(1)[0]))
            loss = engine.step(progress.step, learning_rate(schedule, progress.step))
            progress.step += 1
            progress.done = progress.step == last
            bar.update(1)
            if progress.step % schedule.validate_every and not progress.done:
                continue
            validation = engine.validation_loss() if self.stops is None else None
            if progress.record(engine.mean(loss), validation, schedule.patience):
                state.best = engine.weights()
            due = engine.mean(float(time.monotonic() - saved_at >= self.settings.checkpoint_seconds)) > 0
            if path and (due or progress.done):
                state.current = {} if progress.done else engine.state()
                if engine.rank == 0:
                    state.save(path)
                saved_at = time.monotonic()
        bar.close()


def learning_rate(schedule: Schedule, step: int) -> float:
    """A linear rise, then half a cosine."""
    done = (step + 0.5) / schedule.steps
    shape = done / WARM_UP if done < WARM_UP else (1 + math.cos(math.pi * (done - WARM_UP) / (1 - WARM_UP))) / 2
    return schedule.learning_rate * shape
