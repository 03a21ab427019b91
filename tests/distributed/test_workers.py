"""Ray Train and DeepSpeed, for real, on two CPU workers."""

import json
import subprocess
import time
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pandas as pd
import pytest

import ppiscale
from ppiscale.training.checkpoint import Checkpoint
from tests.isolation import confined
from tests.runs import PPISCALE, QUICK, QUICK_OPTIONS, numbers_of

LISTENING = "0A"
LOOPBACK = {"0100007F", "0000000000000000FFFF00000100007F", "00000000000000000000000001000000"}


def assert_same_model(out, trained):
    pairs = pd.read_parquet(trained / "split.parquet")[["source", "target"]]
    np.testing.assert_allclose(*(numbers_of(ppiscale.predict(each, pairs)) for each in (out, trained)), atol=2e-3)
    losses = [json.loads((each / "metrics.json").read_text())["losses"] for each in (out, trained)]
    for stage in ("teacher", "student"):
        np.testing.assert_allclose(*(each[stage]["training"] for each in losses), rtol=1e-3)


def listening(process):
    tables = (Path(f"/proc/{process.pid}/net/{table}").read_text().splitlines() for table in ("tcp", "tcp6"))
    return {fields[1].split(":")[0] for table in tables for fields in map(str.split, table) if fields[3] == LISTENING}


def test_two_workers_take_over_from_one_process_and_match_it(inputs, trained, tmp_path):
    """`test_zero` resumes in every other way, and `test_cluster` kills workers."""
    edges, features, out = inputs / "edges.tsv", inputs / "features.parquet", tmp_path / "out"
    checkpoints, commit = out / ".unfinished" / "checkpoints" / "model", Checkpoint.commit

    def interrupted(checkpoint):
        commit(checkpoint)
        raise KeyboardInterrupt

    with patch.object(Checkpoint, "commit", interrupted), pytest.raises(KeyboardInterrupt):
        ppiscale.train(edges, features=features, out=out, model="cazi", set=QUICK | {"engine.checkpoint_seconds": 0})
    assert not Checkpoint.load(checkpoints / "teacher.safetensors").progress.done

    options = ["--features", features, "--out", out, "--model=cazi", "--workers=2", "--set=engine.zero=3"]
    command = confined(*PPISCALE, "train", edges, *options, *QUICK_OPTIONS)
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as run:
        while not any(checkpoints.glob("teacher.parts/*-worker-1.*")):
            assert run.poll() is None
            time.sleep(0.05)
        assert set() < listening(run) <= LOOPBACK
        assert run.communicate(timeout=600)[0].startswith("test: AUROC")
    assert run.returncode == 0
    assert_same_model(out, trained)


def test_more_workers_than_cores_are_refused_before_ray_starts(inputs, tmp_path):
    with pytest.raises(ppiscale.InputError, match="more than this machine's"):
        ppiscale.train(inputs / "edges.tsv", features=inputs / "features.parquet", out=tmp_path / "out", workers=9999)
