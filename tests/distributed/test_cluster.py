"""The short form of `rehearsal.py`: a job on three nodes, which loses a shard's actor and then a node."""

import json
import subprocess
from pathlib import Path

import pytest

import ppiscale
from tests.distributed import lab, rehearsal

SHORT = {"cazi.code_width": 16, "cazi.folds": 5, "cazi.teacher_steps": 100, "cazi.student_steps": 100}
SHORT |= {"baselines.effort": 0.1, "engine.checkpoint_seconds": 0}


def test_a_submitted_job_survives_faults_and_matches_one_process(inputs, tmp_path):
    if reason := lab.lacking():
        pytest.skip(reason)
    shards, folder = tmp_path / "shards", tmp_path / "lab"
    ppiscale.shard(inputs / "edges.tsv", inputs / "features.parquet", out=shards, shards=3)
    command = rehearsal.command(shards, folder, "actor", "node", *(f"{name}={each}" for name, each in SHORT.items()))
    done = subprocess.run(command, cwd=Path(__file__).parents[2], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr

    seen, metrics = (json.loads((folder / name).read_text()) for name in ("seen.json", "model/metrics.json"))
    assert len(set(seen["workers_on"])) == 2
    assert len(set(seen["shards_on"])) > 1
    assert seen["status_without_token"] == 401
    assert (seen["runs"], seen["logged_auroc"]) == (["FINISHED"], [pytest.approx(metrics["test"]["auroc"])])
    steps = metrics["losses"]["teacher"]["steps"]
    assert steps == list(range(5, steps[-1] + 1, 5)), "a restart lost or repeated steps"
    alone = ppiscale.train(shards, out=tmp_path / "alone", set=SHORT)
    assert metrics["test"]["auroc"] == pytest.approx(alone["test"]["auroc"], abs=0.02)
