"""Finished shards: their description, their entities and their labelled pairs. docs/shards.md has the layout."""

import hashlib
import json
import os
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pydantic

from ppiscale import __version__
from ppiscale.data.network import Rows
from ppiscale.errors import InputError
from ppiscale.features.entities import EntityFeatures, Space
from ppiscale.settings.shards import FOLDS
from ppiscale.settings.training import Task
from ppiscale.shards.folder import DAMAGE_CURE, Arrays, Folder, Stamp, is_uri

FORMAT_VERSION = 1
DESCRIPTION, DATA, SCRATCH = "shards.json", "data", ".partial-shards"
NEGATIVE, SPARE = FOLDS, FOLDS + 1  # what stands in place of a fold beside a negative
STEPS_PER_BUCKET = 64  # so that a worker seldom reads another file


class Description(pydantic.BaseModel, frozen=True):
    format_version: int = FORMAT_VERSION
    entities: int
    layers: tuple[str, ...]
    directed: bool
    spaces: tuple[Space, ...]
    task: Task
    split: str
    seed: int
    edges: dict[str, int]  # by part
    negatives: dict[str, int]
    own_negatives: bool  # they are the rows labelled 0, and none were drawn
    dropped: dict[str, int]
    without_vector: int
    shards: int  # entity `e` is row `e // shards` of shard `e % shards`
    buckets: int
    folds: int  # those that are scored, each with a graph of its own
    token_width: int
    command: str
    inputs: list[dict[str, Any]]
    settings: dict[str, Any]
    versions: dict[str, str]
    files: dict[str, Stamp]

    @property
    def columns(self) -> int:
        return max(len(self.layers), 1)

    @property
    def roles(self) -> int:
        return 1 + self.directed

    def publish(self, folder: Folder, scratch: Folder) -> None:
        """The last step of a preparation, and the one that makes the folder shards."""
        content = self.model_dump(mode="json")
        scratch.write_bytes(DESCRIPTION, json.dumps(content | {"sha256": _digest(content)}, indent=1).encode())
        scratch.move(DESCRIPTION, folder)


def _digest(content: dict[str, Any]) -> str:
    return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()


def shard_file(shard: int, table: str) -> str:
    return f"{DATA}/shard-{shard:04}/{table}.arrow"


def pairs_file(part: str, bucket: int) -> str:
    return f"{DATA}/pairs/{part}-{bucket:05}.arrow"


def common_file(table: str) -> str:
    return f"{DATA}/{table}.arrow"


def packed(rows: Rows) -> Arrays:
    """With a bit for each layer."""
    width = -(-rows.labels.shape[1] // 8)
    bits = np.zeros((len(rows), 8 * width), bool)  # NumPy packs one long run far faster than many short rows
    bits[:, : rows.labels.shape[1]] = rows.labels
    return {"pair": rows.pairs, "layers": np.packbits(bits, bitorder="little").reshape(len(rows), width)}


def unpacked(pairs: np.ndarray, layers: np.ndarray, columns: int) -> Rows:
    bits = np.unpackbits(layers, bitorder="little").view(bool).reshape(len(layers), 8 * layers.shape[1])
    return Rows(pairs, np.ascontiguousarray(bits[:, :columns]))


def is_shards(source: object) -> bool:
    """Whether `source` names shards, finished or not, rather than edges."""
    if not isinstance(source, str | os.PathLike):
        return False
    return is_uri(source) or any(os.path.exists(Path(source, name).expanduser()) for name in (DESCRIPTION, SCRATCH))  # noqa: PTH110


class Shards:
    """A file is checked against its SHA-256 when it is read."""

    def __init__(self, place: str | os.PathLike[str]) -> None:
        self.folder = Folder(place)
        self.uri, sizes = self.folder.uri, self.folder.sizes()
        if DESCRIPTION not in sizes:
            raise InputError(f"{self.folder.show('')} holds no finished shards. Make them with `ppiscale shard`.")
        self.about, self.sha256 = self._description()
        for name, stamp in self.about.files.items():
            if sizes.get(name) != stamp.size:
                fault = f"has {sizes[name]:,} bytes in place of {stamp.size:,}" if name in sizes else "is missing"
                raise InputError(f"{self.folder.show(name)} {fault}. {DAMAGE_CURE}")

    def __getstate__(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in ("folder", "uri", "about", "sha256")}

    def read(self, name: str) -> list[Arrays]:
        return self.folder.read(name, self.about.files[name])

    def verify(self) -> None:
        for name in self.about.files:
            self.read(name)

    def ids(self) -> np.ndarray:
        """str objects [entities]"""
        return self.read(common_file("ids"))[0]["id"]

    @property
    def kinds(self) -> np.ndarray:
        """int8 [entities]"""
        return self._entities["kind"]

    @property
    def degree(self) -> np.ndarray:
        """int32 [entities]: training edges."""
        return self._entities["degree"]

    @cached_property
    def connected(self) -> np.ndarray:
        return self.degree > 0

    def spectrum(self, graph: int) -> tuple[np.ndarray, np.ndarray]:
        """float32 [token width] twice: the eigenvalues, and the mean square of the positions that are not 0."""
        return self._spectra[graph]["value"], self._spectra[graph]["mean_square"]

    def turn(self, graph: int) -> np.ndarray:
        """float32 [token width, token width]: rotates a graph's positions onto those of the whole graph."""
        return self._spectra[graph]["turn"]

    def sample_features(self) -> EntityFeatures:
        """Of a uniform sample of the entities with training edges."""
        (sample,) = self.read(common_file("sample"))
        return EntityFeatures(self.about.spaces, sample["space"], sample["vector"])

    def pairs(self, part: str) -> Iterator[Rows]:
        """All edges and negatives of `train`, `val` or `test`, a bucket at a time."""
        for bucket in range(self.about.buckets):
            (table,) = self.read(pairs_file(part, bucket))
            yield self._rows(table, np.flatnonzero(table["fold"] != SPARE))

    def sample(self, part: str, most: int) -> Rows:
        """All of a part, or a fixed sample of it. A bucket is a random share of all pairs, so the first few will do."""
        buckets = self.pairs(part)
        rows = next(buckets)
        while len(rows) < most and (more := next(buckets, None)) is not None:
            rows += more
        return rows[np.sort(np.random.default_rng(self.about.seed).permutation(len(rows))[:most])]

    def training_pairs(self, fold: int, count: int, seed: int, step: int) -> Rows:
        """Up to `count` distinct edges of a fold, then negatives in the training rows' proportion."""
        table, starts = self._training(step // STEPS_PER_BUCKET % self.about.buckets)
        rng, size = np.random.default_rng([seed, step]), starts[fold + 1] - starts[fold]
        edges = starts[fold] + rng.choice(size, min(count, size), replace=False)
        pool = len(table["fold"]) - starts[NEGATIVE]
        wanted = -(-len(edges) * self.about.negatives["train"] // self.about.edges["train"]) if pool else 0
        return self._rows(table, np.append(edges, starts[NEGATIVE] + rng.integers(max(pool, 1), size=wanted)))

    def _rows(self, table: Arrays, chosen: np.ndarray) -> Rows:
        return unpacked(table["pair"].take(chosen, axis=0), table["layers"].take(chosen, axis=0), self.about.columns)

    def _training(self, bucket: int) -> tuple[Arrays, np.ndarray]:
        """A bucket's training rows, and where each fold starts. Only the last one asked for is kept."""
        kept = getattr(self, "_kept", None)
        if kept is None or kept[0] != bucket:
            (table,) = self.read(pairs_file("train", bucket))
            self._kept = kept = bucket, table, np.searchsorted(table["fold"], np.arange(SPARE, dtype=np.uint8))
        return kept[1:]

    @cached_property
    def _entities(self) -> Arrays:
        return self.read(common_file("entities"))[0]

    @cached_property
    def _spectra(self) -> list[Arrays]:
        return self.read(common_file("spectra"))

    def _description(self) -> tuple[Description, str]:
        text, shown = self.folder.read_bytes(DESCRIPTION).to_pybytes(), self.folder.show(DESCRIPTION)
        damaged = InputError(f"{shown} is damaged. {DAMAGE_CURE}")
        try:
            content = json.loads(text)
            version = int(content["format_version"])
        except ValueError, LookupError, TypeError:
            raise damaged from None
        if version > FORMAT_VERSION:
            raise InputError(f"{shown} has format {version}, of a later ppiscale than {__version__}. Upgrade.")
        if (digest := content.pop("sha256", None)) != _digest(content):
            raise damaged
        return Description.model_validate(content), digest
