"""Every command on a tiny, a usual and a tenfold network, by command line and by Python, beside a peer or limit.

python -m benchmarks.commands FOLDER
python -m benchmarks.commands FOLDER --rows train-auto predict screen --sizes tiny usual --ways command

The inputs are generated in FOLDER, which also keeps the models that later rows read. A command is a whole process. A
Python call is timed in a process that has made a short call of its kind on the tiny input, and so has its imports.
"""

import argparse
import compileall
import json
import math
import os
import shutil
import time
from collections.abc import Callable
from operator import attrgetter
from pathlib import Path
from typing import Any, NamedTuple

import ppiscale
from benchmarks.predict import cost

SIZES = {"tiny": (160, 1), "usual": (1000, 1), "tenfold": (1000, 10)}  # proteins in a network, and such networks
ENCODER, EMBEDDED_ONE_IN, PAIRS_PER_PROTEIN = "facebook/esm2_t6_8M_UR50D", 20, 100
HERE = Path(__file__).parent
WITH_PANDAS = "import pandas, sys; pandas.read_csv(sys.argv[1], sep='\\t').drop_duplicates().stack().factorize()"
IMPORTS = "import matplotlib.figure, mlflow, numba, sklearn.utils.extmath, torch"
EMPTY_CLUSTER = f"{IMPORTS}, ray.tune\nfrom ppiscale.distributed.cluster import cluster\nwith cluster(2): pass"
PROTEINS_PER_VERSION = 100  # in the registry that `models` lists
WITH_VERSIONS = """
import sys
from ppiscale.registry.store import Store
name, wanted = sys.argv[1], int(sys.argv[2])
with Store().lookup() as client:
    for _ in range(len(client.search_model_versions(f"name = '{name}'")), wanted):
        client.copy_model_version("models:/synthetic-demo/1", name)
"""
SHORT = {"baselines.effort": 0.02, "backbone.steps": 10, "auto.steps": 10}


class Call(NamedTuple):
    function: str
    arguments: list[Any]
    options: dict[str, Any]
    beside: tuple[str, list[Any]] = ("import torch", ["-c", "import torch"])  # its name, and Python's arguments
    short: dict[str, Any] | None = None  # settings for the call that is not timed


def train(model: str, source: str = "edges.tsv") -> Callable[[Path, Path], Call]:
    def call(inputs: Path, out: Path) -> Call:
        features = {"features": inputs / "features.parquet"} if source == "edges.tsv" else {}
        options = features | {"model": model, "out": out}
        return Call("train", [made(inputs, source)], options, ("imports", ["-c", IMPORTS]), SHORT)

    return call


def embed(inputs: Path, out: Path) -> Call:
    job = ["with_transformers", f"{out}.npy", str(inputs / "some.fasta"), ENCODER, [8], False, False]
    options = {"encoder": ENCODER, "out": out / "vectors.parquet", "set": {"embed.cache": "false"}}
    return Call(
        "embed", [inputs / "some.fasta"], options, ("transformers", [HERE / "embed.py", "--job", json.dumps(job)])
    )


def audit(inputs: Path, out: Path) -> Call:
    peer = "NetworkX", [HERE / "audit_networkx.py", inputs / "edges.tsv", out, 42]
    return Call("audit", [inputs / "edges.tsv"], {"models": "hgb", "seeds": 42, "out": out}, peer)


def shard(inputs: Path, out: Path) -> Call:
    limit = "inspect", ["-m", "ppiscale", "inspect", inputs / "edges.tsv"]
    return Call("shard", [inputs / "edges.tsv"], {"features": inputs / "features.parquet", "out": out}, limit)


def sweep(inputs: Path, out: Path) -> Call:
    limit = "imports and an empty cluster", ["-c", EMPTY_CLUSTER]
    return Call("sweep", [inputs / "sweep.yaml"], {"out": out}, limit, SHORT | {"trials": 1})


def models(inputs: Path, out: Path) -> Call:
    made(inputs.with_name("tiny"), "demo")  # which registers one
    if not (done := inputs / "registered").exists():
        cost("-c", WITH_VERSIONS, inputs.name, math.prod(SIZES[inputs.name]) // PROTEINS_PER_VERSION)
        done.touch()
    return Call("models.list", [inputs.name], {}, ("import mlflow", ["-c", "import mlflow"]))


ROWS: dict[str, Callable[[Path, Path], Call]] = {
    "demo": lambda inputs, out: Call("demo", [], {"out": out}, ("imports", ["-c", IMPORTS])),
    "inspect": lambda inputs, out: Call(
        "inspect", [inputs / "edges.tsv"], {}, ("pandas", ["-c", WITH_PANDAS, inputs / "edges.tsv"])
    ),
    "run": lambda inputs, out: Call(
        "run", [inputs / "job.yaml"], {}, ("inspect", ["-m", "ppiscale", "inspect", inputs / "edges.tsv"])
    ),
    "embed": embed,
    "audit": audit,
    "shard": shard,
    "train-cazi": train("cazi"),
    "train-l3": train("l3"),
    "train-shards": train("cazi", "shard"),
    "train-auto": train("auto"),
    "sweep": sweep,
    "predict": lambda inputs, out: Call(
        "predict", [made(inputs, "train-auto"), inputs / "pairs.tsv"], {"out": out / "scores.tsv"}
    ),
    "screen": lambda inputs, out: Call("screen", [made(inputs, "train-auto")], {"top": 10, "out": out / "top.tsv"}),
    "models": models,
}
OF_ONE_SIZE = ("demo",)  # It takes no input.


def generate(folder: Path, proteins: int, networks: int) -> None:
    """Networks of `demo`'s kind side by side, from seeds that nothing was tuned on."""
    import pandas as pd

    from ppiscale.data import synthetic

    parts = [synthetic.generate(proteins, 900 + at) for at in range(networks)]
    edges, sequences = (
        pd.concat(
            getattr(part, name).to_pandas().replace(r"^SYN(?=\d)", f"N{at}P", regex=True)
            for at, part in enumerate(parts)
        )
        for name in ("edges", "sequences")
    )
    folder.mkdir(parents=True, exist_ok=True)
    edges.to_csv(folder / "edges.tsv", sep="\t", index=False)
    some = sequences[::EMBEDDED_ONE_IN].itertuples()
    (folder / "some.fasta").write_text("".join(f">{each.id}\n{each.sequence}\n" for each in some))
    ids = edges.source.drop_duplicates()
    ends = [ids.sample(PAIRS_PER_PROTEIN * len(sequences), replace=True, random_state=seed).array for seed in (0, 1)]
    pd.DataFrame({"source": ends[0], "target": ends[1]}).to_csv(folder / "pairs.tsv", sep="\t", index=False)
    files = {"edges": str(folder / "edges.tsv"), "features": str(folder / "features.parquet")}
    (folder / "job.yaml").write_text(json.dumps({"command": "inspect", "edges": files["edges"]}))
    spec = {"train": files | {"model": "frozen"}, "space": {"backbone.dropout": [0, 0.1, 0.2, 0.3]}}
    (folder / "sweep.yaml").write_text(json.dumps(spec))
    ppiscale.embed(sequences, "kmers:3:320", folder / "features.parquet")


def made(inputs: Path, name: str) -> Path:
    """An input, or a row's output, which is made now if that row has not been run."""
    if not (path := inputs / name).exists():
        by_command(ROWS[name](inputs, path))
    return path


def by_command(call: Call) -> tuple[float, float]:
    options = [f"--{name}={value}" for name, value in call.options.items() if name != "set"]
    options += [f"--set={name}={value}" for name, value in call.options.get("set", {}).items()]
    return cost("-m", "ppiscale", *call.function.split("."), *call.arguments, *options)


def by_python(call: Call) -> float:
    started = time.perf_counter()
    attrgetter(call.function)(ppiscale)(*call.arguments, **call.options)
    return time.perf_counter() - started


def fresh(row: str, inputs: Path, name: str) -> Call:
    shutil.rmtree(out := inputs / name, ignore_errors=True)
    return ROWS[row](inputs, out)


def main(folder: Path, rows: list[str], sizes: list[str], ways: list[str]) -> None:
    folder = folder.resolve()
    os.environ["PPISCALE_HOME"] = str(folder / "home")
    compileall.compile_dir(HERE.parent / "ppiscale", quiet=1)  # as pip does on installing
    for size in {"tiny", *sizes}:
        if not (folder / size / "features.parquet").exists():
            cost("-c", f"from benchmarks.commands import *; generate(Path({str(folder / size)!r}), *{SIZES[size]})")
    cases = [(row, size) for row in rows for size in (["tiny"] if row in OF_ONE_SIZE else sizes)]
    besides: dict[str, float] = {}
    for row, size in cases * ("command" in ways):  # first, while this process is small: a child's peak starts at it
        seconds, gib = by_command(fresh(row, folder / size, row))
        name, arguments = fresh(row, folder / size, "scratch").beside
        beside = besides[str(arguments)] = besides.get(str(arguments)) or cost(*arguments)[0]
        print(f"{row} | {size} | command | {seconds:.1f} s | {gib:.2f} GiB | {name}: {beside:.1f} s", flush=True)
    for row in rows * ("python" in ways):
        first = fresh(row, folder / "tiny", "scratch")
        by_python(first._replace(options=first.options | {"set": first.short}) if first.short else first)
        for size in (size for each, size in cases if each == row):
            print(f"{row} | {size} | python | {by_python(fresh(row, folder / size, 'scratch')):.2f} s", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    for option, choices in {"rows": ROWS, "sizes": SIZES, "ways": ["command", "python"]}.items():
        parser.add_argument(f"--{option}", nargs="+", choices=choices, default=list(choices))
    main(**vars(parser.parse_args()))
