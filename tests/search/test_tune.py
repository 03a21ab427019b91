"""Ray Tune, for real."""

import json
import os
import subprocess
import sys
import time
from collections import Counter
from contextlib import suppress
from pathlib import Path

import pandas as pd
import psutil
import pytest
import yaml
from mlflow import MlflowClient

from ppiscale.distributed.capacity import room_on
from ppiscale.registry.store import Store
from ppiscale.search.ledger import Ledger
from tests.isolation import confined
from tests.search.faulty import DIES, DIVERGES, RAISES

ROOT = Path(__file__).parents[2]


def files(inputs):
    return {"edges": str(inputs / "edges.tsv"), "features": str(inputs / "features.parquet")}


def test_a_killed_sweep_goes_on_and_outlives_its_trials_faults(inputs, tmp_path):
    widths, out, fits = [8, 9, 10, 11, RAISES, DIVERGES, DIES], tmp_path / "out", tmp_path / "fits"
    train = files(inputs) | {"model": "faulty", "set": {"backbone.steps": 20, "backbone.width": 8}}
    (tmp_path / "spec.yaml").write_text(yaml.safe_dump({"train": train, "space": {"backbone.width": widths}}))
    command = [sys.executable, "-m", "tests.search.faulty", "sweep", tmp_path / "spec.yaml", "--out", out]
    command, environment = confined(*command, "--set=at_once=1"), os.environ | {"FITS": str(fits), "HANG_AT": "3"}

    with subprocess.Popen(command, cwd=ROOT, env=environment) as driver:
        while not fits.exists() or len(fits.read_text().splitlines()) < 3:
            assert driver.poll() is None
            time.sleep(0.05)
        children = psutil.Process(driver.pid).children(recursive=True)
        driver.kill()
    deadline = time.monotonic() + 120
    trial = int(fits.read_text().split()[-1])
    while psutil.pid_exists(trial) and time.monotonic() < deadline:
        time.sleep(0.05)
    for child in children:  # Ray's agents would take a minute to give up
        with suppress(psutil.NoSuchProcess):
            child.kill()
    assert time.monotonic() < deadline, "a trial outlived its driver"
    assert not (out / "manifest.json").exists()
    *finished, interrupted = Ledger(out / ".unfinished" / "checkpoints" / "trials").trials.values()
    assert len(finished) == 2
    assert len({line.split()[1] for line in fits.read_text().splitlines()}) == 1, "one process serves all trials"

    done = subprocess.run(command, cwd=ROOT, env=environment, capture_output=True, text=True, timeout=900)
    assert done.returncode == 0, done.stderr
    assert done.stdout.startswith("Trials: 4 complete, 3 failed.")
    trials = pd.read_parquet(out / "trials.parquet").set_index("backbone.width")
    for trial in finished:
        assert trials.seconds[trial.point["backbone.width"]] == trial.outcome.seconds
    expected = Counter(widths) + Counter([DIES, interrupted.point["backbone.width"]])
    assert Counter(int(line.split()[0]) for line in fits.read_text().splitlines()) == expected
    for width, reason in {RAISES: "a bug in the backbone", DIVERGES: "not a number", DIES: "died twice"}.items():
        assert reason in trials.reason[width]

    client, identity = MlflowClient(Store().uri), json.loads((out / "manifest.json").read_text())["id"]
    experiments = [client.get_experiment_by_name("ppiscale").experiment_id]
    (parent,) = client.search_runs(experiments, f"tags.ppiscale_id = '{identity}'")
    runs = client.search_runs(experiments, f"tags.mlflow.parentRunId = '{parent.info.run_id}'")
    assert Counter(run.info.status for run in runs) == {"FINISHED": 4, "FAILED": 3}


ON_A_CLUSTER = """
import json, sys, pytest, ray, ppiscale
from ray.core.generated.autoscaler_pb2 import ClusterConfig
from ppiscale.distributed.capacity import room_for
from ppiscale.distributed.cluster import cluster

train, out = json.loads(sys.argv[1]), sys.argv[2]
spec = {"train": train, "space": {"baselines.effort": [0.1]}}
with cluster(1):  # one private cluster after another, as in a refit
    assert room_for(1, 0.5) == 0
with cluster(2):
    assert room_for(1, 0) >= 2
    for greed in ({"cpus": 9999}, {"gpus": 0.5}, {"train.workers": 9999}):
        with pytest.raises(ppiscale.InputError, match="which the cluster can never give"):
            ppiscale.sweep(spec, out, set=greed | {"train.engine.device": "auto"})
    ppiscale.sweep(spec, out, set={"train.workers": 2})

    groups = [{"name": "gpu", "resources": {"CPU": 8, "GPU": 2}, "max_count": 3}]  # as an autoscaler announces them
    ray._private.worker.global_worker.gcs_client.report_cluster_config(
        ClusterConfig(node_group_configs=groups).SerializeToString()
    )
    assert (room_for(1, 0.5), room_for(9, 1)) == (12, 0)
"""


def test_a_cluster_refuses_what_it_lacks_and_runs_a_trial_on_two_workers(inputs, trained, tmp_path):
    train = json.dumps(files(inputs) | {"model": "sequence"})
    command = confined(sys.executable, "-c", ON_A_CLUSTER, train, tmp_path / "out")
    done = subprocess.run(
        command, env=os.environ | {"CUDA_VISIBLE_DEVICES": ""}, capture_output=True, text=True, timeout=900
    )
    assert done.returncode == 0, done.stderr
    alone = json.loads((trained / "metrics.json").read_text())["baselines"]["sequence"]["val"]["auprc"]
    assert pd.read_parquet(tmp_path / "out" / "trials.parquet").score.tolist() == [pytest.approx(alone, abs=2e-3)]


@pytest.mark.parametrize(
    ("cpus", "gpus", "room"), [(1, 0, 8), (3, 0, 2), (9, 0, 0), (1, 1, 2), (1, 0.25, 8), (1, 0.4, 4), (4, 0.25, 2)]
)
def test_the_room_on_a_node(cpus, gpus, room):
    assert room_on({"CPU": 8, "GPU": 2}, cpus, gpus) == room
