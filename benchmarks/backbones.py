"""Backbones and baselines on one data set, in one process: a line of held-out results for each model and seed.

python benchmarks/backbones.py shs27k --task type --split random --features shs27k.parquet --models frozen,graphsage
"""

import logging
import time

import click

from ppiscale.data.datasets import locate
from ppiscale.evaluation.held_out import evaluate
from ppiscale.models.catalog import model_class
from ppiscale.settings.training import TrainSettings
from ppiscale.training.loop import Loop
from ppiscale.workflows.problem import Sources, prepare


@click.command()
@click.argument("edges")
@click.option("--models", required=True)
@click.option("--task")
@click.option("--split", default="random")
@click.option("--seeds", default="0")
@click.option("--sequences", multiple=True)
@click.option("--features", multiple=True)
@click.option("--structures")
@click.option("--context", is_flag=True, help="Give all pairs as context, without their types.")
@click.option("--set", "changes", multiple=True)
def main(edges, models, task, split, seeds, sequences, features, structures, context, changes):
    logging.disable(logging.WARNING)
    edges, changes = locate(edges, sequences=False).edges, dict(change.split("=", 1) for change in changes)
    print("model\tseed\tval_f1\tmicro_f1\tauroc\tauprc\tcpu_s\tbest step of each stage")
    for name in models.split(","):
        for seed in map(int, seeds.split(",")):
            settings = TrainSettings.resolve(None, changes, {"model": name, "task": task, "split": split, "seed": seed})
            model, loop = model_class(name)(settings), Loop(settings.engine, seed)
            texts = sequences if not features or model.reads(settings) != "vectors" else ()
            problem = prepare(
                Sources(edges, None, None, texts, features, edges if context else None, structures), settings
            )
            view, started = problem.view(), time.process_time()
            model.fit(view, loop)
            seconds = time.process_time() - started
            metrics = evaluate(model.scorer(view.features), view, problem.split.test, problem.layers).metrics
            shown = [metrics["val"]["micro_f1"], *(metrics["test"][each] for each in ("micro_f1", "auroc", "auprc"))]
            figures = "\t".join(f"{each:.3f}" for each in shown)
            steps = " ".join(f"{stage.best_step}/{stage.step}" for stage in loop.history.values())
            print(f"{name}\t{seed}\t{figures}\t{seconds:.0f}\t{steps}", flush=True)


if __name__ == "__main__":
    main()
