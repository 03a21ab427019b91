"""`ppiscale shard`"""

from typing import Any

import click

import ppiscale
from ppiscale.cli.options import config_option, directed_option, set_option


@click.command("shard")
@click.argument("edges")
@click.option("--features", multiple=True, metavar="F", help="Vectors: a Parquet file or a folder of them. May repeat.")
@click.option("--out", required=True, metavar="PLACE", help="A folder that all nodes share, or s3://BUCKET/PATH.")
@click.option("--shards", type=int, metavar="N", help="Default: one for each 25 M rows, and at least 4.")
@click.option("--task", metavar="NAME", help="`link`, `type`, or `multiplex` (default where edges have layers).")
@click.option("--split", metavar="NAME", help="`mixed` (default), `random` or `zero-shot`.")
@directed_option
@click.option("--seed", type=int, metavar="N", help="Decides the split, the negatives and the tokens. Default: 0.")
@click.option("--workers", type=int, metavar="N", help="More than one prepares under Ray Data.")
@config_option
@set_option
def command(**options: Any) -> None:
    """Prepare a network that is too large for memory.

    EDGES is what `train` takes. The shards hold its split and vectors; give their PLACE to `train` as EDGES.
    """
    shards = ppiscale.shard(**options)
    about = shards.about
    parts = ", ".join(f"{count:,} {part}" for part, count in about.edges.items())
    size = sum(stamp.size for stamp in about.files.values())
    click.echo(
        f"{shards.uri}: {about.shards} shards, {size / 2**20:,.1f} MiB; {about.entities:,} entities; {parts} edges"
    )
