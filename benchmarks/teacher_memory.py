"""Each worker's peak memory while the teacher trains, beside what `train --dry-run` says.

python -m benchmarks.teacher_memory EDGES WORKERS [SETTING=VALUE ...]
python -m benchmarks.teacher_memory 160 1,2,4 engine.zero=3 cazi.head_width=384 cazi.depth=7

A number for EDGES is that many generated proteins. One worker runs under DeepSpeed too, so that the rows compare; 0
stands for one process without it. The sequence vectors are random. On a GPU the peak is that of the GPU's memory.
"""

import resource
import sys
import tempfile
import time
from dataclasses import dataclass, replace
from pathlib import Path
from unittest.mock import patch

import numpy as np
import torch

from ppiscale.data.datasets import locate
from ppiscale.data.synthetic import generate
from ppiscale.distributed.train import fit_on_workers
from ppiscale.models.cazi.head import Shape
from ppiscale.models.cazi.memory import GIB, Load, Plan
from ppiscale.models.cazi.objectives import Teaching
from ppiscale.models.device import uses_gpu
from ppiscale.models.protocol import TrainingView
from ppiscale.settings.engine import EngineSettings
from ppiscale.settings.training import TrainSettings
from ppiscale.training.engine import Engine
from ppiscale.training.loop import Loop
from ppiscale.workflows.problem import Sources, prepare

# Two validations, so that a step runs while the best weights are held.
SHORT = {"model": "cazi", "cazi.folds": 2, "cazi.teacher_steps": 3, "engine.checkpoint_seconds": 0}


@dataclass(frozen=True)
class Trial:
    settings: TrainSettings
    view: TrainingView
    shape: Shape
    checkpoints: Path

    def run(self, engine: type[Engine]) -> tuple[float, float]:
        """The largest peak of any worker in bytes, and the seconds of the stage."""
        codes = np.random.default_rng(0).standard_normal((self.view.entities, self.shape.code), np.float32)
        teaching, started = Teaching(self.view, codes, self.settings.cazi, self.shape), time.perf_counter()
        Loop(self.settings.engine, 0, self.checkpoints, engine=engine)("teacher", teaching)
        seconds, peak = time.perf_counter() - started, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024
        return max(engine.together(lambda: torch.cuda.max_memory_reserved() or peak)), seconds


def main(edges: str, counts: str, *assignments: str) -> None:
    settings = TrainSettings.resolve(None, SHORT, dict(each.split("=") for each in assignments))
    source = generate(int(edges), 0).edges if edges.isdecimal() else locate(edges, sequences=False).edges
    view = prepare(Sources(source, None, None, [], []), settings).view()
    shape = Shape(view.task, view.train.labels.shape[1], view.directed, settings.cazi.code_width)
    plan = Plan(settings.cazi, shape, Load.of(view, settings.cazi), settings.engine, 1, uses_gpu(settings.engine))
    print(f"{sum(plan.sizes):,} parameters, the largest tensor {max(plan.sizes):,}; {plan.load}")
    print("workers | dry run, GiB | measured, GiB | error | seconds")
    for workers in map(int, counts.split(",")):
        with tempfile.TemporaryDirectory() as folder:
            trial = Trial(settings.model_copy(update={"workers": workers}), view, shape, Path(folder, "checkpoints"))
            peak, seconds = fit_on_workers(trial) if workers else trial.run(Engine)
        with patch.object(EngineSettings, "uses_deepspeed", return_value=workers > 0):
            needs = replace(plan, workers=max(workers, 1)).needs
        print(f"{workers} | {needs / GIB:.2f} | {peak / GIB:.2f} | {needs / peak - 1:+.0%} | {seconds:.0f}", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
