"""Scores pairs from a fitted model's arrays, with each entity's part computed once."""

import numpy as np
import torch
from torch import Tensor

from ppiscale.models.cazi.head import PairHead, Shape
from ppiscale.models.cazi.student import Student
from ppiscale.models.cazi.surroundings import ROLES, Lookalikes, Surroundings
from ppiscale.models.linear import KernelRidge
from ppiscale.models.protocol import State
from ppiscale.models.weights import part_of, seeded, with_weights
from ppiscale.settings.cazi import CaziSettings

PAIRS_AT_ONCE = 2048  # so that a batch stays in the processor's cache


class Scorer:
    """A pair whose ends both have training edges goes to the teacher's head; any other, to the student's."""

    def __init__(self, state: State, cazi: CaziSettings, shape: Shape, codes: np.ndarray) -> None:
        """`codes`: of the fitted entities, then of new ones."""
        self._shape, self._codes = shape, torch.from_numpy(codes)
        with seeded(0):
            head = with_weights(PairHead(cazi, shape, cazi.latent), state, "head")
            student = with_weights(Student(cazi, shape), state, "student")

        def for_all(name: str, axis: int = 0) -> Tensor:
            """With zeros for the new entities."""
            padding = [(0, (len(codes) - size) * (at == axis)) for at, size in enumerate(state[name].shape)]
            return torch.from_numpy(np.pad(state[name], padding))

        accounts, connected = for_all("accounts"), for_all("around.connected")
        new, inputs, guesses = ~connected, codes[~connected.numpy()], torch.zeros_like(accounts)
        if cazi.student == "kernel":
            inputs = KernelRidge(**part_of(state, "ridge"))(inputs)
        guesses[new] = student.guess(torch.from_numpy(inputs))
        vectors, profile = student.ends(guesses, accounts, new)
        candidates = for_all("candidates") if "candidates" in state else connected  # from shards, only some
        positions, lookalikes = for_all("around.positions", 1), Lookalikes(self._codes, candidates, new & cazi.paths)
        partners = for_all("around.partners", axis=1)
        alone = new & ~partners.any((0, 2))  # the others have partners in the context
        for role in positions:
            role[alone] = lookalikes.mean(role, alone)
        self._around = Surroundings(
            connected=connected,
            profile=profile,
            partners=partners,
            positions=positions,
            path_weights=torch.tensor(state["around.path_weights"]),
        )
        self._routes = {True: (head, accounts[:, : cazi.latent]), False: (student.head, vectors)}

    def __call__(self, pairs: np.ndarray) -> np.ndarray:
        ends = torch.from_numpy((pairs if self._shape.directed else np.sort(pairs, axis=1)).astype(np.int64))
        log_odds, both = torch.empty(len(ends), self._shape.outputs), self._around.connected[ends].all(1)
        for route, (head, vectors) in self._routes.items():
            for rows in (both == route).nonzero()[:, 0].split(PAIRS_AT_ONCE):
                source, target = (
                    self._around.known(vectors.index_select(0, end), self._codes, end, role)
                    for role, end in zip(ROLES, ends[rows].T, strict=True)
                )
                log_odds[rows] = head.log_odds(head(source, target, self._around.path_weights))
        return log_odds.numpy()
