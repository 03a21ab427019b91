"""Fits and scores every model on every split of a study."""

import json
import logging
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from scipy.special import expit

from ppiscale.data.graph import Graph
from ppiscale.data.spare import spare_negatives
from ppiscale.data.splits import Split
from ppiscale.evaluation.metrics import binary_metrics
from ppiscale.features.structure import PAPER_FEATURES, cores, paper_features
from ppiscale.files import write_json
from ppiscale.models.baselines.trees import ONE_CORE_ROWS
from ppiscale.models.catalog import model_class
from ppiscale.models.protocol import Trainer, TrainingView
from ppiscale.settings.audit import AuditSettings
from ppiscale.workflows.auditing.saved_splits import save_split
from ppiscale.workflows.auditing.study import Study

log = logging.getLogger(__name__)

SPARE_STREAM = 9  # of random numbers, apart from the splits'
Drawn = tuple[int, str, Split, np.ndarray, dict[str, Any]]  # seed, contract, split, and what `_described` says of it


def run_study(study: Study, settings: AuditSettings, out: Path, finished: Path) -> pd.DataFrame:
    """A row per seed, contract and model. Each is kept under `finished`, where a resumed audit finds it."""
    entities, directed = len(study.network.entities), study.network.directed

    def rows_of(seed: int, contract: str, split: Split, common: np.ndarray, about_split: dict[str, Any]) -> list[Any]:
        view, rows = TrainingView(entities, directed, "link", split.train, split.val, study.features, seed), []
        for name in settings.models:
            record = finished / f"{seed}-{contract}-{name}.json"
            if not record.exists():
                if contract == "random" and model_class(name).needs_features and not len(view.spare):
                    rng = np.random.default_rng([seed, SPARE_STREAM])
                    view = replace(view, spare=spare_negatives(study.network, split, rng))
                write_json(record, _run(name, settings, view, split, common))
            rows.append(
                {"seed": seed, "contract": contract, "model": name, **json.loads(record.read_bytes())} | about_split
            )
            log.info("Seed %d, %s negatives, %s: AUPRC %.3f", seed, contract, name, rows[-1]["auprc"])
        return rows

    # Only these are safe in threads: PyTorch has one stream of random numbers, and scikit-learn swaps warning filters.
    side_by_side = settings.models == ("hgb",) and 2 * len(study.network.rows) <= ONE_CORE_ROWS
    run = Parallel(cores() if side_by_side else 1, backend="threading")
    return pd.DataFrame(chain(*run(delayed(rows_of)(*drawn) for drawn in _drawn_ahead(study, out / "splits"))))


def lazy_trainer(settings: AuditSettings, seed: int) -> Trainer:
    def train(*stage: Any) -> None:
        from ppiscale.training.loop import Loop  # torch is slow to import, and the trees do not need it

        Loop(settings.engine, seed)(*stage)

    return train


def _described(split: Split, entities: int) -> tuple[np.ndarray, dict[str, Any]]:
    """Which test pairs have a common neighbour, and what the split gives away without a model."""
    clues, truth = paper_features(Graph.of(split.train.edges.pairs, entities), split.test.pairs), split.test.interacts
    common, degrees = (clues[:, PAPER_FEATURES.index(name)] for name in ("common-neighbors", "preferential-attachment"))
    return common > 0, {
        "degree_auroc": binary_metrics(truth, degrees / (degrees.max() + 1))["auroc"],
        "edges_without_common": float((common[truth] == 0).mean()),
        "chance": float(truth.mean()),
        "chance_with_common": float(truth[common > 0].mean()) if common.any() else None,
    }


def _drawn_ahead(study: Study, folder: Path) -> Iterator[Drawn]:
    """The study's splits. That work needs one core, so the next is drawn and saved while models fit on this one."""
    splits = study.splits()

    def draw() -> Drawn | None:
        for seed, contract, split in splits:
            save_split(folder / str(seed) / f"{contract}.parquet", study.network, split)
            return seed, contract, split, *_described(split, len(study.network.entities))
        return None

    with ThreadPoolExecutor(1) as pool:
        coming = pool.submit(draw)
        while drawn := coming.result():
            coming = pool.submit(draw)
            yield drawn


def _run(
    name: str, settings: AuditSettings, view: TrainingView, split: Split, has_common: np.ndarray
) -> dict[str, Any]:
    model, truth = model_class(name)(settings.training(name, view.seed)), split.test.interacts
    started = time.perf_counter()
    model.fit(view, lazy_trainer(settings, view.seed))
    fitted = time.perf_counter()
    probability = expit(model.scorer(view.features)(split.test.pairs)[:, 0].astype(np.float64))
    seconds = {"fit_s": fitted - started, "predict_s": time.perf_counter() - fitted}
    with_common = binary_metrics(truth[has_common], probability[has_common])["auprc"]
    return binary_metrics(truth, probability) | seconds | {"auprc_with_common": with_common}
