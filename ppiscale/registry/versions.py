"""A version of a registered model: adding one, and the facts that it is known by."""

import json
import tempfile
from collections.abc import Mapping
from itertools import count
from pathlib import Path
from typing import Any

from ppiscale.registry.package import save_package
from ppiscale.scoring.trained import DESCRIPTION

FACTS_TAG = "ppiscale_facts_1"  # the number is the format's
_FIGURES = ("pairs", "auroc", "auprc", "micro_f1")


def add_version(
    client: Any, run: Any, name: str, folder: Path, manifest: Mapping[str, Any], metrics: Mapping[str, Any]
) -> str:
    """The number of the run's version under `name`. It appears only when all its files are in the store."""
    earlier = client.search_model_versions(f"run_id = '{run.run_id}'")
    for version in earlier:
        if version.name == name:
            return version.version
    # Under a second name the run gets new files: somebody may be reading the first.
    taken = {version.source.rpartition("/")[2] for version in earlier}
    place = next(place for at in count(1) if (place := "model" if at == 1 else f"model-{at}") not in taken)
    with tempfile.TemporaryDirectory() as scratch:
        save_package(folder, Path(scratch, place))
        client.log_artifacts(run.run_id, str(Path(scratch, place)), place)
    if not client.search_registered_models(f"name = '{name}'"):
        client.create_registered_model(name)
    tags = {FACTS_TAG: json.dumps(facts(json.loads((folder / DESCRIPTION).read_bytes()), manifest, metrics))}
    return client.create_model_version(name, f"{run.artifact_uri}/{place}", run.run_id, tags).version


def facts(described: Mapping[str, Any], manifest: Mapping[str, Any], metrics: Mapping[str, Any]) -> dict[str, Any]:
    """From `model.json`, `manifest.json` and `metrics.json`."""

    def figures(of: Mapping[str, Any]) -> dict[str, Any]:
        by_seen = {ends: figures(each) for ends, each in of.get("by_seen", {}).items()}
        return {name: of.get(name) for name in _FIGURES} | ({"by_seen": by_seen} if by_seen else {})

    return {
        "model": metrics["model"],
        "task": described["task"],
        "split": metrics["split"],
        "directed": described["directed"],
        "synthetic": described["synthetic"],
        "entities": len(described["entities"]),
        "layers": len(described["layers"]),
        "encoders": [space["encoder"] for space in described["spaces"]],
        "inputs": manifest["inputs"],
        "ppiscale": manifest["versions"]["ppiscale"],
        "metrics": {part: figures(metrics[part]) for part in ("val", "test") if part in metrics},
    }
