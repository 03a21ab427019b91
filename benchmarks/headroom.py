"""What more pairs or a larger encoder would bring: `auto` on validation pairs, with half the pairs and with ESM-2 8M.

python -m benchmarks.headroom DATA [--seeds 100,101,102] [--tasks REGEX]
"""

import argparse
import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.results import TASKS, fitted_metrics, problem_of


def halved(view):
    """Pairs that lose their labels stay in a context."""
    kept = np.random.default_rng(view.seed).random(len(view.train)) < 0.5
    context = np.concatenate([view.context, view.train.pairs[~kept]]) if len(view.context) else view.context
    return replace(view, train=view.train[kept], context=context)


def variants(data, task, seed):
    problem = problem_of(data, task, "auto", seed)
    yield "as it is", problem, problem.view()
    yield "half the pairs", problem, halved(problem.view())
    if (data / f"features/{task.features}.8m.parquet").exists():
        problem = problem_of(data, task, "auto", seed, "8m")
        yield "ESM-2 8M", problem, problem.view()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--seeds", default="100,101,102")
    parser.add_argument("--tasks", default="")
    given = parser.parse_args()
    for name in filter(re.compile(given.tasks).search, TASKS):
        runs = [
            {"variant": variant} | fitted_metrics(problem, view, view.val[:0])["val"]
            for seed in map(int, given.seeds.split(","))
            for variant, problem, view in variants(given.data, TASKS[name], seed)
        ]
        means = pd.json_normalize(runs).groupby("variant", sort=False)[list(TASKS[name].published)].mean()
        print(name, means.T.round(4).to_string(), sep="\n", flush=True)


if __name__ == "__main__":
    main()
