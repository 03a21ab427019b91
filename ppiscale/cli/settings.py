"""`ppiscale settings`"""

import json
from pkgutil import resolve_name

import click

SETTINGS = {
    "train": "ppiscale.settings.training:TrainSettings",
    "predict": "ppiscale.settings.prediction:PredictSettings",
    "screen": "ppiscale.settings.screening:ScreenSettings",
    "embed": "ppiscale.settings.embedding:EmbedCommandSettings",
    "audit": "ppiscale.settings.audit:AuditSettings",
    "sweep": "ppiscale.settings.sweep:SweepSettings",
    "shard": "ppiscale.settings.shards:ShardCommandSettings",
}


@click.command("settings")
@click.argument("of", type=click.Choice(list(SETTINGS)), default="train")
def command(of: str) -> None:
    """List a command's settings with their defaults, as a --config file."""
    for name, field in resolve_name(SETTINGS[of]).describe():
        click.echo(f"# {field.description}\n# {name}: {json.dumps(field.get_default(call_default_factory=True))}\n")
