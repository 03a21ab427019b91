"""Scores pairs from a fitted model's arrays. An entity's part is computed once, when a pair first needs it."""

from collections.abc import Iterator
from functools import cached_property

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from ppiscale.features.entities import EntityFeatures
from ppiscale.models.cazi.head import PairHead, Shape
from ppiscale.models.cazi.student import END_WIDTH, Student
from ppiscale.models.cazi.surroundings import ENTITIES_AT_ONCE, ROLES, End, Surroundings, closest
from ppiscale.models.linear import KernelRidge, SequenceCode
from ppiscale.models.protocol import State
from ppiscale.models.weights import part_of, seeded, with_weights
from ppiscale.settings.cazi import CaziSettings

PAIRS_AT_ONCE = {"cpu": 2048, "cuda": 1 << 17}  # on a CPU, a batch stays in the cache
CPU = torch.device("cpu")


class Scorer:
    """A pair whose ends both have training edges goes to the teacher's head; any other, to the student's."""

    def __init__(
        self, state: State, cazi: CaziSettings, features: EntityFeatures, device: torch.device, kept: State
    ) -> None:
        """`features`: of the fitted entities, then of new ones. `kept`: shared by all scorers of this `state`."""
        self._kept = kept
        self.shape, self._state, self._cazi, self._features = Shape.load(state["shape"]), state, cazi, features
        with seeded(0):
            head = with_weights(PairHead(cazi, self.shape, cazi.latent), state, "head").to(device)
            self._student = with_weights(Student(cazi, self.shape), state, "student").to(device)

        def for_all(name: str, axis: int = 0) -> Tensor:
            """With zeros for the new entities."""
            padding = [(0, (len(features) - size) * (at == axis)) for at, size in enumerate(state[name].shape)]
            return torch.from_numpy(np.pad(state[name], padding)).to(device)

        def blank(width: int) -> Tensor:
            return torch.empty(len(features), width, device=device)

        self._accounts, self._codes, self._vectors = for_all("accounts"), blank(self.shape.code), blank(END_WIDTH + 1)
        self._coded, self._described = torch.zeros(2, len(features), dtype=torch.bool, device=device)
        self.around = Surroundings(
            connected=for_all("around.connected"),
            profile=blank(self.shape.profile(cazi)),
            partners=for_all("around.partners", axis=1),
            positions=for_all("around.positions", axis=1),
            path_weights=torch.tensor(state["around.path_weights"], device=device),
        )
        # From shards, only some of the connected entities may be lookalikes.
        self._candidates = for_all("candidates") if "candidates" in state else self.around.connected
        self._routes = {True: (head, self._accounts[:, : cazi.latent]), False: (self._student.head, self._vectors)}

    def __call__(self, pairs: np.ndarray) -> np.ndarray:
        return self.exact(torch.from_numpy(pairs.astype(np.int64)).to(self._codes.device)).cpu().numpy()

    def exact(self, ends: Tensor) -> Tensor:
        """Log-odds [pairs, outputs] of int64 [pairs, 2]."""
        ends = ends if self.shape.directed else torch.stack(ends.aminmax(dim=1), dim=1)
        self.describe(ends)
        log_odds, both = self._codes.new_empty(len(ends), self.shape.outputs), self.around.connected[ends].all(1)
        for taught, (head, _) in self._routes.items():
            for rows in (both == taught).nonzero()[:, 0].split(PAIRS_AT_ONCE[ends.device.type]):
                source, target = (self.end(taught, end, role) for role, end in zip(ROLES, ends[rows].T, strict=True))
                log_odds[rows] = head.log_odds(head(source, target, self.around.path_weights))
        return log_odds

    def block(self, output: int, sources: Tensor, targets: Tensor) -> Tensor:
        strips = sources.split(max(8 * PAIRS_AT_ONCE[sources.device.type] // len(targets), 1))
        columns = [self.exact(torch.cartesian_prod(some, targets))[:, output].clone() for some in strips]
        return torch.cat(columns).view(len(sources), len(targets))

    def end(self, taught: bool, entities: Tensor, role: int) -> End:
        """Of described entities, as the teacher's head reads them, or else the student's."""
        return self.around.known(self._routes[taught][1].index_select(0, entities), self._codes, entities, role)

    def describe(self, entities: Tensor) -> None:
        """Computes the parts of those that have none yet."""
        around = self.around
        for some in _first_met(entities, self._described):
            self._encode(some)
            new, accounts = ~around.connected[some], self._accounts[some]
            inputs, guesses = self._codes[some[new]], torch.zeros_like(accounts)
            if self._cazi.student == "kernel":
                inputs = torch.from_numpy(KernelRidge(**part_of(self._state, "ridge"))(inputs.cpu().numpy()))
            guesses[new] = self._student.guess(inputs.to(accounts.device))
            self._vectors[some], around.profile[some] = self._student.ends(guesses, accounts, new)
            alone = some[new & ~around.partners[:, some].any((0, 2))]  # the others have partners in the context
            if self._cazi.paths and len(alone):
                known, unit = self._known
                nearest, weights = closest(F.normalize(self._codes[alone]) @ unit)
                for role in around.positions:
                    role[alone] = F.embedding_bag(known[nearest], role, per_sample_weights=weights, mode="sum")

    def _encode(self, entities: Tensor) -> None:
        code = SequenceCode(**part_of(self._state, "code"))
        for some in _first_met(entities, self._coded):
            self._codes[some] = torch.from_numpy(code(self._features[some.cpu().numpy()])).to(some.device)

    @cached_property
    def _known(self) -> tuple[Tensor, Tensor]:
        """The entities that may be lookalikes, and their codes as unit columns."""
        known = self._candidates.nonzero()[:, 0]
        if "unit" not in self._kept:
            self._encode(known)
            self._kept["unit"] = F.normalize(self._codes[known]).cpu().numpy()
        return known, torch.tensor(self._kept["unit"], device=known.device).T


def _first_met(entities: Tensor, met: Tensor) -> Iterator[Tensor]:
    """In batches, those not yet marked in `met` (bool [entities]). Each is marked once it has been dealt with."""
    if len(fresh := entities[~met[entities]].unique()):
        for some in fresh.split(ENTITIES_AT_ONCE):
            yield some
            met[some] = True
