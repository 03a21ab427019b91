"""`ppiscale train`"""

from pathlib import Path
from typing import Any

import click

import ppiscale
from ppiscale.cli.options import (
    config_option,
    directed_option,
    features_option,
    sequences_option,
    set_option,
    structures_option,
)


@click.command("train")
@click.argument("edges")
@sequences_option
@features_option
@structures_option
@click.option("--out", required=True, metavar="DIR", help="The folder for the model and its report.")
@click.option("--model", metavar="NAME", help="`cazi` (default), `l3`, or a baseline such as `degree` or `sequence`.")
@click.option("--task", metavar="NAME", help="`link`, `type`, or `multiplex` (default where edges have layers).")
@click.option("--split", metavar="NAME", help="`mixed` (default), `random`, `bfs`, `dfs`, `zero-shot` or `cluster`.")
@click.option("--val", metavar="F", help="Your own validation pairs. Alone: there is no test.")
@click.option("--test", metavar="F", help="Your own test pairs.")
@click.option("--context", metavar="F", help="Known pairs of unknown type, as more topology for --task type.")
@directed_option
@click.option("--seed", type=int, metavar="N", help="Decides the split, the negatives and the weights. Default: 0.")
@click.option("--workers", type=int, metavar="N", help="More than one trains under Ray Train with DeepSpeed.")
@click.option("--refit", is_flag=True, default=None, help="After the evaluation, fit again on all pairs.")
@click.option("--register", metavar="NAME", help="Add the model to the MLflow registry.")
@config_option
@set_option
def command(**options: Any) -> None:
    """Fit a model, judge it on held-out pairs, and write a report.

    EDGES is a file, a folder with an edge list for each layer, or the name of a public data set.
    The same command again resumes an unfinished --out.
    """
    print_summary(ppiscale.train(**options), options["out"])


def print_summary(metrics: dict[str, Any], out: str) -> None:
    part = "test" if "test" in metrics else "val"
    models = {metrics["model"]: metrics, **metrics["baselines"]}
    groups = {"all pairs": None, "both ends seen": "both", "one end new": "one", "both ends new": "neither"}
    title = f"{'synthetic ' * metrics['synthetic']}{part}: AUROC / AUPRC"
    click.echo(f"{title:31}{'pairs':>9}{''.join(f'{name:>17}' for name in models)}")
    for label, group in groups.items():
        figures = [each[part]["by_seen"][group] if group else each[part] for each in models.values()]
        cells = ["n/a" if each["auroc"] is None else f"{each['auroc']:.3f} / {each['auprc']:.3f}" for each in figures]
        if figures[0]["pairs"]:
            click.echo(f"{label:31}{figures[0]['pairs']:>9,}{''.join(f'{cell:>17}' for cell in cells)}")
    click.echo(f"Report: {Path(out, 'report.html')}")
