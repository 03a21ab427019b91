"""Ray Train and DeepSpeed, for real, on two CPU workers."""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import ppiscale
from tests.isolation import confined
from tests.killing import kill_during
from tests.runs import PPISCALE, QUICK_OPTIONS, numbers_of

LISTENING = "0A"
LOOPBACK = {"0100007F", "0000000000000000FFFF00000100007F", "00000000000000000000000001000000"}


def on_two_workers(inputs, out, zero):
    files = [inputs / "edges.tsv", "--features", inputs / "features.parquet", "--out", out]
    return confined(*PPISCALE, "train", *files, *QUICK_OPTIONS, "--workers=2", f"--set=engine.zero={zero}")


def assert_same_model(out, trained):
    pairs = pd.read_parquet(trained / "split.parquet")[["source", "target"]]
    np.testing.assert_allclose(*(numbers_of(ppiscale.predict(each, pairs)) for each in (out, trained)), atol=2e-3)
    losses = [json.loads((each / "metrics.json").read_text())["losses"] for each in (out, trained)]
    for stage in ("teacher", "student"):
        np.testing.assert_allclose(*(each[stage]["training"] for each in losses), rtol=1e-3)


def test_two_workers_match_one_process_across_a_kill_and_zero_stages(inputs, trained, tmp_path):
    addresses, out = [], tmp_path / "out"

    def note_addresses(processes):
        for table in ("tcp", "tcp6"):
            sockets = [line.split() for line in Path(f"/proc/{processes[0].pid}/net/{table}").read_text().splitlines()]
            addresses.extend(each[1].split(":")[0] for each in sockets if each[3] == LISTENING)

    kill_during("teacher", on_two_workers(inputs, out, zero=2), out, note_addresses)
    assert addresses
    assert set(addresses) <= LOOPBACK
    done = subprocess.run(on_two_workers(inputs, out, zero=3), capture_output=True, text=True, timeout=600)
    assert done.returncode == 0, done.stderr
    assert done.stdout.startswith("test: AUROC")
    assert_same_model(out, trained)


def test_a_process_can_start_one_private_cluster_after_another():
    """As a refit does."""
    script = "from ppiscale.distributed.cluster import cluster\nfor _ in range(2):\n with cluster(1): pass"
    done = subprocess.run(confined(sys.executable, "-c", script), capture_output=True, text=True, timeout=600)
    assert done.returncode == 0, done.stderr


def test_more_workers_than_cores_are_refused_before_ray_starts(inputs, tmp_path):
    with pytest.raises(ppiscale.InputError, match="more than this machine's"):
        ppiscale.train(inputs / "edges.tsv", features=inputs / "features.parquet", out=tmp_path / "out", workers=9999)
