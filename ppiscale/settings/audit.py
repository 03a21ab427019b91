"""Settings of `audit`."""

import re
from collections.abc import Iterable
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from ppiscale.settings.auto import AutoSettings
from ppiscale.settings.backbone import BackboneSettings
from ppiscale.settings.base import Settings
from ppiscale.settings.baselines import BaselineSettings
from ppiscale.settings.cazi import CaziSettings
from ppiscale.settings.embedding import EmbedSettings
from ppiscale.settings.engine import EngineSettings
from ppiscale.settings.holdout import Contract
from ppiscale.settings.l3 import L3Settings
from ppiscale.settings.reading import ReadSettings
from ppiscale.settings.training import TrainSettings

HEURISTICS = ("common-neighbors", "jaccard", "adamic-adar", "preferential-attachment")
QUICK_MODELS = (*HEURISTICS, "logistic", "hgb", "floor")
TOPOLOGY_MODELS = (*HEURISTICS, "logistic", "random-forest", "hgb", "node2vec", "gcn", "floor")
PAPER_SEEDS = tuple(range(42, 52))
MOST_SEEDS = 1000

NodeModel = Literal["constant", "degree-logistic", "degree-mlp", "gcn", "propagation"]


def _words(given: Any) -> list[str]:
    listed = given if isinstance(given, Iterable) and not isinstance(given, str) else [given]
    words = re.findall(r"[^\s,;]+", re.sub(r"\s*-\s*", "-", ",".join(map(str, listed)).lower()))
    if not words:
        raise ValueError("name at least one")
    return list(dict.fromkeys(words))


def _models(given: Any) -> list[str]:
    return _words([name for word in _words(given) for name in (TOPOLOGY_MODELS if word == "all" else [word])])


def _seeds(given: Any) -> list[int]:
    seeds: set[int] = set()
    for word in _words(given):
        span = re.fullmatch(r"(\d{1,9})(?:-(\d{1,9}))?", word)
        if not span or not 0 <= int(span[2] or span[1]) - int(span[1]) < MOST_SEEDS - len(seeds):
            raise ValueError(f"write seeds as 42-51 or 1,2,3, and at most {MOST_SEEDS} of them")
        seeds.update(range(int(span[1]), int(span[2] or span[1]) + 1))
    return sorted(seeds)


class NodeSettings(Settings):
    models: Annotated[tuple[NodeModel, ...], BeforeValidator(_words)] = Field(
        ("constant", "degree-logistic", "degree-mlp", "gcn", "propagation"), description="Models of the node task."
    )
    split: Literal["random", "degree"] = Field(
        "random", description="`degree` trains on the best-connected genes, and tests on the least connected."
    )
    min_genes: int = Field(50, ge=5, description="A gene set is a label if it has this many genes in the network.")
    max_genes: int = Field(200, ge=5, description="A gene set with more genes in the network is too general.")


class AuditSettings(Settings):
    seeds: Annotated[tuple[int, ...], BeforeValidator(_seeds)] = Field(
        (), description="Such as 42-51 (the default) or 1,2,3. For your own split, 42 alone."
    )
    models: Annotated[tuple[str, ...], BeforeValidator(_models)] = Field(
        QUICK_MODELS, description="Any models of `train`. `all` adds the slow baselines to the default ones."
    )
    contracts: Annotated[tuple[Contract, ...], BeforeValidator(_words)] | None = Field(
        None, description="Some of `random`, `degree` and `two-hop`; by default all that apply."
    )
    val_share: float = Field(0.1, gt=0, lt=1, description="Share of the pairs held out for validation.")
    test_share: float = Field(0.1, gt=0, lt=1, description="Share of the pairs held out for the test.")
    identity: float = Field(0.9, ge=0.3, le=1, description="Sequences at least this identical are a leak across parts.")
    directed: bool | None = TrainSettings.model_fields["directed"]  # type: ignore[assignment]
    nodes: NodeSettings = Field(default_factory=NodeSettings)
    read: ReadSettings = Field(default_factory=ReadSettings)
    other: ReadSettings = Field(default_factory=ReadSettings)  # as `read`, for the second network
    embed: EmbedSettings = Field(default_factory=EmbedSettings)
    baselines: BaselineSettings = Field(default_factory=BaselineSettings)
    auto: AutoSettings = Field(default_factory=AutoSettings)
    cazi: CaziSettings = Field(default_factory=CaziSettings)
    l3: L3Settings = Field(default_factory=L3Settings)
    backbone: BackboneSettings = Field(default_factory=BackboneSettings)
    engine: EngineSettings = Field(default_factory=EngineSettings)

    @model_validator(mode="after")
    def _leaves_training(self) -> Self:
        if self.val_share + self.test_share >= 1:
            raise ValueError("val_share and test_share must add up to less than 1")
        return self

    def training(self, model: str, seed: int) -> TrainSettings:
        """What `train` would be given to fit `model` as the audit does."""
        shared = {name: value for name, value in self if name in TrainSettings.model_fields}
        return TrainSettings(model=model, task="link", seed=seed, **shared)
