"""A network, with the way to split it for any seed and contract."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, get_args

import numpy as np

from ppiscale.data.negatives import UnmetContractError
from ppiscale.data.network import Network, Rows
from ppiscale.data.splits import TRAIN, Assignment, Split, assign_connected, make_split, shares
from ppiscale.errors import InputError
from ppiscale.evaluation.findings import GIVEN, Finding
from ppiscale.features.entities import EntityFeatures
from ppiscale.settings.audit import AuditSettings
from ppiscale.settings.holdout import Contract

CONTRACTS: tuple[Contract, ...] = get_args(Contract)


@dataclass(frozen=True)
class Featured:
    network: Network
    features: EntityFeatures | None

    def only(self, wanted: np.ndarray, reason: str) -> Featured:
        """Only the `wanted` (bool [rows]) pairs and their entities; the other pairs are counted under `reason`."""
        network, lost = self.network, {reason: int((~wanted).sum())} if not wanted.all() else {}
        network = replace(network, rows=network.rows[wanted], dropped=network.dropped | lost)
        paired = network.rows.touches(len(network.entities))
        return Featured(network.keep(paired, reason), self.features and self.features[paired])


class Study:
    """Draws its first seed's splits at once, so that a contract that cannot be met stops a run before it starts."""

    def __init__(
        self,
        data: Featured,
        parts: Callable[[np.random.Generator], np.ndarray],
        contracts: Sequence[str],
        seeds: Sequence[int],
        optional: Sequence[str] = (),
    ) -> None:
        """`parts` gives each row's part. An `optional` contract that cannot be met is left out, with a finding."""
        self.network, self.features, self.seeds, self._parts = data.network, data.features, seeds, parts
        self.findings: list[Finding] = []
        self._first: dict[str, Split] = {}
        part = self._part(seeds[0])
        for contract in contracts:
            try:
                self._first[contract] = self._split(part, seeds[0], contract)
            except UnmetContractError as unmet:
                if contract not in optional:
                    cure = " Leave it out with --contracts." if contract != "random" and len(contracts) > 1 else ""
                    raise UnmetContractError(f"{unmet}{cure}") from None
                self.findings.append(Finding("contract", "note", f"{unmet} The contract is left out."))
        self.contracts = list(self._first)

    def splits(self) -> Iterator[tuple[int, str, Split]]:
        """Each seed's contracts share their edges, and differ only in their negatives."""
        while self._first:
            contract = next(iter(self._first))
            yield self.seeds[0], contract, self._first.pop(contract)
        for seed in self.seeds[1:]:
            part = self._part(seed)
            for contract in self.contracts:
                yield seed, contract, self._split(part, seed, contract)

    def _part(self, seed: int) -> np.ndarray:
        return self._parts(np.random.default_rng([seed, 0]))

    def _split(self, part: np.ndarray, seed: int, contract: str) -> Split:
        network, drawn = self.network, contract != GIVEN
        if drawn and network.has_own_negatives:
            network, part = replace(network, rows=network.rows.edges), part[network.rows.interacts]
        # A stream for each contract, so that a split does not depend on which others are asked for.
        stream = CONTRACTS.index(contract) if drawn else 0
        assignment = Assignment(part, np.full(len(network.entities), TRAIN, np.int8))
        try:
            split = make_split(network, assignment, True, np.random.default_rng([seed, 1 + stream]), CONTRACTS[stream])
            if drawn and any(2 * rows.interacts.sum() > len(rows) for rows in (split.train, split.val, split.test)):
                raise UnmetContractError("The network is too dense: it has fewer unobserved pairs than edges.")
        except UnmetContractError as unmet:
            raise UnmetContractError(f"The {contract} contract cannot be met with seed {seed}. {unmet}") from None
        return split


def protocol_study(data: Featured, settings: AuditSettings) -> Study:
    """The paper's protocol, and beside its contracts the file's own negatives, if it has any."""
    network, interacts = data.network, data.network.rows.interacts
    if not interacts.any():
        raise InputError("No pair that interacts is left to audit.")
    edges = replace(network, rows=network.rows.edges)

    def parts(rng: np.random.Generator) -> np.ndarray:
        part = np.empty(len(interacts), np.int8)
        part[interacts] = assign_connected(edges, settings.val_share, settings.test_share, rng).part
        part[~interacts] = shares(int((~interacts).sum()), settings.val_share, settings.test_share, rng)
        return part

    # Two-hop pairs never join two kinds, so that contract is not expected of such a network.
    across_kinds = (network.kinds[edges.rows.pairs].sum(axis=1) == 1).all()
    has_own = round(settings.test_share * (~interacts).sum()) > 0
    contracts = [GIVEN] * has_own + list(settings.contracts or CONTRACTS)
    return Study(
        data, parts, contracts, settings.seeds, optional=["two-hop"] if across_kinds and not settings.contracts else []
    )


def without_layers(network: Network) -> Network:
    """The audit asks only whether a pair interacts."""
    return replace(network, layers=(), rows=Rows(network.rows.pairs, network.rows.interacts[:, None]))


def describe(network: Network) -> dict[str, Any]:
    edges = int(network.rows.interacts.sum())
    return {
        "entities": len(network.entities),
        "edges": edges,
        "negatives": len(network.rows) - edges,
        "directed": network.directed,
        "layers": list(network.layers),
        "dropped": network.dropped,
    }
