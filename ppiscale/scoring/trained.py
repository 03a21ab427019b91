"""A fitted model with all that it needs to answer by id, kept as JSON and safetensors so that loading runs no code."""

import json
import shutil
from collections.abc import Callable
from dataclasses import asdict, dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Self

import numpy as np
from safetensors import SafetensorError
from safetensors.numpy import load_file, save_file

from ppiscale import __version__
from ppiscale.errors import InputError
from ppiscale.evaluation.calibration import Calibration
from ppiscale.features.entities import EntityFeatures, Reads, Space
from ppiscale.files import sha256, write_json
from ppiscale.models.catalog import model_class
from ppiscale.models.protocol import Model
from ppiscale.models.weights import named, part_of
from ppiscale.scoring.known import KnownPairs
from ppiscale.settings.training import Task, TrainSettings

if TYPE_CHECKING:
    import torch

FORMAT_VERSION = 3  # earlier ones have fewer models and settings, and no `share`, `known` or `sha256`
FILES = DESCRIPTION, ARRAYS = "model.json", "model.safetensors"


@dataclass(frozen=True)
class Trained:
    model: Model
    calibration: Calibration
    task: Task
    directed: bool
    layers: tuple[str, ...]  # those it answers for; none for `link`
    entities: np.ndarray  # str objects [entities]
    connected: np.ndarray  # bool [entities]: who had edges in training
    features: EntityFeatures | None
    kinds_that_pair: np.ndarray  # bool [2, 2], by the feature spaces of source and target
    synthetic: bool = False
    share: float | None = None  # of the pairs that it was calibrated on, those that interact
    known: KnownPairs | None = None
    digest: str | None = None  # of the arrays that it was loaded from

    @property
    def outputs(self) -> list[str]:
        return ["score"] * (self.task != "type") + list(self.layers)

    @property
    def reads(self) -> Reads:
        return self.model.reads(self.model.settings)

    @property
    def kinds(self) -> np.ndarray:
        """int8 [entities], by the feature spaces if there are two, or else by the network."""
        if self.features and len(self.features.spaces) > 1:
            return self.features.kinds
        return self.known.kinds if self.known else np.zeros(len(self.entities), np.int8)

    @cached_property
    def numbers(self) -> dict[str, int]:
        """Each entity's position, by its id and by that of the record that it was trained on."""
        own = {name: at for at, name in enumerate(self.entities.tolist())}
        return own | {each: own[name] for each, name in self.features.record_ids.items()} if self.features else own

    def scorer(
        self, features: EntityFeatures | None = None, device: torch.device | None = None
    ) -> Callable[[np.ndarray], np.ndarray]:
        """From int [pairs, 2] to probabilities [pairs, outputs]. `features`: the model's, then any new ones."""
        features = features or self.features
        log_odds = self.model.scorer(features) if device is None else self.model.scorer_on(features, device)
        connected = np.pad(self.connected, (0, len(features or self.connected) - len(self.connected)))
        return lambda pairs: self.calibration.probabilities(log_odds(pairs), connected[pairs].sum(axis=1), self.task)

    def save(self, folder: Path) -> None:
        arrays = named("model", self.model.save()) | named("calibration", vars(self.calibration))
        arrays |= named("network", {"connected": self.connected, "kinds_that_pair": self.kinds_that_pair})
        if self.features:
            arrays |= named("features", {"kinds": self.features.kinds, "vectors": self.features.vectors})
        if self.known:
            arrays |= named("known", vars(self.known))
        save_file(arrays, folder / ARRAYS)
        description = {
            "format_version": FORMAT_VERSION,
            "sha256": sha256(folder / ARRAYS),
            "task": self.task,
            "directed": self.directed,
            "synthetic": self.synthetic,
            "share": self.share,
            "layers": self.layers,
            "spaces": [asdict(space) for space in self.features.spaces] if self.features else [],
            "settings": self.model.settings.model_dump(mode="json"),
            "entities": self.entities.tolist(),
            "record_ids": self.features.record_ids if self.features else {},
        }
        write_json(folder / DESCRIPTION, description)
        shutil.copymode(folder / DESCRIPTION, folder / ARRAYS)  # safetensors makes its files private

    @classmethod
    def load(cls, folder: Path) -> Self:
        if not (folder / DESCRIPTION).is_file():
            raise InputError(
                f"{folder} is not a model: it has no {DESCRIPTION}. Give the --out folder of a `train` that finished."
            )
        try:
            return cls._load(folder)
        except InputError:
            raise
        except (OSError, ValueError, LookupError, TypeError, SafetensorError) as error:
            raise InputError(f"The model in {folder} is damaged ({error!r}). Copy or train it again.") from None

    @classmethod
    def _load(cls, folder: Path) -> Self:
        described = json.loads((folder / DESCRIPTION).read_bytes())
        if described["format_version"] > FORMAT_VERSION:
            raise InputError(f"The model in {folder} is of a later ppiscale than {__version__}. Upgrade to use it.")
        digest = sha256(folder / ARRAYS)
        if described.get("sha256", digest) != digest:
            raise ValueError(f"{ARRAYS} does not have the SHA-256 that {DESCRIPTION} gives")
        arrays, settings = load_file(folder / ARRAYS), TrainSettings.model_validate(described["settings"])
        if len(described["entities"]) != len(arrays["network.connected"]):
            raise ValueError("its two files are of different models")
        spaces, record_ids = tuple(Space(**space) for space in described["spaces"]), described.get("record_ids", {})
        return cls(
            model=model_class(settings.model)(settings).load(part_of(arrays, "model")),
            calibration=Calibration(**part_of(arrays, "calibration")),
            task=described["task"],
            directed=described["directed"],
            layers=tuple(described["layers"]),
            entities=np.array(described["entities"], object),
            features=EntityFeatures(spaces, **part_of(arrays, "features"), record_ids=record_ids) if spaces else None,
            synthetic=described["synthetic"],
            connected=arrays["network.connected"],
            kinds_that_pair=arrays["network.kinds_that_pair"],
            share=described.get("share"),
            known=KnownPairs(**known) if (known := part_of(arrays, "known")) else None,
            digest=digest,
        )
