"""`screen`: each query's best partners among all candidates."""

import json
import logging
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from tqdm import tqdm

from ppiscale.data.context import read_context
from ppiscale.data.network import Network
from ppiscale.data.readers import Source, read_network
from ppiscale.distributed.cluster import check_workers
from ppiscale.errors import InputError, some
from ppiscale.features.catalog import read_vectors
from ppiscale.models.device import uses_gpu
from ppiscale.scoring.naming import Naming, read_records
from ppiscale.scoring.prevalence import odds_ratio
from ppiscale.scoring.trained import Trained
from ppiscale.scoring.writing import check_output, check_table_name
from ppiscale.screening.lists import read_list
from ppiscale.screening.marks import Marks
from ppiscale.screening.networks import network_format
from ppiscale.screening.parts import Parts, job_of, resumed
from ppiscale.screening.recall import Plan, plan_for
from ppiscale.screening.results import check_size, report_beside, write_results
from ppiscale.screening.scope import Scope, scope_of
from ppiscale.screening.search import Hits, Search
from ppiscale.screening.split import SPLIT, with_split
from ppiscale.screening.table import HitColumns
from ppiscale.settings.base import hint
from ppiscale.settings.engine import EngineSettings
from ppiscale.settings.screening import ScreenSettings
from ppiscale.workflows.arguments import several
from ppiscale.workflows.predict import load_model

log = logging.getLogger(__name__)

QUERIES_PER_TASK = 512
UNTYPED = "no interaction type"  # why DGIdb's reader drops most of its rows


def screen(
    model: str | Path,
    queries: Source | list[str] | None = None,
    sequences: Source | Sequence[Source] | None = None,
    features: Source | Sequence[Source] | None = None,
    *,
    top: int | None = None,
    out: str | Path | Sequence[str | Path] | None = None,
    targets: Source | list[str] | None = None,
    structures: str | Path | None = None,
    layer: str | None = None,
    incoming: bool | None = None,
    exclude_known: bool | None = None,
    known: Source | None = None,
    prevalence: float | None = None,
    exact: bool | None = None,
    explain: bool | None = None,
    report: bool | None = None,
    workers: int | None = None,
    config: str | Path | None = None,
    set: Mapping[str, Any] | None = None,
    collect: bool = True,
) -> Any:
    """A table of each query's `top` partners, best first, also written to each `out` with a report beside the first.

    Its schema's metadata has a summary, with the measured recall, as JSON under `screen`. With `collect=False` the
    rows only stream to `out`, and that summary is returned.
    """
    options = dict(
        top=top, layer=layer, incoming=incoming, exclude_known=exclude_known, prevalence=prevalence, exact=exact,
        explain=explain, report=report, workers=workers,
    )  # fmt: skip
    settings, sequences, features = ScreenSettings.resolve(config, set, options), several(sequences), several(features)
    files = list(dict.fromkeys(Path(each).expanduser().resolve() for each in several(out)))
    page = report_beside(files[0]) if files and settings.report else None
    inputs = [queries, targets, known, *sequences, *features, config, settings.embed.id_map]
    for file in filter(None, [*files, page]):
        check_output(file, model, inputs)
        if file is not page and not network_format(file):
            check_table_name(file)
    if not files and not collect:
        raise InputError("With collect=False the partners go only to `out`. Name a file.")
    engine = _engine(settings)

    trained, held_out = with_split(load_model(model), Path(model, SPLIT).expanduser())
    output, odds = _ranked_output(trained, settings), odds_ratio(trained, settings.prevalence)
    more = _more_known(trained, known, settings)
    scope, naming = _scope(trained, queries, targets, sequences, features, settings, structures)
    check_size(files, int(np.minimum(scope.choices, settings.top).sum()))
    marks = Marks(trained, scope.ids, naming, settings.layer, more, held_out)
    excluded = marks.matrix(settings.incoming) if settings.exclude_known else None
    search = Search(trained, scope, settings.top, output, odds, settings.incoming, excluded, engine)
    columns = HitColumns(search, marks, settings.explain)

    with ExitStack() as stack:
        if files:
            parts = stack.enter_context(resumed(files[0], job_of(search, settings)))
        else:
            parts = Parts(Path(stack.enter_context(tempfile.TemporaryDirectory())))
        summary = {"model": str(model), "out": list(map(str, files)), "report": page and str(page)}
        summary |= _find(search, settings, parts)
        write_results(files, page, search, parts, columns, summary)
        if not collect:
            return summary
        table = pa.Table.from_batches(columns.of_all(parts))
        return table.replace_schema_metadata({"screen": json.dumps(summary)})


def _engine(settings: ScreenSettings) -> EngineSettings:
    """Where this process computes. One that only sends the work to a cluster needs no GPU of its own."""
    engine = EngineSettings(device=settings.device)
    if settings.workers == 1:
        uses_gpu(engine)
        return engine
    check_workers(settings.workers, engine)
    return engine if settings.device == "cpu" else EngineSettings()


def _ranked_output(trained: Trained, settings: ScreenSettings) -> int:
    layer, layers = settings.layer, trained.layers
    if trained.synthetic:
        log.info("This model was trained on synthetic data.")
    if settings.incoming and not trained.directed:
        raise InputError("--incoming is for a directed model, and this one is not. Leave it out.")
    if layer is not None and layer not in layers:
        cure = hint(layer, layers) or f"It has {some(layers, 20)}." if layers else "It has none: leave --layer out."
        raise InputError(f"The model has no layer {layer!r}. {cure}")
    if trained.task == "type":
        fact = "A model of --task type tells how a pair interacts if it does, and not whether."
        if layer is None:
            raise InputError(
                f"{fact} Train with --task multiplex, or rank by one type with --layer: {some(layers, 20)}."
            )
        log.warning(fact)
    return 0 if layer is None else trained.outputs.index(layer)


def _more_known(trained: Trained, known: Source | None, settings: ScreenSettings) -> list[Network]:
    if known is not None:
        network = read_network(known, settings.read, trained.directed)
        if UNTYPED in network.dropped and settings.layer is None:  # those pairs interact all the same
            if isinstance(known, str | Path) and Path(known).is_fifo():
                raise InputError(f"{known} is a pipe, and DGIdb's table has to be read twice. Save it to a file.")
            return [network, read_context(known, settings.read, trained.directed)]
        return [network]
    if trained.known is None:
        fact = "This model is too old or too large to hold its training edges"
        if settings.exclude_known:
            raise InputError(f"{fact}, which --exclude-known needs. Give them with --known.")
        log.warning("%s, so no pair is marked as known. Give them with --known.", fact)
    return []


def _scope(
    trained: Trained,
    queries: Source | list[str] | None,
    targets: Source | list[str] | None,
    sequences: list[Source],
    features: list[Source],
    settings: ScreenSettings,
    structures: str | Path | None,
) -> tuple[Scope, Naming]:
    asked = None if queries is None else read_list(queries, "queries", settings)
    offered = None if targets is None else read_list(targets, "targets", settings)
    proteome = read_records(trained, sequences, map(read_vectors, features), settings.embed.molecule)
    return scope_of(trained, asked, offered, proteome, settings, structures)


def _find(search: Search, settings: ScreenSettings, parts: Parts) -> dict[str, Any]:
    """Completes the parts, and returns the summary."""
    scope = search.scope
    queries, pairs = len(scope.queries), int(scope.choices.sum())
    new = int((scope.candidates >= len(search.trained.entities)).sum())
    log.info(
        "Queries: %s. Candidates: %s, of which %s are new to the model.",
        *(f"{n:,}" for n in (queries, len(scope.candidates), new)),
    )
    if parts.done:
        log.info("Resuming after %s queries.", f"{parts.done:,}")
    plan = plan_for(search, settings)
    if plan.recall is not None:
        log.info("On %d queries, the first stage finds %.2f%% of the exact best.", plan.sample, 100 * plan.recall)
    with tqdm(
        desc="Screening", total=queries, initial=parts.done, unit=" queries", disable=None, delay=1, leave=False
    ) as bar:
        for hits in _hits(search, scope.queries[parts.done :], plan, settings):
            parts.add(hits)
            bar.update(hits.queries)
    return {
        "queries": queries,
        "candidates": len(scope.candidates),
        "pairs": pairs,
        "rows": parts.rows,
        **settings.model_dump(include={"top", "layer", "incoming", "exclude_known", "prevalence"}),
        "first_stage": plan._asdict() if plan.step else None,
    }


def _hits(search: Search, queries: np.ndarray, plan: Plan, settings: ScreenSettings) -> Iterator[Hits]:
    if not len(queries):
        return
    if settings.workers == 1:
        yield from search.hits(queries, plan.step)
        return
    from ppiscale.distributed.ray_data import on_actors

    tasks = np.array_split(queries, min(max(len(queries) // QUERIES_PER_TASK, 2 * settings.workers), len(queries)))
    for found in on_actors(partial(_all_hits, replace(search), plan.step), tasks, settings.workers, settings.device):
        yield from found


def _all_hits(search: Search, step: int, queries: np.ndarray) -> list[Hits]:
    return list(search.hits(queries, step))
