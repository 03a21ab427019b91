"""A model folder as a standard MLflow model, which brings its own code, and back to a model without running any."""

import json
import shutil
import tempfile
import warnings
from importlib import metadata
from pathlib import Path
from typing import Any

import ppiscale
from ppiscale.errors import InputError
from ppiscale.scoring.trained import DESCRIPTION, FILES, Trained
from ppiscale.settings.base import flatten
from ppiscale.settings.prediction import ServeSettings

DATA = "data/ppiscale"  # where MLflow puts the model's files
_NOT_FOR_REQUESTS = {"id_map", "language_model", "max_missing"}
_ONLY_FOR_TRAINING = {"deepspeed", "edlib", "optuna", "ray"}


def save_package(folder: Path, out: Path) -> None:
    import mlflow.pyfunc

    with tempfile.TemporaryDirectory() as scratch, warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".*input example")
        (data := Path(scratch, Path(DATA).name)).mkdir()
        for name in FILES:
            shutil.copy(folder / name, data)
        mlflow.pyfunc.save_model(
            out,
            loader_module="ppiscale.registry.pyfunc",
            data_path=str(data),
            code_paths=[str(Path(ppiscale.__file__).parent)],  # not a requirement: that name on PyPI could be anyone's
            signature=_signature(json.loads((data / DESCRIPTION).read_bytes())),
            pip_requirements=_requirements(),
            model_config=dict(flatten(ServeSettings().model_dump(mode="json", exclude={"embed": _NOT_FOR_REQUESTS}))),
        )


def open_package(data: Path, name: str) -> Trained:
    """The model in a package's `DATA`. Messages call it `name`."""
    if missing := [file for file in FILES if not (data / file).exists()]:
        raise InputError(f"The model in {name} is damaged: it has no {missing[0]}. Use another version.")
    try:
        return Trained.load(data)
    except InputError as error:
        raise InputError(str(error).replace(str(data), name)) from None


def _signature(described: dict[str, Any]) -> Any:
    from mlflow.models import ModelSignature
    from mlflow.types import ColSpec, ParamSchema, ParamSpec, Schema

    inputs = ["source", "target"] + ["source_sequence", "target_sequence"] * bool(described["spaces"])
    outputs = dict.fromkeys(["source", "target"], "string")
    outputs |= dict.fromkeys(["score"] * (described["task"] != "type") + described["layers"], "float")
    outputs |= {"layers": "string"} if described["layers"] else {"interacts": "boolean"}
    outputs |= dict.fromkeys(["source_basis", "target_basis"], "string")
    return ModelSignature(
        Schema([ColSpec("string", name, required=not described["spaces"]) for name in inputs]),
        Schema([ColSpec(kind, name) for name, kind in outputs.items()]),
        ParamSchema([ParamSpec("prevalence", "double", None)]),
    )


def _requirements() -> list[str]:
    """What ppiscale needs for scoring, in the installed versions, less a build's suffix such as `+cpu`."""
    from packaging.requirements import Requirement

    pinned = []
    for each in map(Requirement, metadata.requires("ppiscale") or ()):
        if each.name not in _ONLY_FOR_TRAINING and "extra" not in str(each.marker):
            installed = next(iter(metadata.distributions(name=each.name)), None)  # not one for another platform
            pin = f"=={installed.version.partition('+')[0]}" if installed else each.specifier
            pinned.append(f"{each.name}{pin}" + (f"; {each.marker}" if each.marker else ""))
    return pinned
