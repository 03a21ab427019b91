"""Who is screened against whom. Every id is checked before the first sequence is embedded."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from ppiscale.data.readers.suspects import suspect_ids
from ppiscale.data.sequences import Sequences
from ppiscale.errors import InputError, some
from ppiscale.features.catalog import Catalog, Records
from ppiscale.features.entities import EntityFeatures
from ppiscale.features.lookup import find_features, find_proteins
from ppiscale.features.proteins import Wanted
from ppiscale.features.vectors import Vectors
from ppiscale.scoring.naming import Naming
from ppiscale.scoring.pairs import unknown_ids
from ppiscale.scoring.trained import Trained
from ppiscale.screening.lists import Listed
from ppiscale.settings.screening import ScreenSettings

log = logging.getLogger(__name__)

FEW = 100  # so few entities, all new to the model, are not a proteome to search
ANY_KIND = 2  # of a new entity, where vectors do not tell the kinds apart


@dataclass(frozen=True)
class Scope:
    ids: list[str]  # the model's entities, then the new ones
    features: EntityFeatures | None
    queries: np.ndarray  # int64 [queries], in the user's order
    candidates: np.ndarray  # int64 [candidates]
    kinds: np.ndarray  # int8 [entities]
    pairing: np.ndarray  # bool [kinds, kinds]: whether a query of a kind can have a partner of a kind

    @property
    def choices(self) -> np.ndarray:
        """int [queries]: the candidates that each can pair with."""
        kinds = self.kinds[self.queries]
        by_kind = self.pairing @ np.bincount(self.kinds[self.candidates], minlength=len(self.pairing))
        return np.asarray(by_kind[kinds] - (self.pairing[kinds, kinds] & np.isin(self.queries, self.candidates)))


def scope_of(
    trained: Trained,
    queries: Listed | None,
    targets: Listed | None,
    proteome: Sequence[Records],
    settings: ScreenSettings,
    structures: str | Path | None,
) -> tuple[Scope, Naming]:
    """`proteome`: the files of --sequences and --features. docs/screen.md has the rules."""
    files = [*proteome, *(each.records for each in (queries, targets) if each and each.records)]
    naming = Naming(trained, files, settings.embed.id_map)
    entities, own = _Entities(trained, files, naming, settings), np.arange(len(trained.entities))
    given = [name for records in proteome for name in records.ids]
    few = 0 < len(given) <= FEW and entities.position.keys().isdisjoint(given)
    asked = entities.named(queries) if queries else None
    if targets:
        candidates = entities.members([targets.records]) if targets.records else entities.named(targets)
    offered = entities.members(proteome) if proteome and not (queries and targets) else own
    asked = offered if asked is None else asked

    features = entities.features(structures)
    kinds, pairing = _kinds(trained, features, len(entities.position))
    if not targets:
        is_query = np.isin(offered, asked)
        only_queries = is_query.any() if few else queries is not None and is_query.all()
        # New drugs alone are screened against the model's genes.
        kind_lacking = ~np.isin(kinds[own], kinds[offered]) & (ANY_KIND not in kinds[offered])
        candidates = np.union1d(offered, own[kind_lacking | only_queries])
    scope = Scope(
        list(entities.position), features, asked, candidates, kinds, pairing.T if settings.incoming else pairing
    )
    return _those_that_pair(scope, queries is not None, settings.incoming), naming


def _those_that_pair(scope: Scope, named: bool, incoming: bool) -> Scope:
    """A query that the user has `named` must have a candidate."""
    kinds, pairing, queries, candidates = scope.kinds, scope.pairing, scope.queries, scope.candidates
    idle, queries = queries[scope.choices == 0], queries[scope.choices > 0]
    if len(idle) and (named or not len(queries)):
        reversed_pairs = pairing[kinds[np.setdiff1d(candidates, idle[:1])], kinds[idle[0]]].any()
        raise InputError(
            f"No candidate is another entity of a kind that pairs with {some(scope.ids[at] for at in idle)}. "
            + (f"{'Leave out' if incoming else 'Add'} --incoming." if reversed_pairs else "Name some with --targets.")
        )
    if len(idle):
        log.info("%s entities are no queries: their kind has no partners among the candidates.", f"{len(idle):,}")
    wanted = pairing[np.unique(kinds[queries])].any(axis=0)
    return replace(scope, queries=queries, candidates=candidates[wanted[kinds[candidates]]])


class _Entities:
    """Numbers ids: the model's own first, then new ones as they are met."""

    def __init__(self, trained: Trained, files: Sequence[Records], naming: Naming, settings: ScreenSettings) -> None:
        self._trained, self._naming, self._embed = trained, naming, settings.embed
        self.position = {name: at for at, name in enumerate(trained.entities.tolist())}
        self._texts = [each for each in files if isinstance(each, Sequences)]
        self._ready = [each for each in files if isinstance(each, Vectors) and trained.reads == "vectors"]
        self._with_vector = {name for each in self._ready for name in each.ids}

    def named(self, listed: Listed) -> np.ndarray:
        """As in `predict`, an id means one of the model's entities or else a new one."""
        own = self._naming.own_ids([name for name in dict.fromkeys(listed.ids) if name not in self.position])
        names = list(dict.fromkeys(own.get(name, name) for name in listed.ids))
        if repeats := len(listed.ids) - len(names):
            log.info("%s ids stand in their list more than once, and are screened once.", f"{repeats:,}")
        self._check([name for name in names if name not in self.position], listed)
        return self._numbered(names)

    def members(self, files: Sequence[Records]) -> np.ndarray:
        """All in the files. A record that was asked for by another name goes by that."""
        names = [name for each in files for name in each.ids]
        own = self._naming.own_ids([name for name in names if name not in self.position])
        asked = self._naming.resolved(list(self.position)[len(self._trained.entities) :])
        called = {record: name for name, record in asked.items() if record not in self.position} | own
        names = list(dict.fromkeys(called.get(name, name) for name in names))
        new = [name for name in names if name not in self.position]
        if self._trained.features is None and 0 < len(new) < len(names):
            log.warning("Left out: %s entities. This model scores only those of its network.", f"{len(new):,}")
            return self._numbered([name for name in names if name in self.position])
        for records in files:
            self._check(sorted(set(new).intersection(records.ids)), Listed.of(records))
        return self._numbered(names)

    def features(self, structures: str | Path | None) -> EntityFeatures | None:
        """Of all that have a number, in that order. A ready vector goes before a sequence of the same id."""
        own, new = self._trained.features, np.array(list(self.position)[len(self._trained.entities) :], object)
        if own is None or not len(new):
            return own
        if self._trained.reads != "vectors":
            return (
                own
                + find_proteins(new, self._texts, self._embed, own.spaces, Wanted(self._trained.reads, structures))[0]
            )
        ready = np.array([name in self._with_vector for name in new])
        if both := sorted(set(new[ready]).intersection(name for each in self._texts for name in each.ids)):
            log.warning("%s have a vector and a sequence. Each is taken for one entity, with its vector.", some(both))
        found = [
            find_features(new[chosen], texts, self._ready, self._embed, own.spaces)[0]
            for chosen, texts in ((ready, []), (~ready, self._texts))
            if chosen.any()
        ]
        if len(found) == 1:
            return own + found[0]
        return own + (found[0] + found[1])[np.where(ready, ready.cumsum(), ready.sum() + (~ready).cumsum()) - 1]

    def _numbered(self, names: list[str]) -> np.ndarray:
        return np.array([self.position.setdefault(name, len(self.position)) for name in names], np.int64)

    def _check(self, new: list[str], listed: Listed) -> None:
        if odd := [name for name in new if not name.isprintable()]:
            raise InputError(
                f"{listed.where(listed.ids.index(odd[0]))}: the id {odd[0]!r} has a control character. Remove it."
            )
        unknown, cure = new, "Correct them, or give their sequences with --sequences"
        cure += " or --features." if self._trained.reads == "vectors" else ": this model reads residues, not vectors."
        if self._trained.features is not None:
            unknown = [name for name in new if name not in self._with_vector]
            matches = Catalog([*self._texts, *self._ready], self._embed.id_map).match(unknown) if unknown else None
            if matches and matches.ambiguity:
                raise InputError(matches.ambiguity)
            unknown = [name for at, name in enumerate(unknown) if matches and not matches.found[at]]
        if unknown:
            notes = [cure, *suspect_ids(unknown)]
            if unknown == listed.ids[:1] and len(listed.ids) > 1 and not listed.records:
                notes.append("If that is a heading, call it `id`.")
            place, _, line = listed.where(listed.ids.index(unknown[0])).rpartition(" ")
            raise unknown_ids(self._trained, dict.fromkeys(unknown, int(line)), place, " ".join(notes))


def _kinds(trained: Trained, features: EntityFeatures | None, entities: int) -> tuple[np.ndarray, np.ndarray]:
    """Each entity's kind, and whether a source of a kind pairs with a target of a kind."""
    if features and len(features.spaces) > 1:
        return features.kinds, trained.kinds_that_pair
    if not (trained.known and trained.kinds.any()):
        return np.zeros(entities, np.int8), np.ones((1, 1), bool)
    kinds, pairing = trained.kinds, np.ones((3, 3), bool)
    pairing[:2, :2] = False
    pairing[tuple(kinds[trained.known.pairs].T)] = True
    padded = np.pad(kinds, (0, entities - len(kinds)), constant_values=ANY_KIND)
    return padded, pairing if trained.directed else pairing | pairing.T
