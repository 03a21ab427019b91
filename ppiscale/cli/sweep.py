"""`ppiscale sweep`"""

from pathlib import Path
from typing import Any

import click

import ppiscale
from ppiscale.cli.options import features_option, sequences_option, set_option
from ppiscale.cli.train import print_summary


@click.command("sweep")
@click.argument("spec", metavar="SPEC.yaml")
@click.option("--out", required=True, metavar="DIR", help="The folder for the trials, the best model and the report.")
@click.option("--edges", metavar="EDGES", help="In place of the file's.")
@sequences_option
@features_option
@click.option("--register", metavar="NAME", help="Add the best model to the MLflow registry.")
@set_option
def command(**options: Any) -> None:
    """Search for the best settings of `train`, with Ray Tune and Optuna.

    SPEC.yaml has `train:` (that command's options), `space:` (a list or range for each setting to vary) and `trials:`.
    --set takes trials=40 and the file's other keys, and train's as train.seed=1. The same command again resumes an
    unfinished --out.
    """
    found = ppiscale.sweep(**options)
    summary, out = found.summary, options["out"]
    counts = ", ".join(f"{count} {state}" for state, count in summary["states"].items())
    click.echo(f"Trials: {counts}. The best is trial {summary['trial']}, with validation ", nl=False)
    click.echo(f"{summary['metric']} {summary['score']:.4f}:")
    for name, value in found.best.items():
        click.echo(f"  {name}: {value}")
    if summary["test_score"] is not None:
        click.echo(f"Its test {summary['metric']} is {summary['test_score']:.4f}.")
    print_summary(found.metrics, out)
    click.echo(f"Model: {Path(out, 'best')}")
