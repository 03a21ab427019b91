"""`train`: split, fit, calibrate, evaluate, report, and log to MLflow."""

import json
import logging
import time
import uuid
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from ppiscale.data.datasets import locate
from ppiscale.data.network import Rows
from ppiscale.data.readers import Source
from ppiscale.data.splits import PARTS
from ppiscale.distributed.cluster import check_workers
from ppiscale.errors import InputError
from ppiscale.evaluation.held_out import Evaluation, evaluate
from ppiscale.evaluation.paths import path_analysis
from ppiscale.evaluation.ranking import Ranking
from ppiscale.evaluation.training_report import training_report
from ppiscale.files import write_json
from ppiscale.models.catalog import model_class
from ppiscale.models.protocol import Model, TrainingView
from ppiscale.registry.store import Store, check_name
from ppiscale.scoring.columns import listed
from ppiscale.scoring.known import KnownPairs
from ppiscale.scoring.trained import FILES, Trained
from ppiscale.scoring.writing import write_batches
from ppiscale.settings.engine import EngineSettings
from ppiscale.settings.training import TrainSettings
from ppiscale.shards.dataset import is_shards
from ppiscale.training.checkpoint import Progress
from ppiscale.training.engine import uses_gpu
from ppiscale.training.fitting import Fit, Fitted
from ppiscale.workflows.arguments import several
from ppiscale.workflows.manifest import Manifest, describe_run
from ppiscale.workflows.output_folder import OutputFolder
from ppiscale.workflows.problem import Problem, Sources, prepare

log = logging.getLogger(__name__)

RESULTS = (*FILES, "metrics.json", "report.html", "split.parquet", "without_sequence.tsv")


def train(
    edges: Source,
    sequences: Source | Sequence[Source] | None = None,
    features: Source | Sequence[Source] | None = None,
    *,
    out: str | Path | None = None,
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
    dry_run: bool = False,
    config: str | Path | None = None,
    set: Mapping[str, Any] | None = None,
) -> dict[str, Any]:
    """Writes a model with its report to the folder `out`, and returns its `metrics.json`.

    An option overrides `set`, which overrides `config`. The same call on an unfinished `out` resumes it; on a
    finished one it only logs and registers what is not yet in MLflow. `edges` may name shards. A `dry_run` needs no
    `out`: it returns the teacher's parameters and each worker's memory.
    """
    options = dict(model=model, task=task, split=split, directed=directed, seed=seed, workers=workers, refit=refit)
    settings = TrainSettings.resolve(config, set, options)
    given = Sources(edges, val, test, several(sequences), several(features), context, structures)
    if dry_run:
        from ppiscale.workflows.dry_run import plan_of

        return plan_of(given, settings.for_teacher())
    if out is None:
        raise InputError("train needs 'out': name a folder for the model with --out.")
    if is_shards(edges):
        from ppiscale.workflows.train_shards import train_from_shards

        return train_from_shards(given, settings.for_teacher(), out, register)
    return run_training(located(given, settings), settings, out, register)


def located(given: Sources, settings: TrainSettings) -> Sources:
    """With a public data set's files in place of its name."""
    lacks_features = model_class(settings.model).needs_features and not (given.sequences or given.features)
    dataset = locate(given.edges, sequences=lacks_features)
    if lacks_features and not dataset.sequences:
        raise InputError(
            f"The model {settings.model} reads sequences. Give them with --sequences or --features, "
            "or learn from the network alone with --model floor."
        )
    if given.val is None and given.test is None and settings.split is None:
        given = replace(given, val=dataset.val, test=dataset.test)
    return replace(given, edges=dataset.edges, sequences=given.sequences or list(dataset.sequences))


def describe_training(sources: Sources, settings: TrainSettings, synthetic: bool = False) -> Manifest:
    inputs = {role: several(given) for role, given in (vars(sources) | {"id_map": settings.embed.id_map}).items()}
    return describe_run("train", inputs, settings) | {"id": uuid.uuid4().hex, "synthetic": synthetic}


def check_request(settings: TrainSettings, register: str | None) -> None:
    """What can be refused before any input is read."""
    if settings.engine.uses_deepspeed(settings.workers):
        check_workers(settings.workers, settings.engine)
    else:
        uses_gpu(settings.engine)
    if register is not None:
        check_name(register)


def run_training(
    sources: Sources,
    settings: TrainSettings,
    out: str | Path,
    register: str | None = None,
    synthetic: Mapping[str, bytes] | None = None,
) -> dict[str, Any]:
    """`synthetic`: the generated files that the sources are, to be kept with the results."""
    check_request(settings, register)
    manifest = describe_training(sources, settings, synthetic is not None)
    folder = OutputFolder(out, manifest, (*RESULTS, *(synthetic or ())))
    if folder.finished:
        log.info("%s is already finished.", out)
    else:
        problem = prepare(sources, settings)
        Store().check()  # after the inputs, so that a fault in those does not wait for MLflow
        with folder.writing() as staging:
            write_model(problem, folder.manifest, staging, folder.checkpoints)
            for name, content in (synthetic or {}).items():
                (staging / name).write_bytes(content)
    metrics = json.loads((folder.path / "metrics.json").read_bytes())
    Store().log(folder.path, metrics, register)
    return metrics


def write_model(
    problem: Problem, manifest: Manifest, out: Path, checkpoints: Path, fitted: Fitted | None = None
) -> dict[str, Any]:
    """Fits the model, unless it is `fitted` already, judges it, and writes all `RESULTS`. Returns the metrics."""
    settings, network, view, started = problem.settings, problem.network, problem.view(), time.monotonic()
    sizes = ", ".join(f"{len(rows):,} {name}" for name, rows in vars(problem.split).items())
    log.info("Task %s, split %s: %s entities; %s pairs.", problem.task, problem.split_name, f"{view.entities:,}", sizes)

    ranking = Ranking.of(view, problem.split.test, network.kinds)

    def evaluation_of(model: Model) -> Evaluation:
        return evaluate(model.scorer(view.features), view, problem.split.test, problem.layers, ranking)

    model, history = _loaded(settings, fitted) if fitted else _fit(Fit(settings, view, checkpoints / "model"))
    evaluations, attention = {settings.model: evaluation_of(model)}, model.layer_attention()
    for name in ("degree", "sequence"):
        if name != settings.model and (view.features or not model_class(name).needs_features):
            alone = baseline_settings(settings, name)
            evaluations[name] = evaluation_of(_fit(Fit(alone, view, checkpoints / name))[0])
    if chosen := model.choices():
        log.info("It chose: %s.", ", ".join([*chosen["evidence"], *chosen["models"]]))
    explain = model.explainer(view.features)
    paths = explain and path_analysis(network, view, problem.split.test or problem.split.val, explain)
    if settings.refit:
        view = replace(problem.view(everything=True), choices=model.choices() or {})
        stops = {stage: each.best_step for stage, each in history.items()}
        model, _ = _fit(Fit(settings, view, checkpoints / "refit", stops))

    own = evaluations[settings.model]
    trained = Trained(
        model, own.calibration, problem.task, network.directed, problem.layers, network.entities, view.connected,
        view.features, kinds_that_pair(view), manifest["synthetic"], own.share,
        KnownPairs.of(view.train, network.kinds, view.context),
    )  # fmt: skip
    data = {
        "entities": view.entities,
        "pairs": len(network.rows),
        "directed": network.directed,
        "own_negatives": network.has_own_negatives,
        "training_pairs": len(problem.split.train),
        "dropped": network.dropped,
        "without_sequence": len(problem.without_sequence),
    }
    _write_pairs(problem, out)
    return write_results(
        out, manifest, trained, evaluations, attention, problem.split.train, problem.split_name, data, history, started,
        paths,
    )  # fmt: skip


def write_results(
    out: Path,
    manifest: Manifest,
    trained: Trained,
    evaluations: Mapping[str, Evaluation],
    attention: np.ndarray | None,
    training: Rows,
    split_name: str,
    data: Mapping[str, Any],
    history: Mapping[str, Progress],
    started: float,
    paths: Mapping[str, Any] | None = None,
) -> dict[str, Any]:
    """The model, `metrics.json` and the report. `evaluations`: the model's first; `started`: by `time.monotonic`."""
    own = evaluations[trained.model.settings.model]
    trained.save(out)
    metrics = {
        "model": trained.model.settings.model,
        "task": trained.task,
        "split": split_name,
        "synthetic": trained.synthetic,
        **own.metrics,
        "baselines": {name: each.metrics for name, each in evaluations.items() if each is not own},
        "thresholds": dict(zip(trained.outputs, own.calibration.thresholds.tolist(), strict=True)),
        "data": data,
        **({"paths": paths} if paths else {}),
        **({"chosen": chosen} if (chosen := trained.model.choices()) else {}),
        "losses": {stage: vars(progress) for stage, progress in history.items()},
        "seconds": round(time.monotonic() - started, 1),
    }
    write_json(out / "metrics.json", metrics)
    page = training_report(metrics, evaluations, attention, training, trained.layers, manifest)
    (out / "report.html").write_text(page, encoding="utf-8")
    return metrics


def baseline_settings(settings: TrainSettings, name: str) -> TrainSettings:
    """A baseline is small, so it is fitted in this process, on whatever device that has."""
    engine = EngineSettings(device="cpu" if settings.engine.device == "cpu" else "auto")
    return settings.model_copy(update={"model": name, "workers": 1, "engine": engine})


def _fit(fit: Fit) -> tuple[Model, dict[str, Progress]]:
    log.info("Fitting %s%s.", fit.settings.model, "" if fit.stops is None else " again, on all pairs")
    if fit.on_workers:
        from ppiscale.distributed.train import fit_on_workers

        return _loaded(fit.settings, fit_on_workers(fit))
    return _loaded(fit.settings, fit.run())


def _loaded(settings: TrainSettings, fitted: Fitted) -> tuple[Model, dict[str, Progress]]:
    return model_class(settings.model)(settings).load(fitted[0]), fitted[1]


def kinds_that_pair(view: TrainingView) -> np.ndarray:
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
