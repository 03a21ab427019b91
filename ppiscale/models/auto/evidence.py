"""All that is known of entities, seen or new, and from it the numbers that describe a pair."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
from scipy import sparse

from ppiscale.features.entities import EntityFeatures
from ppiscale.models.auto import loops
from ppiscale.models.auto.kernel import PairKernel
from ppiscale.models.auto.steps import KINDS, interleaved, lookalikes
from ppiscale.models.linear import KernelRidge, SequenceCode
from ppiscale.models.protocol import State
from ppiscale.models.weights import named, part_of

NARROW, COARSE = 192, 8  # leading axes: of a code, for the low-rank kernel; of a position, for large communities
MIRRORED_DOTS = [0, 1, 3, 2, 4, 5, 7, 6, 8, 9]  # where each of `Evidence.sides` stands when the ends change places


class Codes(NamedTuple):
    """Unit rows."""

    wide: np.ndarray  # float32 [entities, kinds * width]
    narrow: np.ndarray

    @classmethod
    def of(cls, code: SequenceCode, features: EntityFeatures) -> Self:
        return cls.split(softly_unit(code(features), 1e-6), len(code.axes))

    @classmethod
    def split(cls, wide: np.ndarray, kinds: int) -> Self:
        leading = wide.reshape(len(wide), kinds, -1)[..., :NARROW]
        return cls(wide, softly_unit(leading.reshape(len(wide), -1), 1e-6))


class Inputs(NamedTuple):
    """What a combiner reads of pairs."""

    group: np.ndarray  # int [pairs]; see `Evidence.group`
    shared: np.ndarray  # float32 [pairs, columns]: walks, dots, the source's summary, the target's
    by_layer: np.ndarray  # float32 [pairs, layers, columns]: walks, the kernel, the source's profile, the target's


@dataclass(frozen=True)
class Evidence:
    shared: State
    tables: State  # each with a row for every entity
    steps: sparse.csr_array  # [entities * kinds, fitted entities]
    code: SequenceCode
    codes: Codes

    def save(self) -> State:
        steps = {"data": self.steps.data, "indices": self.steps.indices, "indptr": self.steps.indptr}
        return named("shared", self.shared) | named("tables", self.tables) | named("steps", steps)

    @classmethod
    def load(cls, state: State, code: SequenceCode, codes: Codes) -> Self:
        """Checks all that the compiled loops take on trust."""
        shared, steps, entities = part_of(state, "shared"), part_of(state, "steps"), len(codes.wide)
        matrix = sparse.csr_array(
            (steps["data"], steps["indices"], steps["indptr"]), (len(steps["indptr"]) - 1, entities)
        )
        evidence, rows = cls(shared, part_of(state, "tables"), matrix, code, codes), part_of(shared, "rows")
        matrix.check_format()
        sparse.csr_array((rows["weights"][:, 0], rows["ends"], rows["starts"]), (entities, entities)).check_format()
        sound = matrix.shape[0] == entities * evidence.kinds and evidence.channels > 0
        sound &= evidence.tables["layers"].shape[:2] == (entities, len(shared["shares"]))
        sound &= all(left.shape == right.shape and len(left) == entities for left, right in evidence.sides)
        if kernel := evidence.kernel:
            sound &= kernel.support.shape[1:] == (2,) and kernel.weights.shape[1:] == shared["shares"].shape
            sound &= bool(np.isin(kernel.support, range(len(kernel.ends))).all())
        if not sound:
            raise ValueError("its arrays do not fit each other")
        return evidence

    def with_new(self, features: EntityFeatures) -> Self:
        new = Codes.of(self.code, features)
        codes = Codes(*map(np.concatenate, zip(self.codes, new, strict=True)))
        guesses, own = KernelRidge(**part_of(self.shared, "ridge"))(new.wide), np.arange(len(self), len(codes.wide))
        facts, (roles, rank) = self.shared["facts"].shape[1], self.tables["place"].shape[1:]
        means = self.channels - self.directed  # over partners and, if they are evidence, over negatives
        shapes = {"facts": (facts,), "positions": (roles, rank), "reach": self.tables["reach"].shape[1:]}
        blank = {name: np.zeros((len(own), *shape), np.float32) for name, shape in shapes.items()}
        blank |= {"seen": np.zeros(len(own), bool), "means": np.zeros((len(own), means, facts), np.float32)}
        nowhere = [sparse.csr_array((len(own), len(self)), dtype=np.float32)] * (1 + roles)
        tables, steps = described(self.shared, codes, own, guesses, blank, nowhere)
        tables = {name: np.concatenate([self.tables[name], table]) for name, table in tables.items()}
        return replace(self, tables=tables, steps=sparse.vstack([self.steps, steps], "csr"), codes=codes)

    def __len__(self) -> int:
        return len(self.tables["seen"])

    @property
    def directed(self) -> bool:
        return bool(self.shared["directed"][0])

    @property
    def kinds(self) -> int:
        return len(KINDS) - (not self.directed)

    @property
    def channels(self) -> int:
        """Those before the layers'."""
        return int(self.shared["rows.weights"].shape[1] - len(self.shared["shares"]))

    @cached_property
    def open_walks(self) -> np.ndarray:
        """float32 [kinds, kinds, channels]: 0 for a walk that is the pair's own row, which no test pair has."""
        opened = np.ones((self.kinds, self.kinds, self.channels), np.float32)
        opened[0, 0, : self.channels - self.directed] = 0
        return opened

    @cached_property
    def sides(self) -> list[tuple[np.ndarray, np.ndarray]]:
        """A source's and a target's table for each dot product."""
        tables, (wide, narrow), signs = self.tables, self.codes, self.shared["signs"]
        place, guess, coarse = tables["place"], tables["guess"], softly_unit(tables["place"][..., :COARSE], 0.05)
        sides = [
            (wide, wide),
            (tables["bridged"], narrow),
            (tables["reach"][:, 0], narrow),
            (narrow, tables["reach"][:, -1]),
            (coarse[:, 0] * signs[:COARSE], coarse[:, -1]),
            (place[:, 0] * signs, place[:, -1]),
            (guess[:, 0] * signs, place[:, -1]),
            (place[:, 0] * signs, guess[:, -1]),
            *((tables[name][:, 0], tables[name][:, -1]) for name in ("present", "active")),
        ]
        return [
            (np.ascontiguousarray(left, np.float32), np.ascontiguousarray(right, np.float32)) for left, right in sides
        ]

    @cached_property
    def kernel(self) -> PairKernel | None:
        return PairKernel(**arrays) if (arrays := part_of(self.shared, "kernel")) else None

    @cached_property
    def similarity(self) -> np.ndarray:
        assert self.kernel is not None
        return self.kernel.similarity(self.codes.wide)

    def inputs(self, pairs: np.ndarray) -> list[Inputs]:
        """Of int32 [pairs, 2], best sorted by source: as given and, unless directed, with the ends changed."""
        rows, tables, channels = part_of(self.shared, "rows"), self.tables, self.channels
        steps, shares = (self.steps.indptr, self.steps.indices, self.steps.data), self.shared["shares"]
        walks = loops.walks(pairs, self.kinds, *steps, rows["starts"], rows["ends"], rows["weights"])
        walks[:, 0, 0] *= np.pad(self.open_walks[0, 0], (0, len(shares)))
        weights = np.log1p(walks[..., :channels] / np.float32(loops.FAINT))  # [pairs, kinds, kinds, channels]
        dots = np.stack([loops.dots(left, right, pairs) for left, right in self.sides], axis=1)
        regressed = np.empty((len(pairs), len(shares), 0), np.float32)
        if kernel := self.kernel:
            regressed = (loops.gram(self.similarity, pairs, kernel.support, self.directed) @ kernel.weights)[..., None]

        orders = []
        for swap in (False, True)[: 2 - self.directed]:
            u, v = pairs.T[::-1] if swap else pairs.T
            between = [weights.swapaxes(1, 2), dots[:, MIRRORED_DOTS]] if swap else [weights, dots]
            shared = [between[0].reshape(-1, self.open_walks.size), between[1], *tables["summary"][[u, v]]]
            by_layer = loops.by_layer(walks, shares, regressed, tables["layers"], pairs, swap)
            orders.append(Inputs(self.group(u, v), np.hstack(shared), by_layer))
        return orders

    def group(self, sources: np.ndarray, targets: np.ndarray) -> np.ndarray:
        """2 if the source was seen, plus 1 if the target was."""
        return np.asarray(2 * self.tables["seen"][sources] + self.tables["seen"][targets])


def described(
    shared: State, codes: Codes, own: np.ndarray, guesses: np.ndarray, graph: State, steps: list[sparse.csr_array]
) -> tuple[State, sparse.csr_array]:
    """The tables and steps of the entities `own`, from what their sequences suggest and what the graph says of them."""
    known, seen, roles = shared["facts"], graph["seen"][:, None, None], graph["positions"].shape[1]
    alike, closeness = lookalikes(codes.wide, own, shared["candidates"], len(known))
    guessed, positions = np.split(guesses, [known.shape[1]], axis=1)
    accounts = [graph["facts"], guessed, *(step @ known for step in alike), *graph["means"].swapaxes(0, 1)]
    layers = len(shared["shares"])
    profiles, extras = np.split(np.stack(accounts, axis=1), [3 * roles * (1 + layers)], axis=2)
    profiles = profiles.reshape(len(own), -1, 1 + layers)  # [entities, accounts * (degree, any, share) * roles, ...]
    over_layers = profiles[..., 1:].sum(axis=2) / max(layers, 1)
    summary = [profiles[..., 0], over_layers[:, : None if layers else 0], extras.reshape(len(own), -1), closeness]
    best = np.where(seen, profiles[:, : 2 * roles, 1:], profiles[:, 3 * roles : 5 * roles, 1:]).clip(0)
    guess = softly_unit(positions.reshape(len(own), roles, -1), 0.02)
    tables = {
        "summary": np.hstack(summary),
        "layers": profiles[..., 1:].mT,
        "bridged": codes.narrow[own] @ shared["bridge"],
        "reach": graph["reach"],
        "guess": guess,
        "place": np.where(seen, graph["positions"], guess),
        "present": best[:, roles:],
        "active": best[:, :roles] / (shared["totals"] + 1) ** 0.25,
    }
    itself = sparse.eye_array(len(codes.wide), len(known), dtype=np.float32, format="csr")[own]
    tables = {name: np.ascontiguousarray(table, np.float32) for name, table in tables.items()}
    return tables | {"seen": graph["seen"]}, interleaved([itself, *alike, *steps])


def softly_unit(rows: np.ndarray, least: float) -> np.ndarray:
    """Rows much longer than `least` get length 1. Much shorter ones are noise, and stay short."""
    return np.asarray(rows / (np.linalg.norm(rows, axis=-1, keepdims=True) + np.float32(least)))
