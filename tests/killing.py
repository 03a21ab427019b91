"""Kills a training run once it has a checkpoint."""

import subprocess
import time

from ppiscale.training.checkpoint import Checkpoint


def kill_during(stage, command, out):
    """The step of the checkpoint that is left."""
    checkpoint = out / ".unfinished" / "checkpoints" / "model" / f"{stage}.safetensors"
    with subprocess.Popen([*map(str, command), "--set=engine.checkpoint_seconds=0"]) as run:
        while not checkpoint.exists():
            assert run.poll() is None, "the run ended before its checkpoint"
            time.sleep(0.005)
        run.kill()
    progress = Checkpoint.load(checkpoint).progress
    assert not progress.done
    assert not (out / "manifest.json").exists()
    assert not (out / "model.json").exists()
    return progress.step
