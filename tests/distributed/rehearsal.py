"""`ray job submit -- ppiscale run jobs/pinnacle-from-shards.yaml` on three nodes, with faults. Needs root.

python -m tests.distributed.rehearsal SHARDS FOLDER [FAULT ...] [SETTING=VALUE ...]

The faults are actor, worker, writing, node, driver, disk and, last, mlflow. FOLDER receives the logs, the model, and
`seen.json`.
"""

import json
import os
import shutil
import subprocess
import sys
import urllib.error
import urllib.request
from pathlib import Path

from tests.distributed.lab import DISK, JOBS, Faults, Lab, enclosed, until
from tests.isolation import confined

JOB = Path(__file__).parents[2] / "jobs" / "pinnacle-from-shards.yaml"


def command(*arguments):
    return confined(*enclosed(sys.executable, "-m", "tests.distributed.rehearsal", *arguments))


def status_without_token():
    try:
        return urllib.request.urlopen(f"{JOBS}/api/jobs/").status
    except urllib.error.HTTPError as error:
        return error.code


def main(shards, folder, *words):
    (folder := Path(folder).resolve()).mkdir(parents=True)
    lab, out = Lab(folder), DISK / "pinnacle-from-shards"
    shutil.copytree(shards, DISK / "pinnacle-shards")
    faults = Faults(lab, [JOB, *(f"--set={word}" for word in words if "=" in word)], out)
    until(lambda: faults.checkpoint.exists() or faults.job.poll() is not None, "a first checkpoint")
    seen = {"workers_on": sorted(lab.workers().values()), "shards_on": sorted(lab.running("ray::Shard").values())}
    faults.run([word for word in words if "=" not in word])
    shutil.copytree(out, folder / "model")
    seen |= {
        "status_without_token": status_without_token(),
        "runs": lab.query("select status from runs"),
        "logged_auroc": [float(each) for each in lab.query("select value from metrics where key = 'test.auroc'")],
    }
    (folder / "seen.json").write_text(json.dumps(seen))
    print(seen)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]) if os.getpid() == 1 else subprocess.call(command(*sys.argv[1:])))
