"""The results table: the default model and the simple baselines on every public task, beside the published figures.

python -m benchmarks.results DATA OUT [--seeds 0,1,2,3,4] [--models auto,degree,sequence] [--tasks REGEX]

Each fit leaves a file in OUT and is not made again, so the command resumes, and several can share one OUT.
A task gives only its files and its split: no setting of a model.
"""

import argparse
import json
import re
import time
from contextlib import suppress
from dataclasses import replace
from itertools import product
from pathlib import Path
from typing import NamedTuple

import pandas as pd
from filelock import FileLock, Timeout

from ppiscale.evaluation.held_out import evaluate
from ppiscale.files import write_json
from ppiscale.models.catalog import model_class
from ppiscale.settings.training import TrainSettings
from ppiscale.training.loop import Loop
from ppiscale.workflows.problem import Sources, prepare

SHS27K = "shs27k/protein.actions.SHS27k.STRING.txt.gz"
SPLITS = ("random", "bfs", "dfs")


class Task(NamedTuple):
    files: dict[str, str]
    features: str
    options: dict
    published: dict[str, float | None]  # by each figure's path in the test metrics


def by_split(name, files, features, task, published):
    holdout = {"val": 0.2, "test": 0.2}  # as the papers split
    return {
        f"{name} {split}": Task(files, features, {"task": task, "split": split, "holdout": holdout}, {"micro_f1": best})
        for split, best in zip(SPLITS, published, strict=True)
    }


def multiplex(edges, seen, new):
    published = {}
    for group, best in (("by_seen.both", seen), ("with_new_end", new)):
        published |= {f"{group}.auroc": best, f"{group}.auprc": None, f"{group}.per_sample_auroc": best}
    return Task({"edges": edges}, "human", {}, published)


TASKS = {
    **by_split("shs27k with context", {"edges": SHS27K, "context": SHS27K}, "shs27k", "type", (0.8891, 0.745, 0.7749)),
    **by_split("shs27k", {"edges": SHS27K}, "shs27k", "type", (None,) * 3),
    **by_split("yeast", {"edges": "yeast/protein.actions.tsv"}, "yeast", "link", (0.9455, 0.7072, 0.7194)),
    "bernett": Task(
        {"edges": "bernett/train.tsv.gz", "val": "bernett/val.tsv.gz", "test": "bernett/test.tsv.gz"},
        "bernett",
        {},
        {"accuracy": 0.648, "auprc": 0.692},
    ),
    "pinnacle": multiplex("pinnacle", 0.831, 0.812),
    "trrust": multiplex("trrust/trrust_rawdata.human.tsv", 0.905, 0.899),
}


def problem_of(data, task, model_name, seed, encoder="650m"):
    settings = TrainSettings.resolve(None, task.options, {"model": model_name, "seed": seed})
    sources = Sources(None, None, None, [], [data / f"features/{task.features}.{encoder}.parquet"])
    return prepare(replace(sources, **{role: data / name for role, name in task.files.items()}), settings)


def fitted_metrics(problem, view, test):
    settings = problem.settings
    model = model_class(settings.model)(settings)
    model.fit(view, Loop(settings.engine, settings.seed))
    return evaluate(model.scorer(view.features), view, test, problem.layers).metrics | {"chosen": model.choices()}


def run(data, task, model_name, seed):
    started = time.process_time()
    problem = problem_of(data, task, model_name, seed)
    return fitted_metrics(problem, problem.view(), problem.split.test) | {"cpu_seconds": time.process_time() - started}


def table(out, names):
    runs = pd.json_normalize([json.loads(path.read_bytes()) for path in sorted(out.glob("*.json"))])
    rows = []
    for name in names:
        by_model = runs[runs.task == name].groupby("model")
        for figure, published in TASKS[name].published.items():
            cells = by_model[f"test.{figure}"].agg(lambda each: f"{each.mean():.4f} ± {each.std():.4f} ({len(each)})")
            rows.append({"task": name, "figure": figure, **cells, "published": published})
        rows.append({"task": name, "figure": "CPU seconds", **by_model.cpu_seconds.mean().round()})
    return pd.DataFrame(rows).to_string(index=False, na_rep="")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("out", type=Path)
    parser.add_argument("--seeds", default="0,1,2,3,4")
    parser.add_argument("--models", default="auto,degree,sequence")
    parser.add_argument("--tasks", default="")
    given = parser.parse_args()
    names = [name for name in TASKS if re.search(given.tasks, name)]
    given.out.mkdir(parents=True, exist_ok=True)
    for model, seed, name in product(given.models.split(","), map(int, given.seeds.split(",")), names):
        path = given.out / f"{name} {model} {seed}.json".replace(" ", "-")
        with suppress(Timeout), FileLock(path.with_suffix(".lock"), timeout=0):
            if not path.exists():
                write_json(path, {"task": name, "model": model} | run(given.data, TASKS[name], model, seed))
    print(f"Mean ± standard deviation (seeds)\n{table(given.out, names)}")


if __name__ == "__main__":
    main()
