"""`ppiscale train` on the public multiplex networks: test figures over seeds, with time and memory.

python -m benchmarks.multiplex DATA_FOLDER OUT_FOLDER NAME SEEDS [OPTIONS OF TRAIN]
python -m benchmarks.multiplex ../shared/data runs/pinnacle pinnacle 0,1,2

A seed that has finished in OUT_FOLDER is not run again.
"""

import json
import os
import statistics
import subprocess
import sys
import time
from pathlib import Path

FEATURES = "--features={data}/features/human.650m.parquet"
NETWORKS = {
    "pinnacle": ["{data}/pinnacle", FEATURES],
    "trrust": ["{data}/trrust/trrust_rawdata.human.tsv", FEATURES],
    "dgidb": [
        "{data}/dgidb/interactions_v4_partial.tsv.gz",
        "--sequences={data}/dgidb/chembl_drugs.smi",
        FEATURES,
        "--set=embed.max_missing=0.55",
        "--set=holdout.min_layer_pairs=5",
    ],
}


def run(arguments: list[str], out: Path) -> dict:
    if not (out / "manifest.json").exists():
        start = time.perf_counter()
        process = subprocess.Popen(
            [sys.executable, "-m", "ppiscale", "train", "--model=cazi", *arguments, f"--out={out}"]
        )
        _, status, usage = os.wait4(process.pid, 0)
        if status:
            sys.exit("The run failed.")
        print(f"{out.name}: {time.perf_counter() - start:.0f} s, peak {usage.ru_maxrss / 2**20:.2f} GiB")
    return json.loads((out / "metrics.json").read_text())


def spread(figures: list[float | None]) -> str:
    known = [each for each in figures if each is not None]
    return f"{statistics.mean(known):.3f} ± {statistics.stdev(known):.3f}" if len(known) > 1 else str(known)


def main(data: str, out: str, name: str, seeds: str, *options: str) -> None:
    arguments = [each.format(data=data) for each in NETWORKS[name]] + list(options)
    runs = [run([*arguments, f"--seed={seed}"], Path(out, f"seed-{seed}")) for seed in seeds.split(",")]
    print("model | pairs | AUROC | AUPRC | per-sample AUROC")
    for model in (runs[0]["model"], *runs[0]["baselines"]):
        tests = [each["baselines"].get(model, each)["test"] for each in runs]
        groups = [{"all": test, "with_new_end": test["with_new_end"], **test["by_seen"]} for test in tests]
        for group in groups[0]:
            cells = [spread([each[group][key] for each in groups]) for key in ("auroc", "auprc", "per_sample_auroc")]
            print(" | ".join([model, group, *cells]))


if __name__ == "__main__":
    main(*sys.argv[1:])
