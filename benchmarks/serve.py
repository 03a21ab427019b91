"""Registers any model folder in a store of its own, serves it with MLflow, and times requests and failed lookups.

python -m tests.isolation python -m benchmarks.serve MODEL [--sequences F.fasta] [--requests 1000] [--clients 8]

With --sequences, a tenth as many requests each bring a sequence that the server has not met.
"""

import argparse
import json
import os
import signal
import socket
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path

import numpy as np
import pandas as pd
import requests

import ppiscale
from ppiscale.data.sequences import read_sequences
from ppiscale.registry.store import Store

PAIRS = 10  # in a request


@contextmanager
def served(uri: str, env_manager: str, log: Path) -> Iterator[str]:
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    command = [
        sys.executable,
        "-m",
        "mlflow",
        "models",
        "serve",
        "-m",
        uri,
        f"-p{port}",
        f"--env-manager={env_manager}",
    ]
    variables = os.environ | {"MLFLOW_TRACKING_URI": Store().uri}
    with log.open("w") as file:
        start = time.perf_counter()
        process = subprocess.Popen(command, env=variables, cwd=log.parent, stdout=file, stderr=file, process_group=0)
    try:
        while process.poll() is None:
            with suppress(requests.ConnectionError):
                requests.get(f"http://127.0.0.1:{port}/ping")
                break
            time.sleep(0.2)
        else:
            sys.exit(log.read_text())
        print(f"the server is up after {time.perf_counter() - start:.1f} s")
        yield f"http://127.0.0.1:{port}/invocations"
    finally:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)


def load(name: str, url: str, rows: pd.DataFrame, expected: pd.DataFrame, clients: int) -> None:
    def ask(body: list[dict[str, str]]) -> tuple[requests.Response, float]:
        start = time.perf_counter()
        return requests.post(url, json={"dataframe_records": body}), time.perf_counter() - start

    bodies = [rows[at : at + PAIRS].to_dict("records") for at in range(0, len(rows), PAIRS)]
    start = time.perf_counter()
    with ThreadPoolExecutor(clients) as pool:
        answers, waits = zip(*pool.map(ask, bodies), strict=True)
    seconds, (median, slow) = time.perf_counter() - start, 1000 * np.percentile(waits, [50, 99])
    print(f"{name}: statuses {dict(Counter(answer.status_code for answer in answers))} from {clients} clients")
    scores, floats = (
        pd.DataFrame(row for each in answers for row in each.json()["predictions"]),
        expected.select_dtypes("float"),
    )
    print(
        f"  {len(answers) / seconds:.1f} requests/s; median {median:.0f} ms, 99th percentile {slow:.0f} ms; "
        f"at most {(scores[list(floats)] - floats).abs().max(axis=None):.1e} from `predict`"
    )


def failed_lookups() -> None:
    with socket.socket() as refusing, socket.create_server(("127.0.0.1", 0)) as silent:
        refusing.bind(("127.0.0.1", 0))
        places = [f"http://127.0.0.1:{each.getsockname()[1]}" for each in (refusing, silent)]
        for uri, store in (("none/1", Store().uri), ("lab@none", Store().uri), *(("lab/1", each) for each in places)):
            command = [sys.executable, "-m", "ppiscale", "predict", f"models:/{uri}", "pairs.tsv", "--out=scores.tsv"]
            start = time.perf_counter()
            done = subprocess.run(
                command, env=os.environ | {"MLFLOW_TRACKING_URI": store}, capture_output=True, text=True
            )
            print(f"exit {done.returncode} after {time.perf_counter() - start:.1f} s: {done.stderr.strip()}")


def main(model: Path, sequences: Path | None, count: int, clients: int, env_manager: str) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        os.environ.pop("MLFLOW_TRACKING_URI", None)
        os.environ |= {"PPISCALE_HOME": scratch, "no_proxy": "127.0.0.1"}
        Store().log(model, json.loads((model / "metrics.json").read_bytes()), "lab")
        ppiscale.models.promote("lab/1", "champion")
        known, random = json.loads((model / "model.json").read_bytes())["entities"], np.random.default_rng(0)
        rows = pd.DataFrame(random.choice(known, (count * PAIRS, 2)), columns=["source", "target"])
        with served("models:/lab@champion", env_manager, Path(scratch, "log")) as url:
            load("known ids", url, rows, ppiscale.predict(model, rows).to_pandas(), clients)
            if sequences:
                texts = read_sequences(sequences).texts[: count // 10]
                new = pd.DataFrame({"id": [f"new{at}" for at in range(len(texts))], "sequence": texts})
                rows = rows[: len(new) * PAIRS].assign(source=new.id.repeat(PAIRS).to_numpy())
                expected = ppiscale.predict(model, rows, new, set={"embed.cache": False}).to_pandas()
                rows = rows.assign(source_sequence=new.sequence.repeat(PAIRS).to_numpy())
                load(f"a new sequence of {np.mean(list(map(len, texts))):.0f} letters", url, rows, expected, clients)
        failed_lookups()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path)
    parser.add_argument("--sequences", type=Path)
    parser.add_argument("--requests", dest="count", type=int, default=1000)
    parser.add_argument("--clients", type=int, default=8)
    parser.add_argument("--env-manager", default="local", help="`virtualenv` has MLflow install the requirements.")
    main(**vars(parser.parse_args()))
