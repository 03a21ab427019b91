"""The sweep of tuning/l3.yaml beside its whole grid as separate `train` commands, on the same cores.

    python -m benchmarks.sweep FEATURES OUT grid [--first 0 --count 36]
    python -m benchmarks.sweep FEATURES OUT search --seeds 0,1,2 [--api] [--set trials=36]
    python -m benchmarks.sweep FEATURES OUT report

The grid runs a command on each core, with one thread. It may be run in pieces, whose times add up.
"""

import argparse
import itertools
import json
import os
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import yaml

SPEC = Path(__file__).parents[1] / "tuning" / "l3.yaml"
PPISCALE = [sys.executable, "-m", "ppiscale"]
CLOSE = 0.3  # points of F1


def timed(out, name, action):
    started = time.monotonic()
    action()
    (out / f"{name}.seconds").write_text(f"{time.monotonic() - started:.1f}")
    print(name, (out / f"{name}.seconds").read_text(), "s", flush=True)


def grid(arguments):
    spec = yaml.safe_load(SPEC.read_text())
    fixed, space = spec["train"], spec["space"]
    edges, settings = fixed.pop("edges"), fixed.pop("set")
    points = [dict(zip(space, values, strict=True)) for values in itertools.product(*space.values())]

    def train(number):
        options = [f"--set={name}={value}" for name, value in (fixed | settings | points[number]).items()]
        out = arguments.out / "grid" / str(number)
        assert not out.exists(), f"{out} would not be trained again"
        command = [*PPISCALE, "train", edges, "--features", arguments.features, "--out", out, *options]
        threads = dict.fromkeys(("OMP_NUM_THREADS", "NUMBA_NUM_THREADS"), "1")
        subprocess.run(command, env=os.environ | threads, check=True, capture_output=True)

    numbers = range(len(points))[arguments.first :][: arguments.count]
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as cores:
        timed(arguments.out, f"grid-{arguments.first}", lambda: list(cores.map(train, numbers)))


def search(arguments):
    for seed in arguments.seeds.split(","):
        name = "-".join(["search", seed, *arguments.set, *["api"] * arguments.api])
        out, changes = arguments.out / name, [f"search_seed={seed}", *arguments.set]
        assert not out.exists(), f"{out} would not be searched again"

        def command(out=out, changes=changes):
            options = ["--features", arguments.features, "--out", out, *(f"--set={each}" for each in changes)]
            subprocess.run([*PPISCALE, "sweep", SPEC, *options], check=True)

        def function(out=out, changes=changes):
            import ppiscale

            ppiscale.sweep(SPEC, out, features=arguments.features, set=dict(each.split("=") for each in changes))

        timed(arguments.out, name, function if arguments.api else command)


def report(arguments):
    from ppiscale.settings.l3 import L3Settings

    def read(*parts):
        return json.loads(arguments.out.joinpath(*parts).read_text())

    def f1(folder):
        return [100 * read(folder, "metrics.json")[part]["micro_f1"] for part in ("val", "test")]

    points = {}
    for folder in (arguments.out / "grid").iterdir():
        l3 = read(folder, "manifest.json")["settings"]["l3"]
        points[l3["k"], l3["gamma"], l3["weight"]] = f1(folder)
    seconds = sum(float(each.read_text()) for each in arguments.out.glob("grid-*.seconds"))
    best, usual = max(points, key=points.get), (L3Settings().k, L3Settings().gamma, L3Settings().weight)
    close = sum(val >= points[best][0] - CLOSE for val, _ in points.values())
    print(f"{len(points)} points from {min(points.values())[0]:.2f}; {close} within {CLOSE} of the best")
    print(f"{'':28}{'k, gamma, weight':20}{'val':>7}{'test':>7}{'seconds':>9}{'of grid':>9}")
    rows = [("defaults", usual, points[usual], 0), ("grid", best, points[best], seconds)]
    for file in sorted(arguments.out.glob("search-*.seconds")):
        point = tuple(read(file.stem, "sweep.json")["best"].values())
        rows.append((file.stem, point, f1(Path(file.stem, "best")), float(file.read_text())))
    for name, point, (val, test), taken in rows:
        print(f"{name:28}{point!s:20}{val:7.2f}{test:7.2f}{taken:9.0f}{taken / seconds:9.2f}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("features")
    parser.add_argument("out", type=lambda text: Path(text).resolve())
    parser.add_argument("action", choices=["grid", "search", "report"])
    parser.add_argument("--first", type=int, default=0)
    parser.add_argument("--count", type=int)
    parser.add_argument("--seeds", default="0,1,2")
    parser.add_argument("--api", action="store_true", help="through the Python function, in this process")
    parser.add_argument("--set", action="append", default=[])
    given = parser.parse_args()
    given.out.mkdir(parents=True, exist_ok=True)
    {"grid": grid, "search": search, "report": report}[given.action](given)
