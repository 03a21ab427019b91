"""`ppiscale models`"""

import json
from collections.abc import Sequence
from typing import Any

import click

import ppiscale

json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON.")
_GROUPS = {"both": "both ends seen", "one": "one end new", "neither": "both ends new"}


@click.group("models")
def command() -> None:
    """List, show and promote the models in the MLflow registry.

    The registry is the one that MLFLOW_TRACKING_URI names, or your own in PPISCALE_HOME. `train --register` adds to it.
    """


@command.command("list")
@click.argument("name", required=False)
@json_option
def list_versions(name: str | None, as_json: bool) -> None:
    """Every version of every model, or of NAME."""
    versions = ppiscale.models.list(name)
    if as_json:
        click.echo(json.dumps(versions, indent=2))
    elif versions:
        heading = [
            "name",
            "version",
            "aliases",
            "created",
            "model",
            "split",
            "AUROC",
            "AUPRC",
            "of",
            "edges",
            "encoder",
        ]
        _print_table([heading, *map(_row, versions)])
    else:
        click.echo("No model is registered. `ppiscale train --register NAME` adds one.", err=True)


@command.command("show")
@click.argument("model")
@json_option
def show(model: str, as_json: bool) -> None:
    """A version's metrics, data hashes, encoder and split.

    MODEL is NAME/VERSION or NAME@ALIAS, with or without models:/ in front, or NAME for its newest version.
    """
    version = ppiscale.models.show(model)
    if as_json:
        click.echo(json.dumps(version, indent=2))
        return
    rows = [["version", version["uri"]], ["aliases", ", ".join(version["aliases"])], ["created", version["created"]]]
    if "model" in version:
        layers = f", {version['layers']:,} layers" if version["layers"] else ""
        rows += [
            ["model", f"{version['model']}, by ppiscale {version['ppiscale']}"],
            ["task", f"{version['task']}, {'directed' if version['directed'] else 'undirected'}"],
            ["network", f"{version['entities']:,} entities{layers}{', synthetic' * version['synthetic']}"],
            ["encoder", ", ".join(version["encoders"])],
            ["split", version["split"]],
            *([each["role"], f"{each['name']}, SHA-256 {each['sha256'] or 'unknown'}"] for each in version["inputs"]),
        ]
    _print_table([*rows, ["store", version["store"]], ["run", version["run_id"]], ["files", version["location"]]])
    if "metrics" in version:
        click.echo()
        _print_table([["held out", "pairs", "AUROC", "AUPRC", "micro-F1"], *_metric_rows(version["metrics"])])


@command.command("promote")
@click.argument("model")
@click.argument("alias")
def promote(model: str, alias: str) -> None:
    """Point ALIAS, such as `champion`, at a version.

    MODEL is NAME/VERSION or NAME@ALIAS, with or without models:/ in front. One that does not load is refused.
    """
    version = ppiscale.models.promote(model, alias)
    was = f" It was version {version['previous']}." if version["previous"] else ""
    click.echo(f"models:/{version['name']}@{alias.removeprefix('@')} is version {version['version']}.{was}")


def _row(version: dict[str, Any]) -> list[object]:
    row = [version["name"], version["version"], ",".join(version["aliases"]), version["created"][:10]]
    if "metrics" not in version:
        return row
    part = "test" if "test" in version["metrics"] else "val"
    figures, edges = version["metrics"][part], version["inputs"][0]["sha256"] or ""
    return [
        *row, version["model"], version["split"], figures["auroc"], figures["auprc"],
        "synthetic " * version["synthetic"] + part, edges[:8], ",".join(version["encoders"]),
    ]  # fmt: skip


def _metric_rows(metrics: dict[str, Any]) -> list[list[object]]:
    groups = {}
    for part, figures in metrics.items():
        groups[part] = figures
        groups |= {f"{part}, {label}": figures.get("by_seen", {}).get(ends) for ends, label in _GROUPS.items()}
    return [
        [label, f"{each['pairs']:,}", each["auroc"], each["auprc"], each["micro_f1"]]
        for label, each in groups.items()
        if each and each["pairs"]
    ]


def _print_table(rows: Sequence[Sequence[object]]) -> None:
    cells = [[f"{cell:.3f}" if isinstance(cell, float) else str(cell or "-") for cell in row] for row in rows]
    widths = [max(len(row[at]) for row in cells if at < len(row)) for at in range(len(cells[0]))]
    for row in cells:
        click.echo("  ".join(map(str.ljust, row, widths, strict=False)).rstrip())
