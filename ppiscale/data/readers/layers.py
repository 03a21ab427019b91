"""Each row's layers and label as one small number, its tag: `2 * (set of layers) + (1 if labelled 0)`."""

import re
import unicodedata
from collections import Counter, defaultdict
from dataclasses import dataclass

import numpy as np

from ppiscale.data.readers.formats.base import JOIN, Edges
from ppiscale.errors import InputError, some

MOST_LAYERS = 10_000
NO_LAYER = ""


@dataclass(frozen=True)
class LayerSets:
    sets: list[tuple[str, ...]]  # sorted, so that a set of `NO_LAYER` is the first
    final: np.ndarray  # int64 [tags as given out]: the tag that refers to `sets`
    has_negatives: bool
    notes: list[str]

    @property
    def bits(self) -> int:
        return (2 * len(self.sets) - 1).bit_length()

    def members(self, tags: np.ndarray) -> tuple[tuple[str, ...], np.ndarray]:
        """The layers in which `tags` have an interaction, and bool [tags, layers]: each tag's labels."""
        met = np.zeros(2 * len(self.sets), bool)
        met[tags] = True
        positive = np.flatnonzero(met[::2])
        layers = sorted({name for at in positive for name in self.sets[at]}) or [NO_LAYER]
        column = {name: at for at, name in enumerate(layers)}
        members = np.zeros((len(met), len(layers)), bool)
        for at in positive:
            members[2 * at, [column[name] for name in self.sets[at]]] = True
        return tuple(name for name in layers if name != NO_LAYER), members


class Tagger:
    def __init__(self, name: str) -> None:
        self._name = name
        self._numbers: dict[str, int] = {}  # a row's layers as they were written
        self._rows: Counter[str] = Counter()
        self._has_negatives = False

    def tags(self, edges: Edges) -> np.ndarray:
        """uint16 [rows], or [1] if the rows have neither layers nor labels."""
        if edges.layers is None:
            tags = np.array([self._tag(NO_LAYER, 0)], np.uint16)
        else:
            counts = np.bincount(edges.layers.codes, minlength=len(edges.layers.values)).tolist()
            written = zip(edges.layers.values.to_pylist(), counts, strict=True)
            tags = np.array([self._tag(text, rows) if rows else 0 for text, rows in written], np.uint16)
            tags = tags[edges.layers.codes]
        self._has_negatives |= edges.negative is not None and bool(edges.negative.any())
        return tags if edges.negative is None else tags + edges.negative

    def _tag(self, text: str, rows: int) -> int:
        self._rows[text] += rows
        if len(self._rows) > MOST_LAYERS:
            raise InputError(f"{self._name} has over {MOST_LAYERS:,} layers. Is read.layer the right column?")
        return 2 * self._numbers.setdefault(text, len(self._numbers))

    def finish(self) -> LayerSets:
        """`Binding` and `binding.` are one layer, which takes the spelling of most rows."""
        spellings: dict[str, Counter[str]] = defaultdict(Counter)
        for text, rows in self._rows.items():
            for name in text.split(JOIN):
                spellings[_folded(name)][name] += rows
        usual = {key: max(sorted(found), key=found.__getitem__) for key, found in spellings.items()}
        met = [tuple(sorted({usual[_folded(name)] for name in text.split(JOIN)})) for text in self._numbers]
        number = {names: at for at, names in enumerate(sorted(set(met)))}
        final = np.array([2 * number[names] + negative for names in met for negative in (0, 1)], np.int64)
        merged = ((sorted(found), usual[key]) for key, found in spellings.items() if len(found) > 1)
        notes = [f"{some(own)} are read as one layer, {one!r}." for own, one in merged]
        return LayerSets(list(number), final, self._has_negatives, notes)


def _folded(layer: str) -> str:
    return re.sub(r"(?<=\w)\.$", "", " ".join(unicodedata.normalize("NFKC", layer).casefold().split()))
