"""`train`: split, fit, calibrate, evaluate, report, and log to MLflow."""

import json
import logging
import time
import uuid
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from ppiscale.data.datasets import locate
from ppiscale.data.readers import Source
from ppiscale.data.splits import PARTS
from ppiscale.distributed.cluster import check_workers
from ppiscale.errors import InputError
from ppiscale.evaluation.held_out import Evaluation, evaluate
from ppiscale.evaluation.training_report import training_report
from ppiscale.files import write_json
from ppiscale.models.catalog import model_class
from ppiscale.models.protocol import Model, TrainingView
from ppiscale.registry.store import Store, check_name
from ppiscale.scoring.columns import listed
from ppiscale.scoring.trained import FILES, Trained
from ppiscale.scoring.writing import write_batches
from ppiscale.settings.training import TrainSettings
from ppiscale.training.checkpoint import Progress
from ppiscale.training.engine import uses_gpu
from ppiscale.training.fitting import Fit
from ppiscale.workflows.arguments import several
from ppiscale.workflows.manifest import describe_run
from ppiscale.workflows.output_folder import OutputFolder
from ppiscale.workflows.problem import Problem, Sources, prepare

log = logging.getLogger(__name__)

RESULTS = (*FILES, "metrics.json", "report.html", "split.parquet", "without_sequence.tsv")


def train(
    edges: Source,
    sequences: Source | Sequence[Source] | None = None,
    features: Source | Sequence[Source] | None = None,
    *,
    out: str | Path,
    model: str | None = None,
    task: str | None = None,
    split: str | None = None,
    val: Source | None = None,
    test: Source | None = None,
    context: Source | None = None,
    structures: str | Path | None = None,
    directed: bool | None = None,
    seed: int | None = None,
    workers: int | None = None,
    refit: bool | None = None,
    register: str | None = None,
    config: str | Path | None = None,
    set: Mapping[str, Any] | None = None,
) -> dict[str, Any]:
    """Writes a model with its report to the folder `out`, and returns its `metrics.json`.

    An option overrides `set`, which overrides `config`. The same call on an unfinished `out` resumes it; on a
    finished one it only logs and registers what is not yet in MLflow.
    """
    options = dict(model=model, task=task, split=split, directed=directed, seed=seed, workers=workers, refit=refit)
    settings = TrainSettings.resolve(config, set, options)
    sequences, features = several(sequences), several(features)
    needs_features = model_class(settings.model).needs_features
    dataset = locate(edges, sequences=needs_features and not (sequences or features))
    if val is None and test is None and settings.split is None:
        val, test = dataset.val, dataset.test
    sources = Sources(dataset.edges, val, test, sequences or list(dataset.sequences), features, context, structures)
    if needs_features and not (sources.sequences or features):
        raise InputError(f"The model {settings.model} reads sequences. Give them with --sequences or --features.")
    return run_training(sources, settings, out, register)


def run_training(
    sources: Sources,
    settings: TrainSettings,
    out: str | Path,
    register: str | None = None,
    synthetic: Mapping[str, bytes] | None = None,
) -> dict[str, Any]:
    """`synthetic`: the generated files that the sources are, to be kept with the results."""
    if settings.workers > 1:
        check_workers(settings.workers, settings.engine)
    else:
        uses_gpu(settings.engine)
    if register is not None:
        check_name(register)
    inputs = {role: several(given) for role, given in vars(sources).items()} | {
        "id_map": several(settings.embed.id_map)
    }
    manifest = describe_run("train", inputs, settings) | {"id": uuid.uuid4().hex, "synthetic": synthetic is not None}
    folder = OutputFolder(out, manifest, (*RESULTS, *(synthetic or ())))
    problem = None if folder.finished else prepare(sources, settings)
    store = Store()
    store.check()
    if problem is None:
        log.info("%s is already finished.", out)
    else:
        with folder.writing() as staging:
            _train(problem, folder)
            for name, content in (synthetic or {}).items():
                (staging / name).write_bytes(content)
    metrics = json.loads((folder.path / "metrics.json").read_bytes())
    store.log(folder.path, metrics, register)
    return metrics


def _train(problem: Problem, folder: OutputFolder) -> None:
    settings, network, view, started = problem.settings, problem.network, problem.view(), time.monotonic()
    sizes = ", ".join(f"{len(rows):,} {name}" for name, rows in vars(problem.split).items())
    log.info("Task %s, split %s: %s entities; %s pairs.", problem.task, problem.split_name, f"{view.entities:,}", sizes)

    def evaluation_of(model: Model) -> Evaluation:
        return evaluate(model.scorer(view.features), view, problem.split.test, problem.layers)

    model, history = _fit(Fit(settings, view, folder.checkpoints / "model"))
    evaluations, attention = {settings.model: evaluation_of(model)}, model.layer_attention()
    for name in ("degree", "sequence"):
        if name != settings.model and (view.features or not model_class(name).needs_features):
            alone = settings.model_copy(update={"model": name, "workers": 1})
            evaluations[name] = evaluation_of(_fit(Fit(alone, view, folder.checkpoints / name))[0])
    if settings.refit:
        view, stops = problem.view(everything=True), {stage: each.best_step for stage, each in history.items()}
        model, _ = _fit(Fit(settings, view, folder.checkpoints / "refit", stops))

    own, synthetic = evaluations[settings.model], folder.manifest["synthetic"]
    trained = Trained(
        model, own.calibration, problem.task, network.directed, problem.layers, network.entities, view.connected,
        view.features, _kinds_that_pair(view), synthetic,
    )  # fmt: skip
    trained.save(folder.staging)
    metrics = {
        "model": settings.model,
        "task": problem.task,
        "split": problem.split_name,
        "synthetic": synthetic,
        **own.metrics,
        "baselines": {name: each.metrics for name, each in evaluations.items() if each is not own},
        "thresholds": dict(zip(trained.outputs, own.calibration.thresholds.tolist(), strict=True)),
        "data": {
            "entities": view.entities,
            "pairs": len(network.rows),
            "directed": network.directed,
            "own_negatives": network.has_own_negatives,
            "training_pairs": len(problem.split.train),
            "dropped": network.dropped,
            "without_sequence": len(problem.without_sequence),
        },
        "losses": {stage: vars(progress) for stage, progress in history.items()},
        "seconds": round(time.monotonic() - started, 1),
    }
    write_json(folder.staging / "metrics.json", metrics)
    page = training_report(metrics, evaluations, attention, problem.split.train, problem.layers, folder.manifest)
    (folder.staging / "report.html").write_text(page, encoding="utf-8")
    _write_pairs(problem, folder.staging)


def _fit(fit: Fit) -> tuple[Model, dict[str, Progress]]:
    log.info("Fitting %s%s.", fit.settings.model, "" if fit.stops is None else " again, on all pairs")
    if fit.settings.workers > 1:
        from ppiscale.distributed.train import fit_on_workers

        state, history = fit_on_workers(fit)
    else:
        state, history = fit.run()
    return model_class(fit.settings.model)(fit.settings).load(state), history


def _kinds_that_pair(view: TrainingView) -> np.ndarray:
    met = np.zeros((2, 2), bool)
    if view.features:
        met[tuple(view.features.kinds[view.train.pairs].T)] = True
    return met if view.directed else met | met.T


def _write_pairs(problem: Problem, folder: Path) -> None:
    ids, batches = pa.array(problem.network.entities, pa.string()), []
    for part, rows in zip(PARTS, vars(problem.split).values(), strict=True):
        columns = {"source": ids.take(rows.pairs[:, 0]), "target": ids.take(rows.pairs[:, 1])}
        columns |= {"label": rows.interacts.astype(np.int8), "part": pa.repeat(part, len(rows))}
        batches.append(
            pa.record_batch(columns | ({"layers": listed(rows.labels, problem.layers)} if problem.layers else {}))
        )
    write_batches(folder / "split.parquet", iter(batches))
    if problem.without_sequence:
        write_batches(folder / "without_sequence.tsv", iter([pa.record_batch({"id": problem.without_sequence})]))
