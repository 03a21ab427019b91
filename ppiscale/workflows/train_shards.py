"""`train` on shards: the teacher learns from sampled batches, and the rest from an excerpt that one process holds."""

import json
import logging
import operator
import time
import uuid
from functools import reduce
from pathlib import Path
from typing import Any

import numpy as np

from ppiscale.data.graph import WHOLE
from ppiscale.distributed.cluster import cluster
from ppiscale.errors import InputError, some
from ppiscale.evaluation.held_out import Evaluation, evaluate
from ppiscale.evaluation.ranking import Ranking
from ppiscale.features.entities import EntityFeatures
from ppiscale.models.baselines.degree import Degree
from ppiscale.models.baselines.sequence import Sequence
from ppiscale.models.cazi.excerpt import Excerpt, most_rows, restricted
from ppiscale.models.cazi.model import Cazi
from ppiscale.models.protocol import Model
from ppiscale.registry.store import Store as Registry
from ppiscale.scoring.known import MOST_KNOWN, KnownPairs
from ppiscale.scoring.trained import FILES, Trained
from ppiscale.settings.base import flatten
from ppiscale.settings.training import TrainSettings
from ppiscale.shards.dataset import Shards
from ppiscale.shards.store import Store
from ppiscale.training.checkpoint import needing_room
from ppiscale.training.fitting import Fitted
from ppiscale.training.loop import Loop
from ppiscale.training.sharded import ShardedFit, code_of, spooled
from ppiscale.workflows.arguments import several
from ppiscale.workflows.manifest import describe_run
from ppiscale.workflows.output_folder import OutputFolder
from ppiscale.workflows.problem import Sources
from ppiscale.workflows.train import baseline_settings, check_request, kinds_that_pair, write_results

log = logging.getLogger(__name__)

RESULTS = (*FILES, "metrics.json", "report.html")
VECTORS_AT_ONCE = 16_384
# What `shard` has decided, or what only a network in memory has.
_FIXED = (
    "task", "split", "directed", "refit", "merge_rare_layers", "read.", "embed.", "holdout.", "cazi.token_",
)  # fmt: skip


def opened(sources: Sources, settings: TrainSettings) -> tuple[Shards, TrainSettings]:
    """The shards that `sources.edges` names, and the settings with what they have decided."""
    if settings.model != "cazi":
        raise InputError(f"Only the model cazi trains from shards. For {settings.model}, give the edges themselves.")
    shards = Shards(sources.edges)  # type: ignore[arg-type]
    about, given = shards.about, dict(flatten(settings.model_dump(mode="json")))
    decided = {name: value for name, value in flatten(about.settings) if name.startswith(_FIXED)}
    token_width = about.settings["shard"]["token_width"] or max(about.token_width, 2)
    decided |= {"task": about.task, "directed": about.directed, "cazi.token_width": token_width}
    clashes = [f"--{name}" for name, each in vars(sources).items() if name != "edges" and several(each)]
    clashes += [
        name
        for name, default in flatten(TrainSettings().model_dump(mode="json"))
        if name.startswith(_FIXED) and given[name] not in (default, decided.get(name, default))
    ]
    if clashes:
        raise InputError(
            f"{some(clashes)} cannot be given with shards, which hold their own vectors, split and tokens. "
            "Leave that out, or make other shards with `ppiscale shard`."
        )
    return shards, TrainSettings.resolve(None, given, decided)


def train_from_shards(sources: Sources, settings: TrainSettings, out: str | Path, register: str | None) -> Any:
    check_request(settings, register)
    shards, settings = opened(sources, settings)
    inputs = {"edges": [{"name": shards.uri.rstrip("/").rpartition("/")[2], "sha256": shards.sha256}]}
    manifest = describe_run("train", inputs, settings) | {"id": uuid.uuid4().hex, "synthetic": False}
    folder, registry = OutputFolder(out, manifest, RESULTS), Registry()
    if folder.finished:
        log.info("%s is already finished.", out)
    else:
        registry.check()
        with folder.writing():
            _train(shards, settings, folder)
    metrics = json.loads((folder.path / "metrics.json").read_bytes())
    registry.log(folder.path, metrics, register)
    return metrics


def _train(shards: Shards, settings: TrainSettings, folder: OutputFolder) -> None:
    about, started = shards.about, time.monotonic()
    code, checkpoints = code_of(shards, settings), folder.checkpoints / "model"
    log.info("Fitting cazi on %s entities and %s edges.", f"{about.entities:,}", f"{about.edges['train']:,}")
    if not settings.engine.uses_deepspeed(settings.workers):
        fit = ShardedFit(settings, Store(shards, code), code, checkpoints)
        return _finish(fit, fit.run(), folder, started)

    from ppiscale.distributed.shards import served
    from ppiscale.distributed.train import fit_on_workers

    with cluster(settings.workers), served(shards, code) as store:
        fit = ShardedFit(settings, store, code, checkpoints)
        return _finish(fit, fit_on_workers(fit), folder, started)


def _finish(fit: ShardedFit, fitted: Fitted, folder: OutputFolder, started: float) -> None:
    (state, history), settings, shards = fitted, fit.settings, fit.store.shards
    about, layers = shards.about, () if shards.about.task == "link" else shards.about.layers
    if (waited := history["teacher"].waited) is not None:
        log.info("Workers waited for batches %.1f%% of the time.", 100 * waited)
    with needing_room(folder.path):
        model = Cazi(settings).load(fit.completed(state))
        features = _all_features(fit.store, fit.checkpoints / "vectors")
    excerpt, evaluations = _evaluate(model, fit.store, layers)
    trained = Trained(
        model, evaluations["cazi"].calibration, about.task, about.directed, layers, shards.ids(), shards.connected,
        features, kinds_that_pair(excerpt), share=evaluations["cazi"].share, known=_known(shards),
    )  # fmt: skip
    sampled = _is_sample(excerpt, shards)
    data = {
        "entities": about.entities,
        "pairs": sum(about.edges.values()),
        "directed": about.directed,
        "own_negatives": about.own_negatives,
        "training_pairs": about.edges["train"] + about.negatives["train"],
        "dropped": about.dropped,
        "without_sequence": about.without_vector,
        "shards": about.shards,
        "sampled": sampled,
    }
    attention = None if sampled else model.layer_attention()  # its picture sets it beside all training edges
    with needing_room(folder.path):
        write_results(
            folder.staging, folder.manifest, trained, evaluations, attention, excerpt.train, about.split, data,
            history, started,
        )  # fmt: skip


def _known(shards: Shards) -> KnownPairs | None:
    if shards.about.edges["train"] > MOST_KNOWN:
        return None
    return KnownPairs.of(reduce(operator.add, (rows.edges for rows in shards.pairs("train"))), shards.kinds)


def _is_sample(excerpt: Excerpt, shards: Shards) -> bool:
    about = shards.about
    held_out = max(about.edges[part] + about.negatives[part] for part in ("val", "test"))
    return len(excerpt.train.edges) < about.edges["train"] or held_out > most_rows(shards)


def _evaluate(model: Cazi, store: Store, layers: tuple[str, ...]) -> tuple[Excerpt, dict[str, Evaluation]]:
    """The excerpt holds all that the model reads for its pairs, so their scores are those of the saved model."""
    settings, test = model.settings, store.shards.sample("test", most_rows(store.shards))
    excerpt = Excerpt.of(store, settings.seed, also=test.pairs)
    degree, sequence = Degree(settings), Sequence(alone := baseline_settings(settings, "sequence"))
    degree.fit_counts(store.places(excerpt.chosen, WHOLE).degrees, excerpt)
    sequence.fit(excerpt, Loop(alone.engine, settings.seed))
    models: dict[str, Model] = {"cazi": Cazi(settings).load(restricted(model.state, excerpt.chosen))}
    test, kinds = excerpt.renumbered(test), store.shards.kinds[excerpt.chosen]
    ranking = None if _is_sample(excerpt, store.shards) else Ranking.of(excerpt, test, kinds)
    return excerpt, {
        name: evaluate(each.scorer(excerpt.features), excerpt, test, layers, ranking)
        for name, each in (models | {"degree": degree, "sequence": sequence}).items()
    }


def _all_features(store: Store, path: Path) -> EntityFeatures:
    """On disk, from where they pass into the model's file."""
    about, kinds = store.shards.about, []

    def vectors(start: int) -> np.ndarray:
        features = store.features(np.arange(start, min(start + VECTORS_AT_ONCE, about.entities)))
        kinds.append(features.kinds)
        return features.vectors

    table = spooled(path, map(vectors, range(0, about.entities, VECTORS_AT_ONCE)))
    return EntityFeatures(about.spaces, np.concatenate(kinds), table)
