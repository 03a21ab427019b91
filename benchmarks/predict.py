"""`predict` on random pairs of any model's entities: the whole command, and the Python function in a warm process.

python -m benchmarks.predict MODEL [--features F.parquet] [--rows 1000000 10000000]

With --features, ten pairs are also timed whose targets are in that file and not in the model.
"""

import argparse
import compileall
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

WRITE_PAIRS = """
import json, sys, numpy, pyarrow, pyarrow.csv, pyarrow.parquet
model, out, rows, *features = sys.argv[1:]
ends = [known := json.load(open(model))["entities"]] * 2
for file in features:
    ends[1] = sorted(set(pyarrow.parquet.read_table(file, columns=["id"])["id"].to_pylist()) - set(known))
random = numpy.random.default_rng(0)
columns = [pyarrow.array(ids).take(random.integers(len(ids), size=int(rows))) for ids in ends]
pyarrow.csv.write_csv(pyarrow.table(columns, ["source", "target"]), out)
"""


def cost(*command: object) -> tuple[float, float]:
    """Seconds and peak GiB, in a child of a small process, whose own memory would otherwise count."""
    start = time.perf_counter()
    process = subprocess.Popen([sys.executable, *map(str, command)], stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit("The command failed.")
    return time.perf_counter() - start, usage.ru_maxrss / 2**20


def measured(*command: object) -> str:
    return "{:.2f} s, peak {:.2f} GiB".format(*cost(*command))


def start_up(commands: dict[str, list[object]], repeats: int) -> None:
    """In turns, so that a slow minute slows all alike."""
    commands = {"import torch": ["-c", "import torch"]} | commands
    turns = [[cost(*command)[0] for command in commands.values()] for _ in range(1 + repeats)][1:]
    seconds = dict(zip(commands, zip(*turns, strict=True), strict=True))
    for name, times in seconds.items():
        over = statistics.median(times) - statistics.median(seconds["import torch"])
        print(f"{name}: median {statistics.median(times):.2f} s ({min(times):.2f}-{max(times):.2f}), {over:+.2f} s")


def main(model: Path, features: Path | None, rows: list[int], repeats: int) -> None:
    compileall.compile_dir(Path(__file__).parents[1] / "ppiscale", quiet=1)  # as pip does on installing
    with tempfile.TemporaryDirectory() as scratch:

        def pairs(count: int, *new: Path) -> Path:
            cost("-c", WRITE_PAIRS, model / "model.json", file := Path(scratch, f"{count}-{len(new)}.csv"), count, *new)
            return file

        command, ten = ["-m", "ppiscale", "predict", f"--out={scratch}/scores.tsv", model], pairs(10)
        small = {"command, 10 pairs": [*command, ten]}
        if features:
            small["command, 10 pairs with a new end"] = [*command, pairs(10, features), "--features", features]
        if repeats:
            start_up(small, repeats)
        for count in rows:
            print(f"command, {count:,} pairs: {measured(*command, pairs(count))}")

        from ppiscale import predict

        for name, file in {"first 10": ten, "10": ten, "100,000": pairs(100_000)}.items():
            start = time.perf_counter()
            predict(model, file)
            print(f"function, {name} pairs: {time.perf_counter() - start:.2f} s")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path)
    parser.add_argument("--features", type=Path)
    parser.add_argument("--rows", type=int, nargs="*", default=[1_000_000, 10_000_000])
    parser.add_argument("--repeats", type=int, default=5, help="Of the small commands.")
    main(**vars(parser.parse_args()))
