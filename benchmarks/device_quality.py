"""Fits and scores a model, to compare devices and engines: bf16 on a GPU should cost no quality.

python -m benchmarks.device_quality EDGES FEATURES [SETTING=VALUE ...]
python -m benchmarks.device_quality shs27k FEATURES model=l3 task=type split=random engine.device=cpu

Naming `engine.zero` trains under DeepSpeed with one worker.
"""

import sys
import tempfile
import time
from pathlib import Path

from benchmarks.teacher_step import lone_zero_engine
from ppiscale.data.datasets import locate
from ppiscale.evaluation.held_out import evaluate
from ppiscale.models.catalog import model_class
from ppiscale.settings.training import TrainSettings
from ppiscale.training.engine import Engine
from ppiscale.training.fitting import Fit
from ppiscale.workflows.problem import Sources, prepare


def main(edges: str, features: str, *assignments: str) -> None:
    given = dict(each.split("=") for each in assignments)
    settings = TrainSettings.resolve(None, given)
    problem = prepare(Sources(locate(edges, sequences=False).edges, None, None, [], [features]), settings)
    view, engine, started = problem.view(), lone_zero_engine() if "engine.zero" in given else Engine, time.monotonic()
    with tempfile.TemporaryDirectory() as folder:
        state, _ = Fit(settings, view, Path(folder)).run(engine)
    seconds, model = time.monotonic() - started, model_class(settings.model)(settings).load(state)
    test = evaluate(model.scorer(view.features), view, problem.split.test, problem.layers).metrics["test"]
    print(
        *assignments, f"{seconds:.0f} s", {name: round(each, 4) for name, each in test.items() if type(each) is float}
    )


if __name__ == "__main__":
    main(*sys.argv[1:])
