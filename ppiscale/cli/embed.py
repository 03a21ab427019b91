"""`ppiscale embed`"""

from typing import Any

import click

import ppiscale
from ppiscale.cli.options import config_option, set_option


@click.command("embed")
@click.argument("sequences")
@click.option(
    "--encoder", metavar="NAME", help="A hub name, a model folder, `kmers` or `morgan`. Default: by molecule."
)
@click.option("--out", required=True, metavar="F.parquet", help="Where the vectors go.")
@click.option("--workers", type=int, metavar="N", help="More than one runs a language model on that many Ray actors.")
@config_option
@set_option
def command(**options: Any) -> None:
    """Turn sequences into one vector per entity.

    SEQUENCES is FASTA, a table of ids and sequences, a SMILES file, or HDF5 embeddings to import.
    """
    table = ppiscale.embed(**options)
    width, encoder = table["embedding"].type.list_size, table.schema.metadata[b"encoder"].decode()
    click.echo(f"{options['out']}: {table.num_rows:,} vectors of width {width:,} from {encoder}")
