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
@click.option("--out", metavar="DIR", help="The folder for the model and its report.")
@click.option("--model", metavar="NAME", help="`auto` (default), `cazi`, `l3`, or a baseline such as `degree`.")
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
@click.option("--dry-run", is_flag=True, help="Only tell the teacher's size and each worker's memory.")
@config_option
@set_option
def command(**options: Any) -> None:
    """Fit a model, judge it on held-out pairs, and write a report.

    EDGES is a file, a folder with an edge list for each layer, shards, or the name of a public data set.
    The same command again resumes an unfinished --out.
    """
    result = ppiscale.train(**options)
    if options["dry_run"]:
        print_plan(result)
    else:
        print_summary(result, options["out"])


def print_plan(plan: dict[str, Any]) -> None:
    step, zero = plan["step"], f", ZeRO {plan['zero']}" if plan["zero"] else ""
    click.echo(f"Parameters          {plan['parameters']:,}")
    click.echo(f"Workers             {plan['workers']} on {plan['device']}{zero}")
    click.echo(f"A worker's step     {', '.join(f'{count:,} {name}' for name, count in step.items())}")
    click.echo(f"Memory per worker   about {plan['gib_per_worker']:,.1f} GiB of {plan['gib_available']:,.1f}")
    if plan["device"] == "cuda":
        click.echo(f"Host memory         about {plan['host_gib_per_worker']:,.1f} GiB per worker")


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
