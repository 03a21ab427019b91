"""A model that stays loaded, and answers one small table after another, for several threads."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from threading import Lock

import numpy as np
import pyarrow as pa

from ppiscale.data.molecules import guess_molecule, is_blank
from ppiscale.data.readers.text import strings
from ppiscale.data.sequences import Sequences
from ppiscale.errors import InputError, some
from ppiscale.features.encoders.base import Encoder
from ppiscale.features.entities import EntityFeatures
from ppiscale.features.lookup import find_features, find_proteins
from ppiscale.features.proteins import Wanted
from ppiscale.scoring.columns import as_given
from ppiscale.scoring.pairs import ROWS_AT_ONCE, PairScorer, unknown_ids
from ppiscale.scoring.prevalence import odds_ratio
from ppiscale.scoring.trained import Trained
from ppiscale.settings.embedding import Molecule
from ppiscale.settings.prediction import PredictSettings, ServeSettings

ENDS = ("source", "target")
_REQUEST = "The request"
_RAW = re.compile(r"[A-Za-z]{20,}\*?")  # no id is so many letters and nothing else


class Service:
    def __init__(self, trained: Trained, settings: ServeSettings) -> None:
        self._trained, self._settings, self._ids = trained, settings, trained.entities.tolist()
        self._position = trained.numbers
        self._known = PairScorer(trained, trained.features, self._ids, _REQUEST)
        self._encoders: dict[Molecule, Encoder] = {}
        self._room = np.empty((0, 0), np.float32)  # the model's vectors, then those of one request
        # No model need be safe for threads. Two locks, so that known ids do not wait for a language model.
        self._embedding, self._scoring = Lock(), Lock()

    def answer(self, columns: Mapping[str, Sequence[object]], prevalence: float | None, limited: bool) -> pa.Table:
        """A row of scores for each row. An end has an id (`source`), a sequence (`source_sequence`), or both."""
        ratio = odds_ratio(self._trained, PredictSettings.resolve(None, {"prevalence": prevalence}).prevalence)
        rows = max(map(len, columns.values()), default=0)
        if not rows:
            raise InputError(
                f"{_REQUEST} has no pairs under the column names `source` and `target`. Spell them just so; "
                "in CSV, on the first line and with a comma between."
            )
        if limited:
            self._limit("most_rows", rows, "pairs")
        names, new, sequences = self._read(columns, rows)
        if limited:
            self._limit("most_sequences", len(sequences), "new sequences")
            self._limit("most_letters", sum(map(len, sequences.values())), "letters of new sequences")
        features = self._features(new, sequences) if new else None
        position = self._position | {name: at for at, name in enumerate(new, len(self._ids))} if new else self._position
        pairs = np.array([position[name] for name in names], np.int32).reshape(rows, 2)
        with self._scoring:
            score = self._known
            if features:
                score = PairScorer(self._trained, self._everyone(features), [*self._ids, *new], _REQUEST)
            batches = (pairs[at : at + ROWS_AT_ONCE] for at in range(0, rows, ROWS_AT_ONCE))
            scores = pa.Table.from_batches(score(batch, ratio) for batch in batches)
        return as_given(scores, strings(names[::2]), strings(names[1::2]))

    def _limit(self, setting: str, count: int, noun: str) -> None:
        if count > (most := getattr(self._settings, setting)):
            raise InputError(
                f"{_REQUEST} has {count:,} {noun}, and this server takes {most:,} ({setting}). "
                "Send fewer at a time, or use `ppiscale predict`."
            )

    def _read(
        self, columns: Mapping[str, Sequence[object]], rows: int
    ) -> tuple[list[str], dict[str, int], dict[str, str]]:
        """The ends' ids, row by row; the first row of each new one; and the sequences given for those."""
        names, new, sequences = [], dict[str, int](), dict[str, str]()
        for row in range(rows):
            for end in ENDS:
                name, text = (_cell(columns, column, row) for column in (end, f"{end}_sequence"))
                if not (name := name or text):
                    raise InputError(f"{_REQUEST}, row {row + 1}: there is no `{end}`. Give an id or a sequence.")
                names.append(name)
                if name not in self._position:
                    new.setdefault(name, row + 1)
                    if text and sequences.setdefault(name, text) != text:
                        raise InputError(
                            f"{_REQUEST}, row {row + 1}: {name!r} has two different sequences. "
                            "Give each an id of its own."
                        )
        raw = {name: name for name in new if _RAW.fullmatch(name)}
        return names, new, raw | {name: text for name, text in sequences.items() if not is_blank(text)}

    def _features(self, new: Mapping[str, int], sequences: Mapping[str, str]) -> EntityFeatures:
        trained, embed = self._trained, self._settings.embed
        if not trained.features or len(sequences) < len(new):
            unknown = {name: row for name, row in new.items() if not trained.features or name not in sequences}
            cure = "Correct them, or give their sequences in `source_sequence` and `target_sequence`."
            raise unknown_ids(trained, unknown, f"{_REQUEST}, row", cure)
        if (reads := trained.reads) == "structures":
            raise InputError(
                f"This model reads structures, which a request cannot hold, so it cannot score {some(new)}. "
                "Use `ppiscale predict` with --structures."
            )
        # Each by its own content, so that no row depends on another.
        kinds: dict[Molecule, list[str]] = defaultdict(list)
        for name, text in sequences.items():
            kinds[guess_molecule([text]) if embed.molecule == "auto" else embed.molecule].append(name)
        given = [
            Sequences(
                f"{_REQUEST}, row", molecule, embed.molecule != "auto", ids, [()] * len(ids),
                [sequences[name] for name in ids], [new[name] for name in ids],
            )
            for molecule, ids in kinds.items()
        ]  # fmt: skip
        wanted, spaces = np.array(list(new), object), trained.features.spaces
        with self._embedding:
            if reads == "vectors":
                return find_features(wanted, given, [], embed, spaces, self._encoders)[0]
            return find_proteins(wanted, given, embed, spaces, Wanted(reads))[0]

    def _everyone(self, new: EntityFeatures) -> EntityFeatures:
        """The model's features and then `new`, without a copy of the model's vectors for each request."""
        known = self._trained.features
        assert known is not None
        if len(self._room) < (count := len(known) + len(new)):
            self._room = np.pad(known.vectors, ((0, max(len(new), self._settings.most_sequences)), (0, 0)))
        self._room[len(known) : count] = new.vectors
        all_else = replace(known, vectors=known.vectors[:, :0]) + replace(new, vectors=new.vectors[:, :0])
        return replace(all_else, vectors=self._room[:count])


def _cell(columns: Mapping[str, Sequence[object]], column: str, row: int) -> str:
    value = columns[column][row] if column in columns else None
    if isinstance(value, float) and value.is_integer():  # pandas makes floats of numeric ids as soon as one is missing
        value = int(value)
    if isinstance(value, bool) or not isinstance(value, str | int | None):
        raise InputError(f"{_REQUEST}, row {row + 1}: `{column}` holds a {type(value).__name__}. Give text.")
    return "" if value is None else str(value).strip()
