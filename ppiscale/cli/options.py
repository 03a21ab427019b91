"""Options that several commands share."""

import click


def _assignments(_context: click.Context, _option: click.Parameter, given: tuple[str, ...]) -> dict[str, str]:
    for text in given:
        if "=" not in text:
            raise click.BadParameter(f"{text!r} must be written key=value.")
    return {key.strip(): value.strip() for key, _, value in (text.partition("=") for text in given)}


set_option = click.option(
    "--set", multiple=True, metavar="KEY=VALUE", callback=_assignments, help="Any setting; see `ppiscale settings`."
)
config_option = click.option("--config", metavar="F.yaml", help="A YAML file of settings.")
directed_option = click.option("--directed", is_flag=True, default=None, help="Source acts on target: order matters.")
sequences_option = click.option(
    "--sequences", multiple=True, metavar="F", help="Sequences to embed. Repeat for a second kind of entity."
)
structures_option = click.option(
    "--structures", metavar="DIR", help="A PDB or mmCIF file for each protein, for the backbones that read them."
)
features_option = click.option(
    "--features", multiple=True, metavar="F", help="Ready vectors (Parquet). Repeat for a second kind of entity."
)
prevalence_option = click.option(
    "--prevalence", type=float, metavar="SHARE", help="Give probabilities for pairs of which this share interacts."
)
