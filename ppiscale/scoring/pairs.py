"""Scores pairs of ids, in memory that grows with the entities and not with the rows."""

import logging
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import IO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from tqdm import tqdm

from ppiscale.data.readers import Source, read_pairs
from ppiscale.errors import InputError, some
from ppiscale.features.entities import EntityFeatures
from ppiscale.features.lookup import find_features, find_proteins
from ppiscale.features.proteins import Wanted
from ppiscale.scoring.columns import ScoreColumns
from ppiscale.scoring.explanations import ExplanationColumns
from ppiscale.scoring.trained import Trained
from ppiscale.settings.prediction import PredictSettings

log = logging.getLogger(__name__)

ROWS_AT_ONCE = 1 << 16


def score_pairs(
    trained: Trained,
    pairs: Source,
    sequences: Sequence[Source],
    features: Sequence[Source],
    settings: PredictSettings,
    structures: str | Path | None = None,
) -> Iterator[pa.RecordBatch]:
    """The rows of `pairs` in their order. Every id is checked before the first row is scored."""
    with tempfile.TemporaryFile() as spool:
        ids = _Ids(trained.entities, str(pairs) if isinstance(pairs, str | Path) else "The pairs")
        rows = sum(ids.spool(batch, spool) for batch in read_pairs(pairs, settings.read))
        new = _new_features(trained, ids, sequences, features, settings, structures)
        everyone = trained.features + new if trained.features and new else trained.features
        score, columns = trained.scorer(everyone), ScoreColumns(trained, list(ids.position))
        explained = ExplanationColumns(trained, everyone, list(ids.position)) if settings.explain else None
        spool.seek(0)
        selves = 0
        with tqdm(
            desc="Scoring", total=rows, unit=" pairs", unit_scale=True, disable=None, delay=1, leave=False
        ) as bar:
            while len(batch := np.fromfile(spool, np.int32, 2 * ROWS_AT_ONCE).reshape(-1, 2)):
                if everyone:
                    _check_kinds(trained, batch, everyone.kinds, ids)
                selves += int((batch[:, 0] == batch[:, 1]).sum())
                scores = columns(batch, score(batch))
                yield explained(batch, scores) if explained else scores
                bar.update(len(batch))
    if selves:
        log.warning("%d rows pair an entity with itself. The model was not trained or tested on such pairs.", selves)


class _Ids:
    """Numbers ids: the model's own first, then new ones as they are met."""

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
    ids: _Ids,
    sequences: Sequence[Source],
    features: Sequence[Source],
    settings: PredictSettings,
    structures: str | Path | None,
) -> EntityFeatures | None:
    wanted, new = np.array(list(ids.new), object), None
    found, cure = np.zeros(len(wanted), bool), "Correct them, or give their sequences with --sequences or --features."
    if trained.features is None:
        cure = "This model was trained without sequences, so it scores only the entities of its network."
    elif (reads := trained.model.reads(trained.model.settings)) != "vectors":
        cure = "Correct them, or give their sequences with --sequences: this model reads residues, not vectors."
        if sequences and len(wanted):
            spaces = trained.features.spaces
            new, found = find_proteins(wanted, sequences, settings.embed, spaces, Wanted(reads, structures))
            cure = "They are not in the sequences given either. Correct them, or add them there."
    elif sequences or features:
        new, found = find_features(wanted, sequences, features, settings.embed, trained.features.spaces)
        cure = "They are not in the sequences or features given either. Correct them, or add them there."
    if len(unknown := wanted[~found]):
        by_case = {name.casefold(): name for name in trained.entities}
        near = [by_case[name.casefold()] for name in unknown if name.casefold() in by_case]
        raise InputError(
            f"{ids.file}, line {ids.new[unknown[0]]}: the model does not know {some(unknown)}. {cure}"
            + (f" In another letter case, it knows {some(near)}." if near else "")
        )
    return new


def _check_kinds(trained: Trained, pairs: np.ndarray, kinds: np.ndarray, ids: _Ids) -> None:
    if not (learned := trained.kinds_that_pair[tuple(kinds[pairs].T)]).all():
        pair, names = pairs[learned.argmin()], list(ids.position)
        reverse = trained.kinds_that_pair[tuple(kinds[pair[::-1]])]
        raise InputError(
            f"{ids.file}: the model was trained on no pair of the kinds of {names[pair[0]]!r} and {names[pair[1]]!r}"
            + (" in this order. Swap the two columns." if reverse else ". Remove such rows.")
        )
