"""DeepSpeed on three processes, without Ray: every stage and offload gives one process's weights, across resumes."""

import os
import subprocess
import sys
from contextlib import suppress
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pytest
import torch
from safetensors.torch import load_file, save_file

from ppiscale.errors import InputError
from ppiscale.evaluation.metrics import Curve
from ppiscale.models.cazi import per_layer
from ppiscale.models.cazi.head import Shape
from ppiscale.models.cazi.objectives import Teaching
from ppiscale.models.l3.model import L3
from ppiscale.models.protocol import targets
from ppiscale.models.weights import seeded
from ppiscale.settings.engine import EngineSettings
from ppiscale.training.checkpoint import Checkpoint
from ppiscale.training.engine import Engine
from ppiscale.training.fitting import Fit
from ppiscale.training.loop import Loop
from tests.isolation import confined
from tests.runs import problem_of, small

WORKERS = 3  # which divides few of the sizes
PLANS = {
    "2": {"zero": 2, "recompute": True},
    "2-offload": {"zero": 2, "offload": "optimizer"},
    "3": {"zero": 3, "recompute": True},
    "3-offload": {"zero": 3, "offload": "all"},
}
# Large enough for ZeRO 3 to divide the head and both convolutions, of which `train` makes the second a `LargeLinear`.
SETTINGS = {"cazi.folds": 2, "cazi.teacher_steps": 6, "cazi.expert_width": 200, "cazi.head_width": 128}


class Interrupted(Exception):
    pass


def train(problem, checkpoints, engine=Engine, until=None, **plan):
    def watch(stage, progress):
        if progress.step == until:
            raise Interrupted

    view = problem.view()
    with seeded(0), patch.object(per_layer, "BUCKET", 100_000):
        teaching = Teaching(view, view.features.vectors, problem.settings.cazi, Shape(view.task, 3, False, 64))
    with suppress(Interrupted):
        Loop(EngineSettings(checkpoint_seconds=0, **plan), 0, checkpoints, engine=engine, watch=watch)("t", teaching)
    return teaching.state_dict()


def l3_scores(checkpoints, engine=Engine):
    """Of the test pairs, and their truth."""
    problem = problem_of(*small(), **{"model": "l3", "l3.k": 4, "engine.zero": 3})
    view, test = problem.view(), problem.split.test
    model = L3(problem.settings).load(Fit(problem.settings, view, checkpoints).run(engine)[0])
    return model.scorer(view.features)(test.pairs).ravel(), targets(test, view.task).ravel()


def work(folder):
    torch.distributed.init_process_group(
        "gloo", f"file://{folder}/group", rank=int(os.environ["RANK"]), world_size=WORKERS
    )
    from ppiscale.training.zero import ZeroEngine

    problem, first = problem_of(*small(), **SETTINGS), os.environ["RANK"] == "0"
    for name, plan in PLANS.items():
        train(problem, folder / name, ZeroEngine, until=4, **plan)
    weights = train(problem, folder / "finished", ZeroEngine, **PLANS["3"])
    scores, _ = l3_scores(folder / "l3", ZeroEngine)
    if first:
        np.save(folder / "l3.npy", scores)
        save_file(weights, folder / "weights.safetensors")
        (folder / "finished" / "t.parts" / "step-6-worker-2.safetensors").write_bytes(b"junk")
    torch.distributed.barrier()
    with pytest.raises(InputError, match="step-6-worker-2"):  # in all three, though one checks that file
        train(problem, folder / "finished", ZeroEngine, **PLANS["2"])


@pytest.fixture(scope="module")
def worked(tmp_path_factory):
    """The folder in which one process has begun, and the workers have gone on."""
    problem, folder = problem_of(*small(), **SETTINGS), tmp_path_factory.mktemp("zero")
    for name in PLANS:
        train(problem, folder / name, until=2)
    launch = f'for r in $(seq 0 {WORKERS - 1}); do RANK=$r "$@" & all="$all $!"; done; for p in $all; do wait $p; done'
    environment = {"WORLD_SIZE": str(WORKERS), "LOCAL_RANK": "0", "DS_ACCELERATOR": "cpu", "OMP_NUM_THREADS": "1"}
    done = subprocess.run(
        confined("sh", "-ec", launch, "sh", sys.executable, "-m", "tests.training.test_zero", folder),
        env=os.environ | environment | {"GLOO_SOCKET_IFNAME": "lo"},
        cwd=Path(__file__).parents[2],
        capture_output=True,
        text=True,
        timeout=900,
    )
    assert done.returncode == 0, done.stderr
    return folder


def test_workers_learn_the_l3_head_that_one_process_does(worked, tmp_path):
    """Not to the digit: each worker draws its own patterns and noise."""
    (alone, truth), together = l3_scores(tmp_path), np.load(worked / "l3.npy")
    assert Curve.of(truth, together).auroc == pytest.approx(Curve.of(truth, alone).auroc, abs=0.03)
    assert np.corrcoef(alone, together)[0, 1] > 0.9


def test_workers_take_over_from_one_process_and_hand_back(worked):
    problem = problem_of(*small(), **SETTINGS)
    expected = train(problem, None)
    whole = 4 * 4 * sum(each.numel() for each in expected.values())  # bytes, with two moments and the best weights
    results = [load_file(worked / "weights.safetensors")]
    for name in PLANS:
        saved = Checkpoint.load(worked / name / "t.safetensors")
        sizes = [(worked / name / "t.parts" / part).stat().st_size for part in saved.parts]
        assert (saved.progress.step, sizes) == (4, [pytest.approx(whole / WORKERS, rel=0.02)] * WORKERS)
        results.append(train(problem, worked / name))
    for weights in results:
        # Adam moves a weight whose gradient is only rounding by a full step, so a few may differ.
        apart = torch.cat([(weights[name] - each).abs().flatten() for name, each in expected.items()])
        assert (apart > 1e-4).float().mean() < 0.01


if __name__ == "__main__":
    work(Path(sys.argv[1]))
