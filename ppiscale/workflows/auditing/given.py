"""The audit of somebody's own split and scores."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ppiscale.data.network import Network, Rows, pair_keys, pairs_of
from ppiscale.data.own_split import align, all_aside
from ppiscale.data.readers import Source, read, read_network, read_table
from ppiscale.data.splits import TEST, TRAIN
from ppiscale.errors import InputError, some
from ppiscale.evaluation import leaks
from ppiscale.evaluation.findings import EXAMPLES, GIVEN, Finding
from ppiscale.evaluation.leaks import PART_WORDS, GivenSplit
from ppiscale.features.similarity import find_sequences, lookalikes
from ppiscale.settings.audit import AuditSettings
from ppiscale.workflows.auditing.study import CONTRACTS, Featured, Study, describe, without_layers

log = logging.getLogger(__name__)

SCORE_COLUMNS = ("source", "target", "score")
CONTRADICTED = "labelled 0, but also 1"  # the readers' reason for dropping a row


@dataclass(frozen=True)
class GivenAudit:
    network: Network  # each pair once, as the last part that has it gives it
    part: np.ndarray  # int8 [rows]
    findings: list[Finding]
    parts: dict[str, dict[str, Any]]
    scores: dict[str, dict[str, Any]] | None


def audit_given(
    sources: dict[int, Source], sequences: Sequence[Source], scores: Source | None, settings: AuditSettings
) -> GivenAudit:
    training = read_network(sources[TRAIN], settings.read, settings.directed)
    networks = {TRAIN: training} | {
        part: read_network(source, settings.read, training.directed)
        for part, source in sources.items()
        if part != TRAIN
    }
    entities, kinds, rows = align({part: without_layers(network) for part, network in networks.items()})
    split = GivenSplit(entities, rows, training.directed)
    if bare := [PART_WORDS[part] for part, own in rows.items() if not own.interacts.any()]:
        raise InputError(f"The {bare[0]} file has only the label 0. Each part needs some pairs that interact.")
    their_scores = None if scores is None else _read_scores(scores, split)

    keys = np.concatenate([pair_keys(part.pairs, split.directed) for part in reversed(rows.values())])
    unique, first = np.unique(keys, return_index=True)
    may_repeat = len(unique) < len(keys) or split.directed
    findings = leaks.repeated_pairs(split, _as_written(sources, split, settings)) if may_repeat else []
    findings += leaks.false_negatives(split)
    for part, network in networks.items():
        findings += leaks.known_edges(network.dropped.get(CONTRADICTED, 0), PART_WORDS[part], "the same file", [])
    similar, unchecked = _lookalikes(split, sequences, settings)
    findings += leaks.similar_sequences(split, similar, settings.identity)
    findings += leaks.shared_entities(split) + leaks.degree_shortcuts(split) + unchecked

    labels = np.concatenate([part.labels for part in reversed(rows.values())])[first]
    part_of_row = np.repeat(np.array(list(rows), np.int8), list(map(len, rows.values())))[::-1][first]
    network = Network(
        entities, kinds, (), Rows(pairs_of(unique), labels), split.directed, aside=all_aside(networks, entities)
    )
    judged = None if their_scores is None else leaks.judge_scores(split, their_scores, similar)
    parts = {PART_WORDS[part]: describe(each) for part, each in networks.items()}
    return GivenAudit(network, part_of_row, leaks.verdict(findings, bool(sequences)) + findings, parts, judged)


def given_study(given: GivenAudit, data: Featured, settings: AuditSettings) -> Study:
    """Our models on their split, where a pair of several parts counts only for the last. `data` may lack entities."""
    position, directed = np.searchsorted(given.network.entities, data.network.entities), given.network.directed
    keys = pair_keys(position[data.network.rows.pairs], directed)
    part = given.part[np.searchsorted(pair_keys(given.network.rows.pairs, directed), keys)]
    # Without a test file, validation is what the user reports on, so no model may stop by it.
    part = np.where(part == given.part.max(), TEST, part).astype(np.int8)
    interacts = data.network.rows.interacts
    contracts = [GIVEN] * bool((~interacts[part == TEST]).any()) + list(settings.contracts or CONTRACTS)
    can_run = interacts[part == TRAIN].any() and interacts[part == TEST].any()
    study = Study(
        data,
        lambda _: part,
        contracts if can_run else [],
        settings.seeds,
        optional=[] if settings.contracts else contracts,
    )
    if not can_run:
        study.findings.append(Finding("contract", "note", "No model was fitted: a part has no edges of its own."))
    return study


def _as_written(sources: dict[int, Source], split: GivenSplit, settings: AuditSettings) -> dict[int, np.ndarray]:
    if split.directed:
        return {part: rows.pairs for part, rows in split.parts.items()}
    for part, source in sources.items():
        if isinstance(source, str | PathLike) and Path(source).is_fifo():
            raise InputError(f"Parts share pairs, and the {PART_WORDS[part]} pipe cannot be read again. Give a file.")
    ordered = {part: read(source, settings.read, directed=True).network for part, source in sources.items()}
    return {part: np.searchsorted(split.entities, each.entities)[each.rows.pairs] for part, each in ordered.items()}


def _lookalikes(
    split: GivenSplit, sequences: Sequence[Source], settings: AuditSettings
) -> tuple[dict[int, int], list[Finding]]:
    """Who is like an entity of an earlier part, and a note of what could not be checked."""
    if not sequences:
        return {}, [Finding("unchecked", "note", "Similar sequences were not looked for. Give them with --sequences.")]
    molecules = find_sequences(split.entities, sequences, settings.embed)
    missing = split.entities[[molecule is None for molecule in molecules]].tolist()
    if len(missing) == len(molecules):
        raise InputError(
            f"No entity has a sequence, such as {some(missing[:2])}. Pair the ids in an embed.id_map table."
        )
    text = f"{len(missing):,} entities have no sequence, so their likeness to others is unknown."
    notes = [Finding("unchecked", "note", text, len(missing), missing[:EXAMPLES])] if missing else []
    return lookalikes(molecules, split.first_part, settings.identity), notes


def _read_scores(source: Source, split: GivenSplit) -> np.ndarray:
    """float [judged rows]. A pair that is scored more than once, as in both orders, gets the mean."""
    rows, part = split.parts[split.judged], PART_WORDS[split.judged]
    if rows.interacts.all():
        raise InputError(f"Scores need negatives to be judged by, but the {part} file has no rows with the label 0.")
    table = _score_table(source)
    name = source if isinstance(source, str | PathLike) else "The scores"
    values = _numbers(table["score"])
    if len(bad := table[~np.isfinite(values)]):
        line, text = bad[["line", "score"]].iloc[0]
        raise InputError(f"{name}, line {line}: the score {text!r} is not a number. Correct it, or remove the row.")
    pairs = np.stack([pd.Index(split.entities).get_indexer(table[end]) for end in ("source", "target")], axis=1)
    keys, wanted = pair_keys(pairs, split.directed), pair_keys(rows.pairs, split.directed)
    scores = pd.Series(values).groupby(keys).mean().reindex(wanted).to_numpy()
    if (unscored := np.isnan(scores)).any():
        examples = some(split.named(rows.pairs[unscored])[:3])
        raise InputError(
            f"{name} lacks {unscored.sum():,} pairs of the {part} file, such as {examples}. Score them all."
        )
    if others := int((~np.isin(keys, wanted)).sum()):
        log.warning("%s: %s rows are not pairs of the %s file, and are not judged.", name, f"{others:,}", part)
    return scores


def _score_table(source: Source) -> pd.DataFrame:
    """The columns under their names or, as D-SCRIPT writes them, three columns without a header."""
    try:
        return read_table(source, *SCORE_COLUMNS).to_pandas()
    except InputError:
        table = read_table(source).to_pandas() if isinstance(source, str | PathLike) else None
        if table is None or table.shape[1] != len(SCORE_COLUMNS) + 1 or np.isnan(_numbers(table["3"][:1])).all():
            raise
        return table.set_axis([*SCORE_COLUMNS, "line"], axis=1)


def _numbers(texts: pd.Series) -> np.ndarray:
    return pd.to_numeric(texts.str.replace(",", "."), errors="coerce").to_numpy(float)
