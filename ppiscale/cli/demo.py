"""`ppiscale demo`"""

from pathlib import Path

import click

import ppiscale
from ppiscale.cli.train import print_summary


@click.command("demo")
@click.option("--out", required=True, metavar="DIR", help="The folder for the inputs, model, report and scores.")
def command(out: str) -> None:
    """Train, predict and screen on a small synthetic network, with no download."""
    print_summary(ppiscale.demo(out), out)
    click.echo(f"Scores: {Path(out, 'synthetic_scores.tsv')}")
    click.echo(f"Partners: {Path(out, 'synthetic_partners.tsv')} and {Path(out, 'synthetic_partners.report.html')}")
