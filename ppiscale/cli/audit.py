"""`ppiscale audit`"""

from pathlib import Path
from typing import Any

import click

import ppiscale
from ppiscale.cli.options import config_option, directed_option, features_option, sequences_option, set_option
from ppiscale.errors import some
from ppiscale.imports import hiding, importing


@click.command("audit")
@click.argument("edges")
@click.option("--out", required=True, metavar="DIR", help="Where results, splits and the report go.")
@click.option("--seeds", metavar="42-51", help="A range or a list. Default: 42-51; for your own split, 42.")
@click.option("--models", metavar="A,B", help="Any models of `train`. Default: the quick baselines; `all`: every one.")
@click.option("--contracts", metavar="A,B", help="Some of `random`, `degree` and `two-hop`. Default: all.")
@click.option("--val", metavar="F", help="Audit your own split: its validation pairs. EDGES is then its training.")
@click.option("--test", metavar="F", help="Its test pairs.")
@click.option("--scores", metavar="F", help="Your model's scores of those: `source`, `target`, `score`.")
@click.option("--other", metavar="EDGES", help="A second network: count shared pairs, and audit each without them.")
@click.option("--id-map", metavar="F", help="A table whose rows pair the two networks' ids.")
@click.option("--gene-sets", metavar="F.gmt", help="Also predict each gene's functions from the network.")
@sequences_option
@features_option
@directed_option
@config_option
@set_option
def command(**options: Any) -> None:
    """Show what degree and topology alone achieve, and find a split's leaks.

    EDGES is a file or the name of a public data set. The same command again resumes an unfinished --out.
    """
    # Only in a process of our own: without scikit-learn, XGBoost has no `XGBClassifier`, and starts a second sooner.
    with importing(), hiding("sklearn"):
        import xgboost  # noqa: F401
    found = ppiscale.audit(**options)
    for finding in found.findings:
        level = "" if finding.level == "result" else f"{finding.level.capitalize()}: "
        click.echo(f"- {level}{finding.text}" + (f" Such as {some(finding.examples[:3])}." if finding.examples else ""))
    if len(found.results):
        means = found.results.pivot_table("auprc", "model", "contract", sort=False).rename_axis(None)
        click.echo("\n" + means.rename_axis(columns="AUPRC").to_string(float_format="{:.3f}".format))
    click.echo(f"\nReport: {Path(options['out'], 'report.html')}")
