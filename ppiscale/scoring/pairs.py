"""Scores pairs of ids, in memory that grows with the entities and not with the rows."""

import logging
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import IO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from tqdm import tqdm

from ppiscale.data.readers import Source, read_pairs
from ppiscale.data.readers.text import numbers, strings
from ppiscale.data.sequences import Sequences
from ppiscale.errors import InputError, some
from ppiscale.features.catalog import Records
from ppiscale.features.entities import EntityFeatures
from ppiscale.features.lookup import find_features, find_proteins
from ppiscale.features.proteins import Wanted
from ppiscale.features.vectors import Vectors
from ppiscale.scoring.columns import ScoreColumns, as_given
from ppiscale.scoring.explanations import ExplanationColumns
from ppiscale.scoring.naming import Naming, read_records
from ppiscale.scoring.prevalence import at_odds, odds_ratio
from ppiscale.scoring.trained import Trained
from ppiscale.settings.prediction import PredictSettings

log = logging.getLogger(__name__)

ROWS_AT_ONCE = 1 << 16


def score_pairs(
    trained: Trained,
    pairs: Source,
    sequences: Sequence[Source],
    features: Sequence[Vectors],
    settings: PredictSettings,
    structures: str | Path | None = None,
) -> Iterator[pa.RecordBatch]:
    """The rows of `pairs` in their order. Every id is checked before the first row is scored."""
    ratio = odds_ratio(trained, settings.prevalence)
    with tempfile.TemporaryFile() as spool:
        ids = _Ids(trained.entities, str(pairs) if isinstance(pairs, str | Path) else "The pairs")
        rows = sum(ids.spool(batch, spool) for batch in read_pairs(pairs, settings.read))
        files = read_records(trained, sequences, features, settings.embed.molecule) if ids.new else []
        own = Naming(trained, files, settings.embed.id_map).own_ids(list(ids.new))
        lines = {name: line for name, line in ids.new.items() if name not in own}
        new = _new_features(trained, lines, ids.file, files, settings, structures) if lines else None
        everyone = trained.features + new if trained.features and new else trained.features
        position = {name: at for at, name in enumerate([*trained.entities.tolist(), *lines])}
        entity = np.array([position[own.get(name, name)] for name in ids.position], np.int32)
        score, names = PairScorer(trained, everyone, list(position), ids.file), strings(list(ids.position))
        explained = ExplanationColumns(trained, everyone, list(position)) if settings.explain else None
        spool.seek(0)
        selves = 0
        with tqdm(
            desc="Scoring", total=rows, unit=" pairs", unit_scale=True, disable=None, delay=1, leave=False
        ) as bar:
            while len(given := np.fromfile(spool, np.int32, 2 * ROWS_AT_ONCE).reshape(-1, 2)):
                batch = entity.take(given)
                selves += int((batch[:, 0] == batch[:, 1]).sum())
                scores = as_given(score(batch, ratio), *(names.take(numbers(end)) for end in given.T.copy()))
                yield explained(batch, scores) if explained else scores
                bar.update(len(batch))
    if selves:
        log.warning("%d rows pair an entity with itself. The model was not trained or tested on such pairs.", selves)


class PairScorer:
    """From int [pairs, 2] to rows of scores."""

    def __init__(self, trained: Trained, features: EntityFeatures | None, ids: Sequence[str], file: str) -> None:
        """`features` and `ids`: of the model's entities, then of the new ones."""
        self._trained, self._kinds, self._ids, self._file = trained, features.kinds if features else None, ids, file
        self._score, self._columns = trained.scorer(features), ScoreColumns(trained, ids)

    def __call__(self, pairs: np.ndarray, ratio: float) -> pa.RecordBatch:
        """`ratio`: see `odds_ratio`."""
        if self._kinds is not None:
            self._check_kinds(pairs, self._kinds[pairs])
        return self._columns(pairs, at_odds(self._score(pairs), ratio))

    def _check_kinds(self, pairs: np.ndarray, kinds: np.ndarray) -> None:
        if not (learned := self._trained.kinds_that_pair[tuple(kinds.T)]).all():
            source, target = (self._ids[end] for end in pairs[learned.argmin()])
            reverse = self._trained.kinds_that_pair[tuple(kinds[learned.argmin(), ::-1])]
            raise InputError(
                f"{self._file}: the model was trained on no pair of the kinds of {source!r} and {target!r}"
                + (" in this order. Swap the two columns." if reverse else ". Remove such rows.")
            )


def unknown_ids(trained: Trained, lines: Mapping[str, int], place: str, cure: str) -> InputError:
    """`lines`: where in `place` each id stands."""
    if trained.features is None:
        cure = "This model was trained without sequences, so it scores only the entities of its network."
    by_case = {name.casefold(): name for name in trained.entities}
    near = [by_case[name.casefold()] for name in lines if name.casefold() in by_case]
    return InputError(
        f"{place} {next(iter(lines.values()))}: the model does not know {some(lines)}. {cure}"
        + (f" In another letter case, it knows {some(near)}." if near else "")
    )


class _Ids:
    """Numbers ids: the model's own first, then the others as they are met."""

    def __init__(self, known: np.ndarray, file: str) -> None:
        self.file, self.position = file, {name: at for at, name in enumerate(known.tolist())}
        self.new: dict[str, int] = {}  # to a line that has it

    def spool(self, batch: pa.RecordBatch, file: IO[bytes]) -> int:
        ends = pc.dictionary_encode(pa.concat_arrays([batch["source"], batch["target"]]))
        names, codes = ends.dictionary.to_pylist(), np.from_dlpack(ends.indices).astype(np.intp).reshape(2, -1).T
        if unknown := [code for code, name in enumerate(names) if name not in self.position]:
            first_row = np.unique(codes, return_index=True)[1] // 2
            for code in sorted(unknown, key=first_row.__getitem__):
                self.position[names[code]] = len(self.position)
                self.new[names[code]] = batch["line"][int(first_row[code])].as_py()
        file.write(np.array([self.position[name] for name in names], np.int32).take(codes).tobytes())
        return len(batch)


def _new_features(
    trained: Trained,
    lines: Mapping[str, int],
    file: str,
    given: Sequence[Records],
    settings: PredictSettings,
    structures: str | Path | None,
) -> EntityFeatures | None:
    """`lines`: where in `file` each new id stands."""
    wanted, new = np.array(list(lines), object), None
    texts = [each for each in given if isinstance(each, Sequences)]
    found, cure = np.zeros(len(wanted), bool), "Correct them, or give their sequences with --sequences or --features."
    if trained.features and trained.reads != "vectors":
        cure = "Correct them, or give their sequences with --sequences: this model reads residues, not vectors."
        if texts:
            spaces = trained.features.spaces
            new, found = find_proteins(wanted, texts, settings.embed, spaces, Wanted(trained.reads, structures))
            cure = "They are not in the sequences given either. Correct them, or add them there."
    elif trained.features and given:
        ready = [each for each in given if isinstance(each, Vectors)]
        new, found = find_features(wanted, texts, ready, settings.embed, trained.features.spaces)
        cure = "They are not in the sequences or features given either. Correct them, or add them there."
    if len(unknown := wanted[~found]):
        raise unknown_ids(trained, {name: lines[name] for name in unknown}, f"{file}, line", cure)
    return new
