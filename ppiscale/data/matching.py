"""Which records of sequence or feature files an entity's id may mean."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import cached_property
from itertools import permutations

_DECORATED = re.compile(
    r"(?:(?i:uniprotkb|uniprot|chembl|drugbank|refseq|ensembl|string):)?"
    r"(?:(?P<taxon>\d+)\.(?=[A-Za-z]))?"
    r"(?:(?P<versioned>ENS[A-Z]*\d{11}|[NXYW][PMR]_\d+)\.(?P<version>\d+)|(?P<plain>.+))",
    re.DOTALL,
)


def _parts(name: str) -> tuple[str, str | None, str | None]:
    """`9606.ENSP00000000233.4` is (`ENSP00000000233`, `9606`, `4`)."""
    found = _DECORATED.fullmatch(name) if "." in name or ":" in name else None
    return (found["versioned"] or found["plain"], found["taxon"], found["version"]) if found else (name, None, None)


def _agree(one: str | None, other: str | None) -> bool:
    return one is None or other is None or one == other


class Names:
    """An index of records by their ids and their other names. A record is its position in `ids`."""

    def __init__(self, ids: Sequence[str], aliases: Iterable[Sequence[str]]) -> None:
        self._ids, self._aliases = ids, list(aliases)
        self._by_id: dict[str, list[int]] = defaultdict(list)
        for record, own in enumerate(ids):
            self._by_id[own].append(record)

    @cached_property
    def _by_core(self) -> dict[str, list[tuple[int, str | None, str | None]]]:
        by_core = defaultdict(list)
        for record, (own, others) in enumerate(zip(self._ids, self._aliases, strict=True)):
            for name in (own, *others):
                core, taxon, version = _parts(name)
                by_core[core].append((record, taxon, version))
        return by_core

    def find(self, name: str) -> list[int]:
        """The records with this very id; failing that, all with such a name, give or take its taxon or version."""
        if name in self._by_id:
            return self._by_id[name]
        core, taxon, version = _parts(name)
        similar = self._by_core.get(core, ())
        return sorted({record for record, *own in similar if _agree(taxon, own[0]) and _agree(version, own[1])})

    def in_other_case(self, names: Iterable[str]) -> list[str]:
        """Those names that only letter case keeps from matching. Case tells species apart, so this is only a hint."""
        known = {core.casefold() for core in self._by_core}
        return [name for name in names if not self.find(name) and _parts(name)[0].casefold() in known]

    def through(self, columns: Sequence[Sequence[str]], wanted: Sequence[str]) -> dict[str, list[int]]:
        """The records of wanted ids by a mapping table, read between the two columns that match the most of them."""
        by_core = defaultdict(list)
        for name in wanted:
            core, taxon, _ = _parts(name)
            by_core[core].append((name, taxon))
        best: dict[str, set[int]] = {}
        for origins, targets in permutations(columns, 2):
            found = defaultdict(set)
            for origin, target in zip(origins, targets, strict=True):
                core, taxon, _ = _parts(origin)
                for name, own_taxon in by_core.get(core, ()):
                    if _agree(taxon, own_taxon) and (records := self.find(target)):
                        found[name].update(records)
            best = max(best, found, key=len)
        return {name: sorted(records) for name, records in best.items()}
