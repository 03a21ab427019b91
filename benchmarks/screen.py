"""`screen` of a proteome, all against all: its time and memory, its recall, and the same model pair by pair.

python -m benchmarks.screen MODEL FEATURES.parquet [--top 100] [--check 100] [--function] [--out hits.tsv]

Without --function the whole command is timed, from the start of Python to the written table and page.
"""

import argparse
import json
import resource
import tempfile
import time
from pathlib import Path

from benchmarks.predict import cost

PAIRS_IN_BATCH = 1 << 14


def timed_screen(given: argparse.Namespace, out: Path) -> tuple[float, float]:
    """Seconds and peak GiB."""
    if not given.function:
        options = [f"--features={given.features}", f"--top={given.top}", f"--out={out}", f"--workers={given.workers}"]
        return cost("-m", "ppiscale", "screen", given.model, *options)
    import torch

    from ppiscale import screen

    if torch.cuda.is_available():
        (torch.ones(9, 9, device="cuda") @ torch.ones(9, 9, device="cuda")).cpu()  # starts CUDA
    start = time.perf_counter()
    screen(given.model, features=given.features, top=given.top, out=out, workers=given.workers, collect=False)
    return time.perf_counter() - start, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20


def pair_by_pair(given: argparse.Namespace) -> dict[str, float]:
    """Pairs a second with no reading or writing: from two new vectors for each pair, and with each end's part done."""
    import numpy as np
    import torch

    from ppiscale.features.catalog import read_vectors
    from ppiscale.features.entities import EntityFeatures
    from ppiscale.workflows.predict import load_model

    trained, vectors = load_model(given.model), read_vectors(given.features)
    own, rng = trained.features, np.random.default_rng(0)
    device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
    ends = vectors.take(rng.integers(len(vectors.ids), size=max(2 * PAIRS_IN_BATCH, len(own))).tolist())

    def seconds(pairs: int) -> float:
        features = own + EntityFeatures(own.spaces, np.zeros(2 * pairs, np.int8), ends[: 2 * pairs])
        start = time.perf_counter()
        trained.scorer(features, device)(len(own) + np.arange(2 * pairs, dtype=np.int32).reshape(-1, 2))
        return time.perf_counter() - start

    start_up = min(seconds(1), seconds(1))  # of the model's own entities, which is not held against it
    from_vectors = PAIRS_IN_BATCH / (seconds(PAIRS_IN_BATCH) - start_up)

    score = trained.scorer(own + EntityFeatures(own.spaces, np.zeros(len(own), np.int8), ends[: len(own)]), device)
    batches = rng.integers(2 * len(own), size=(9, 4 * PAIRS_IN_BATCH, 2), dtype=np.int32)
    score(batches[0])
    start = time.perf_counter()
    rate = sum(len(score(batch)) for batch in batches[1:]) / (time.perf_counter() - start)
    return {"from_vectors_pairs_per_second": from_vectors, "scorer_pairs_per_second": rate}


def against_predict(given: argparse.Namespace, out: Path) -> dict[str, float]:
    """`predict` on all pairs of some queries, drawn apart from the screen's own sample."""
    import numpy as np
    import pandas as pd
    import pyarrow as pa

    from ppiscale import predict

    is_parquet = out.suffix == ".parquet"
    found = (
        pd.read_parquet(out)
        if is_parquet
        else pd.read_csv(out, sep="\t", keep_default_na=False, dtype={0: str, 1: str})
    )
    ids, outputs = found.source.unique().tolist(), list(found.select_dtypes("float"))
    queries = np.random.default_rng(given.seed).choice(len(ids), given.check, replace=False)
    source, target = np.repeat(queries, len(ids)), np.tile(np.arange(len(ids)), len(queries))
    pairs = pa.table(
        {name: pa.array(ids).take(end[source != target]) for name, end in (("source", source), ("target", target))}
    )
    start = time.perf_counter()
    scores = predict(given.model, pairs, features=given.features)
    rate = len(pairs) / (time.perf_counter() - start)

    ranked = scores["score"].to_numpy().reshape(len(queries), -1)
    least = dict(zip(np.take(ids, queries), np.sort(ranked)[:, -given.top], strict=True))
    found = found[found.source.isin(least)]
    exact = found[["source", "target"]].merge(scores.select(["source", "target", *outputs]).to_pandas(), how="left")
    recall = (exact.score >= exact.source.map(least)).groupby(exact.source).sum() / given.top
    return {
        "entities": len(ids),
        "predict_pairs_per_second": rate,
        "recall": recall.mean(),
        "recall_error": recall.sem(),
        "worst_query_recall": recall.min(),
        "largest_score_difference": float(np.abs(exact[outputs].to_numpy() - found[outputs].to_numpy()).max()),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model")
    parser.add_argument("features")
    parser.add_argument("--top", type=int, default=100)
    parser.add_argument("--check", type=int, default=100, help="queries whose recall is measured")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--workers", type=int, default=1)
    parser.add_argument("--function", action="store_true", help="time ppiscale.screen, with torch loaded and started")
    parser.add_argument("--out", default="hits.tsv", help="a .tsv or .parquet name; kept if it is a whole path")
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        seconds, gib = timed_screen(given, out := Path(scratch, given.out))
        print(f"screen: {seconds:.1f} s, peak {gib:.2f} GiB", flush=True)
        figures = against_predict(given, out) | pair_by_pair(given)
    figures["pairs"] = figures["entities"] * (figures["entities"] - 1) // 2
    figures["screen_pairs_per_second"] = rate = figures["pairs"] / seconds
    for name in ("from_vectors", "scorer", "predict"):
        figures[f"times_{name}"] = rate / figures[f"{name}_pairs_per_second"]
    print(json.dumps(figures, indent=1))


if __name__ == "__main__":
    main()
