"""`ppiscale screen`"""

from typing import Any

import click

import ppiscale
from ppiscale.cli.options import (
    config_option,
    features_option,
    prevalence_option,
    sequences_option,
    set_option,
    structures_option,
)


@click.command("screen")
@click.argument("model")
@click.option("--query", multiple=True, metavar="ID", help="An entity to find partners for. May be repeated.")
@click.option("--queries", metavar="F", help="Several: a list of ids, or their sequences or features. Default: all.")
@click.option("--targets", metavar="F", help="The candidates, likewise. Default: see above.")
@sequences_option
@features_option
@structures_option
@click.option("--top", type=int, metavar="K", help="Partners for each query. Default: 100.")
@click.option(
    "--out",
    required=True,
    multiple=True,
    metavar="F.tsv",
    help=".tsv, .csv, .parquet, .graphml or .sif. May be repeated.",
)
@click.option("--layer", metavar="NAME", help="Rank by this layer, and not by any interaction.")
@click.option("--incoming", is_flag=True, default=None, help="Directed: find what acts on each query.")
@click.option("--exclude-known", is_flag=True, default=None, help="Leave out the training edges, and those of --known.")
@click.option("--known", metavar="EDGES", help="More pairs to mark as known.")
@prevalence_option
@click.option("--exact", is_flag=True, default=None, help="Score every pair in full, with no first stage.")
@click.option("--explain", is_flag=True, default=None, help="Add the paths behind each score of an l3 model.")
@click.option("--report/--no-report", default=None, help="Write NAME.report.html beside the first --out (default).")
@click.option("--workers", type=int, metavar="N", help="More than one shares the queries among that many Ray actors.")
@config_option
@set_option
def command(query: tuple[str, ...], **options: Any) -> None:
    """Find each query's best partners among all candidates.

    The candidates are the proteome in --sequences or --features. They are the model's own entities if there is none,
    or if those files hold only the queries. The same command again resumes an unfinished screen.
    """
    if query and options["queries"]:
        raise click.UsageError("Give --query or --queries, not both.")
    summary = ppiscale.screen(**options | {"queries": list(query) or options["queries"]}, collect=False)
    click.echo(f"Partners ({summary['rows']:,} rows): {', '.join(summary['out'])}")
    if summary["report"]:
        click.echo(f"Report: {summary['report']}")
