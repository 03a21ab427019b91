"""What every edge format does: find its columns, and turn a batch of rows into edges."""

import math
import unicodedata
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from ppiscale.data.readers.batch import Batch
from ppiscale.data.readers.columnar import FRAME
from ppiscale.data.readers.grid import Layout, column_name
from ppiscale.data.readers.table import Table
from ppiscale.data.readers.text import Text
from ppiscale.errors import some
from ppiscale.settings.reading import ReadSettings

JOIN = "\x1f"  # between a row's layers, and between an id and its taxon; no name holds it
_ROLES = ("source", "target", "layer", "label", "score")
_LABELS = {"true": 1, "t": 1, "yes": 1, "positive": 1, "false": 0, "f": 0, "no": 0, "negative": 0}


@dataclass(frozen=True)
class Edges:
    source: Text
    target: Text
    layers: Text | None
    negative: np.ndarray | None  # bool [rows]
    dropped: Counter[str]
    aside: tuple[Text, Text] | None = None  # the ends of interactions dropped for their evidence, score or layer


def number(cell: str) -> float:
    """NaN for anything but a finite number."""
    try:
        value = float(unicodedata.normalize("NFKC", cell))
    except ValueError:
        return math.nan
    return value if math.isfinite(value) else math.nan


def label(cell: str) -> float:
    """0, 1, or NaN for anything else."""
    value = _LABELS.get(cell.casefold(), number(cell))
    return value if value in (0, 1) else math.nan


class Format:
    name: str
    signature: tuple[str, ...] = ()  # column names that its header has
    options: tuple[str, ...] = ()  # which of `ids`, `organism` and `evidence` apply
    directed = False
    two_kinds = False

    def __init__(self, table: Table, settings: ReadSettings, directed: bool | None) -> None:
        self.table, self.settings = table, settings
        self.directed = self.directed if directed is None else directed
        self.notes: list[str] = []
        self.columns = {role: at for role, at in self.own_columns().items() if at is not None}
        for role in _ROLES:
            if (given := getattr(settings, role)) == "none":
                self.columns.pop(role, None)
            elif given is not None and (at := self.given_column(role, given)) is not None:
                self.columns[role] = at
        if settings.min_score is None:
            self.columns.pop("score", None)
        if not {"source", "target"} <= self.columns.keys() or self.columns["source"] == self.columns["target"]:
            raise table.error(
                f"cannot tell which columns hold the two partners. {table.describe()} Call them source and target, "
                "or set read.source and read.target to their names or numbers (and read.layer or read.label)."
            )
        if settings.two_kinds is not None:
            self.two_kinds = settings.two_kinds

    @classmethod
    def knows_header(cls, names: list[str]) -> bool:
        return bool(cls.signature) and all(name in names for name in cls.signature)

    @classmethod
    def knows_rows(cls, table: Table) -> bool:
        """Whether a table without a header is in this format."""
        return False

    def own_columns(self) -> dict[str, int | None]:
        """Role to position, before the user's choices."""
        raise NotImplementedError

    def given_column(self, role: str, name: str) -> int | None:
        return self.table.column(name)

    def by_ids(self, choices: Mapping[str, tuple[str, ...]]) -> tuple[str, ...]:
        """The choice that `read.ids` names, or the first."""
        ids: str = self.settings.ids or next(iter(choices))
        if ids not in choices:
            raise self.table.error(f"this {self.name} file has no {ids} ids. Set read.ids to one of {some(choices)}.")
        return choices[ids]

    def check_filters(self) -> None:
        if self.settings.min_score is not None and "score" not in self.columns:
            raise self.table.error(f"read.min_score needs a column: name it with read.score. {self.table.describe()}")
        for option in ("ids", "organism", "evidence"):
            if (
                option not in self.options
                and getattr(self.settings, option) != ReadSettings.model_fields[option].default
            ):
                raise self.table.error(f"read.{option} does not apply to this format ({self.name}). Leave it out.")

    def layout(self, *roles: str) -> Layout:
        return self.table.layout({role: at for role, at in self.columns.items() if not roles or role in roles})

    def ends(self, batch: Batch) -> tuple[Text, Text]:
        return batch["source"], batch["target"]

    def choose(self, batch: Batch, source: Text, target: Text) -> tuple[Text, Text]:
        """Drops the rows that the format itself says are not wanted."""
        return source, target

    def narrow(self, batch: Batch) -> None:
        """Drops interactions of a sort that is not wanted. Unlike those that `choose` drops, they are no negatives."""

    def layers(self, batch: Batch) -> Text | None:
        """Each row's layers, joined by `JOIN`."""
        if "layer" in self.columns:
            batch.check_names(batch["layer"], "layer")
        return batch.columns.get("layer")

    def scores(self, batch: Batch) -> np.ndarray:
        scores = batch["score"].each(number, float)
        empty = batch["score"].each(lambda cell: cell in ("", "-", "NULL"))
        batch.drop(empty, "no score")
        batch.refuse(np.isnan(scores), "the score {} is not a number. Write it like 0.75.", batch["score"])
        return scores

    def pairs(self, batch: Batch, choose: bool = False) -> tuple[Text, Text]:
        """The two ends of each row, checked."""
        self._drop_repeated_headers(batch)
        source, target = self.ends(batch)
        batch.check_names(source, "source")
        batch.check_names(target, "target")
        if choose:
            source, target = self.choose(batch, source, target)
        cure = "Fill it in, or remove the row if it holds totals, units or a note."
        if self.table.grid.name == FRAME:
            cure = "Fill it in or remove the row. pandas reads the name NA as missing unless keep_default_na=False."
        batch.refuse(source.is_empty() & target.is_empty(), f"the pair is empty. {cure}")
        batch.refuse(source.is_empty(), f"the source is empty, and the target is {{}}. {cure}", target)
        batch.refuse(target.is_empty(), f"the target is empty, and the source is {{}}. {cure}", source)
        return source, target

    def edges(self, batch: Batch) -> Edges:
        source, target = self.pairs(batch, choose=True)
        negative, listed = None, batch.kept.copy()
        if "label" in self.columns:
            labels = batch["label"].each(label, float)
            batch.refuse(
                np.isnan(labels), "the label {} is neither 0 nor 1. Mend it, or see read.label.", batch["label"]
            )
            negative = labels == 0
            listed &= ~negative
        self.narrow(batch)
        if (least := self.settings.min_score) is not None:
            batch.drop(self.scores(batch) < least, f"score below {least:g}")
        if layers := self.layers(batch):
            missing = layers.is_empty() if negative is None else layers.is_empty() & ~negative
            batch.refuse(missing, "the layer is empty. Fill it in, or set read.layer=none to do without layers.")
        if batch.kept.all():
            return Edges(source, target, layers, negative, batch.dropped)
        kept, listed = batch.kept, listed & ~batch.kept
        aside = (source[listed], target[listed]) if listed.any() else None
        negative = None if negative is None else negative[kept]
        return Edges(source[kept], target[kept], layers and layers[kept], negative, batch.dropped, aside)

    def _drop_repeated_headers(self, batch: Batch) -> None:
        """Files joined end to end keep their headers."""
        if header := self.table.header:
            source, target = (header.cells[self.columns[role]] for role in ("source", "target"))
            if source.lstrip("#").lower().encode(errors="replace") in batch["source"].raw().lower():
                repeated = batch["source"].each(lambda cell: column_name(cell) == column_name(source))
                repeated &= batch["target"].each(lambda cell: column_name(cell) == column_name(target))
                batch.drop(repeated, "repeated header")
