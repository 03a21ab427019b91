"""Frozen ESM-2 vectors with and without the L3 head, paired by split, and the head's ablations.

python -m benchmarks.l3 DATA OUT.tsv [SEEDS] [VARIANTS] [DATA SETS]    # adds what OUT.tsv lacks, then sums it up
"""

import sys
import tempfile
import time
from dataclasses import replace
from itertools import product
from pathlib import Path

import pandas as pd

from ppiscale.evaluation.held_out import evaluate
from ppiscale.evaluation.statistics import spread
from ppiscale.models.catalog import model_class
from ppiscale.settings.training import TrainSettings
from ppiscale.sharing import sharing
from ppiscale.training.loop import Loop
from ppiscale.training.stages import stage_folders
from ppiscale.workflows.problem import Sources, prepare

DATA_SETS = {
    "shs27k": ("shs27k/protein.actions.SHS27k.STRING.txt.gz", "type"),
    "yeast": ("yeast/protein.actions.tsv", "link"),
}
VARIANTS = {
    "ordinary": {"l3.enabled": False},
    "l3": {},
    "no-path-loss": {"l3.weight": 0},
    "no-gate": {"l3.gate": False},
    "unfrozen": {"l3.freeze": False, "l3.gate_learning_rate": 0.002},
    "no-pretraining": {"l3.pretrain": False},
    "gcn": {"l3.network": "gcn"},
    "gat": {"l3.network": "gat"},
    "unsigned": {"l3.enabled": False, "backbone.signed": False},
}
CELL = ["data", "split", "seed"]


def run(problem, changes, shared):
    settings = TrainSettings.resolve(None, problem.settings.model_dump(), changes)
    view, model, loop = problem.view(), model_class("l3")(settings), Loop(settings.engine, settings.seed)
    folders, started = stage_folders(shared, settings, ""), time.process_time()
    with sharing(shared):  # variants of the later stages pretrain once
        model.fit(view, lambda stage, each: replace(loop, checkpoints=folders.get(stage))(stage, each))
    metrics = evaluate(model.scorer(view.features), view, problem.split.test, problem.layers).metrics
    return {part: 100 * each["micro_f1"] for part, each in metrics.items()} | {"cpu_s": time.process_time() - started}


def interval(values):
    figures = spread(values.to_numpy())
    return f"{figures['mean']:+.1f}" + (f" [{figures['low']:+.1f}, {figures['high']:+.1f}]" if len(values) > 1 else "")


def summarize(results):
    scores = results.pivot(index=CELL, columns="variant", values="test")
    print(scores.groupby(CELL[:2]).agg(lambda each: f"{each.mean():.1f} ± {each.std():.1f}").to_string())
    print("\nGain of the head, with its 95% interval:")
    print((scores["l3"] - scores["ordinary"]).dropna().groupby(CELL[:2]).agg(interval).to_string())
    for variant in scores.drop(columns="l3"):
        lead = (scores["l3"] - scores[variant]).dropna()
        for name, own in [*lead.groupby("data"), ("all", lead)]:
            by_seed = own.groupby("seed").mean()
            print(f"l3 less {variant} on {name}, over {len(by_seed)} seeds: {interval(by_seed)}")


def main(data, out, seeds="0,1,2,3,4", variants="ordinary,l3", names="shs27k,yeast"):
    rows = pd.read_csv(out, sep="\t").to_dict("records") if Path(out).exists() else []
    for seed, name, split in product(map(int, seeds.split(",")), names.split(","), ("random", "bfs", "dfs")):
        cell, (edges, task) = dict(zip(CELL, (name, split, seed), strict=True)), DATA_SETS[name]
        done = {row["variant"] for row in rows if cell.items() <= row.items()}
        if not (wanted := [variant for variant in variants.split(",") if variant not in done]):
            continue
        options = {"model": "l3", "task": task, "split": split, "seed": seed, "holdout": {"val": 0.2, "test": 0.2}}
        sources = Sources(Path(data, edges), None, None, [], [Path(data, f"features/{name}.650m.parquet")])
        problem = prepare(sources, TrainSettings.resolve(None, options))
        with tempfile.TemporaryDirectory() as shared:
            rows += [cell | {"variant": each} | run(problem, VARIANTS[each], Path(shared)) for each in wanted]
        pd.DataFrame(rows).to_csv(out, sep="\t", index=False)
    summarize(pd.DataFrame(rows))


if __name__ == "__main__":
    main(*sys.argv[1:])
