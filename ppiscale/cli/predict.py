"""`ppiscale predict`"""

from typing import Any

import click

import ppiscale
from ppiscale.cli.options import config_option, features_option, sequences_option, set_option, structures_option


@click.command("predict")
@click.argument("model")
@click.argument("pairs")
@sequences_option
@features_option
@structures_option
@click.option("--out", required=True, metavar="F.tsv", help="Where the scores go: .tsv, .csv or .parquet.")
@click.option("--prevalence", type=float, metavar="SHARE", help="The share expected to interact, such as 0.001.")
@click.option("--explain", is_flag=True, default=None, help="Add the paths behind each score of an l3 model.")
@config_option
@set_option
def command(**options: Any) -> None:
    """Score given pairs, of known or new entities.

    MODEL is an output folder of `train`, or models:/NAME/VERSION or models:/NAME@ALIAS. PAIRS is a table of two ids
    a row. Only entities that the model's network lacks need --sequences or --features.
    """
    ppiscale.predict(**options, collect=False)
    click.echo(f"Scores: {options['out']}")
