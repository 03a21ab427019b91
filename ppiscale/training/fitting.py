"""One fit of one model, as a value that can be sent to a worker."""

from collections.abc import Callable, Mapping
from contextlib import nullcontext
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from ppiscale.models.catalog import REGISTERED, model_class
from ppiscale.models.objective import Objective
from ppiscale.models.protocol import State, TrainingView
from ppiscale.settings.training import TrainSettings
from ppiscale.sharing import sharing
from ppiscale.training.checkpoint import Progress
from ppiscale.training.engine import Engine
from ppiscale.training.loop import Loop
from ppiscale.training.stages import OTHERS, claim

Fitted = tuple[State, dict[str, Progress]]  # and the losses of each stage


@dataclass(frozen=True)
class Fit:
    settings: TrainSettings
    view: TrainingView
    checkpoints: Path
    stops: Mapping[str, int] | None = None
    backbones: Mapping[str, Any] = field(default_factory=REGISTERED.copy)  # the user's own, which a worker lacks
    # In a sweep:
    stages: Mapping[str, Path] = field(default_factory=dict)  # checkpoints in common with other fits
    computed: Path | None = None  # results of `shareable` functions
    watch: Callable[[str, Progress], None] | None = None

    @property
    def on_workers(self) -> bool:
        return self.settings.engine.uses_deepspeed(self.settings.workers)

    def run(self, engine: type[Engine] = Engine) -> Fitted:
        """Whoever starts workers claims the common `stages` for them."""
        REGISTERED.update(self.backbones)
        model = model_class(self.settings.model)(self.settings)
        loop = Loop(self.settings.engine, self.settings.seed, self.checkpoints, self.stops, engine, watch=self.watch)

        def trainer(stage: str, objective: Objective) -> None:
            common = self.stages.get(stage, self.stages.get(OTHERS))
            with claim(common, stage) if common and not self.on_workers else nullcontext():
                replace(loop, checkpoints=common or self.checkpoints)(stage, objective)

        with sharing(self.computed):
            model.fit(self.view, trainer)
        return model.save(), loop.history
