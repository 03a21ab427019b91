"""`sweep`: a search over the settings of `train`, which ends in the best model and the evidence for it."""

import json
import logging
import shutil
import tempfile
import uuid
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import yaml

from ppiscale.data.readers import Source
from ppiscale.distributed.tune import check_size, search
from ppiscale.errors import InputError
from ppiscale.evaluation.sweep_report import sweep_report
from ppiscale.files import write_json
from ppiscale.models.catalog import REGISTERED
from ppiscale.registry.store import Store
from ppiscale.registry.trials import TrialLog
from ppiscale.search.course import Course
from ppiscale.search.ledger import Ledger, Trial
from ppiscale.search.study import importances
from ppiscale.search.trial import Common, load_fitted
from ppiscale.settings.base import flatten
from ppiscale.settings.sweep import BUDGET, FIGURES, RESOURCES
from ppiscale.workflows.arguments import several
from ppiscale.workflows.manifest import Manifest, read_manifest
from ppiscale.workflows.output_folder import MANIFEST, OutputFolder
from ppiscale.workflows.sweeping.problems import Problems
from ppiscale.workflows.sweeping.spec import Spec, read_spec
from ppiscale.workflows.train import describe_training, write_model

log = logging.getLogger(__name__)

FORMAT_VERSION = 1
RESULTS = ("best", "best.yaml", "trials.parquet", "sweep.json", "report.html")


@dataclass(frozen=True)
class Sweep:
    best: dict[str, Any]  # the winner's value of each setting in the space
    metrics: dict[str, Any]  # its `metrics.json`
    trials: pd.DataFrame
    summary: dict[str, Any]  # the content of `sweep.json`


def sweep(
    spec: str | Path | Mapping[str, Any],
    out: str | Path,
    *,
    edges: Source | None = None,
    sequences: Source | Sequence[Source] | None = None,
    features: Source | Sequence[Source] | None = None,
    register: str | None = None,
    set: Mapping[str, Any] | None = None,
) -> Sweep:
    """Tries settings on the validation pairs, and scores the test pairs once, with the best, which is `out/best`.

    `spec` is a YAML file or its content. The other arguments replace what it says. The same call on an unfinished
    `out` resumes it.

    >>> spec = {"train": {"edges": "shs27k"}, "space": {"cazi.experts": [1, 4, 8]}}
    >>> sweep(spec, "search").best  # doctest: +SKIP
    """
    options = dict(edges=edges, sequences=several(sequences) or None, features=several(features) or None)
    plan = read_spec(spec, options | {"register": register}, set)
    folder = OutputFolder(out, _describe(plan), RESULTS)
    if not folder.finished:
        check_size(plan.settings, plan.train)
        problems = Problems(plan)
        metric = problems.checked_metric(plan.settings.metric)
        store = Store()
        store.check()
        with folder.writing():
            trial_log = TrialLog(store, folder.manifest, folder.path)
            course = _search(plan, problems, metric, folder, trial_log)
            _write(course, problems, folder)
    elif (manifest := read_manifest(folder.path / MANIFEST))["budget"] != folder.manifest["budget"]:
        raise InputError(
            f"{folder.path} holds a sweep with another budget, whose winner has seen the test pairs. "
            "Nothing was changed; choose another --out."
        )
    else:
        log.info("%s is already finished.", out)
        store = Store()
        trial_log = TrialLog(store, manifest, folder.path)
    summary, metrics = (json.loads((folder.path / name).read_bytes()) for name in ("sweep.json", "best/metrics.json"))
    trials = pq.read_table(folder.path / "trials.parquet")
    trial_log.complete(trials.to_pylist())
    store.log(folder.path, metrics, plan.register, folder.path / "best")
    return Sweep(summary["best"], metrics, trials.to_pandas(), summary)


def _describe(plan: Spec) -> Manifest:
    manifest = describe_training(plan.sources, plan.train)
    own = plan.settings.model_dump(exclude=BUDGET | RESOURCES) | {"space": plan.space.describe()}
    budget = plan.settings.model_dump(include=BUDGET)
    return manifest | {"command": "sweep", "settings": manifest["settings"] | {"sweep": own}, "budget": budget}


def _search(plan: Spec, problems: Problems, metric: str, folder: OutputFolder, trial_log: TrialLog) -> Course:
    ledger, scratches = Ledger(folder.checkpoints / "trials"), folder.checkpoints.with_name("scratch")
    shutil.rmtree(scratches, ignore_errors=True)
    scratches.mkdir()
    with tempfile.TemporaryDirectory(dir=scratches, ignore_cleanup_errors=True) as scratch, trial_log.live() as add:
        common = Common(
            problems.views, problems.first.layers, metric, plan.settings.seeds, folder.checkpoints / "stages",
            Path(scratch, "computed"), REGISTERED,
        )  # fmt: skip
        course = Course(plan.space, plan.settings, common, ledger, problems.view_of, lambda trial: add([_row(trial)]))
        if finished := ledger.having("complete", "stopped", "failed"):
            log.info("Resuming after %d finished trials.", len(finished))
            add(map(_row, finished))
        if not course.is_over:
            search(course, plan.train, Path(scratch))
    if course.best is None:
        trial_log.fail()
        first = ledger.having("failed")[0]
        kind = RuntimeError if first.outcome.crashed else InputError
        raise kind(f"All {len(ledger.trials)} trials failed. Trial {first.number}: {first.outcome.reason}")
    return course


def _write(course: Course, problems: Problems, folder: OutputFolder) -> None:
    best, out, metric = course.best, folder.staging, course.common.metric
    assert best is not None
    problem, trials = problems.problem_of(best.point), course.ledger.having("complete", "stopped", "failed")
    own = {name: value for name, value in folder.manifest.items() if name != "budget"}
    own |= {"command": "train", "settings": problem.settings.model_dump(mode="json"), "id": uuid.uuid4().hex}
    (out / "best").mkdir()
    fitted, checkpoints = load_fitted(course.ledger.work(best)), folder.checkpoints / f"winner-{best.number}"
    metrics = write_model(problem, own, out / "best", checkpoints, fitted)
    write_json(out / "best" / MANIFEST, own)
    values = dict(flatten(own["settings"]))
    chosen = {name: values[name] for name in (*course.space.given, *best.point)}
    (out / "best.yaml").write_text(yaml.safe_dump(chosen, sort_keys=False), encoding="utf-8")

    rows = [_row(trial) for trial in trials]
    pq.write_table(pa.Table.from_pylist(rows), out / "trials.parquet")
    summary = {
        "format_version": FORMAT_VERSION,
        "metric": metric,
        "lower_is_better": course.common.sign < 0,
        "trial": best.number,
        "best": best.point,
        "score": best.outcome.score,
        "test_score": dict(flatten(metrics.get("test", {}))).get(metric),
        "usual_trial": next((trial.number for trial in trials if trial.point == course.space.start), None),
        "states": Counter(trial.outcome.state for trial in trials),
        "importance": importances(course.space, trials),
        "seconds": round(max(trial.elapsed for trial in trials), 1),
    }
    folder.manifest["best"] = best.point
    write_json(out / "sweep.json", summary)
    (out / "report.html").write_text(sweep_report(summary, rows, metrics, folder.manifest), encoding="utf-8")


def _row(trial: Trial) -> dict[str, Any]:
    outcome = trial.outcome
    return {
        "trial": trial.number,
        "state": outcome.state,
        **trial.point,
        "score": outcome.score,
        "score_sd": float(np.std(outcome.scores, ddof=1)) if len(outcome.scores) > 1 else None,
        "seeds": len(outcome.scores),
        **{f"val_{name}": outcome.figures.get(name) for name in FIGURES},
        "started": trial.started,
        "seconds": outcome.seconds,
        "reason": outcome.reason,
    }
