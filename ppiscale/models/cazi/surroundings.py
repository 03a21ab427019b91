"""What a graph says of each entity without any learning, for the pair head to read beside the learned vectors."""

from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional as F

from ppiscale.models.objective import Data

ROLES = (0, -1)  # of a pair's source and target
LOOKALIKES, SHARPNESS, ENTITIES_AT_ONCE = 32, 10, 1024


class End(NamedTuple):
    """One end of each pair."""

    vector: Tensor  # [pairs, width], learned
    profile: Tensor  # [pairs, profile width]
    code: Tensor  # [pairs, code width]
    partners: Tensor  # [pairs, code width]
    position: Tensor  # [pairs, rank]


def closest(cosines: Tensor) -> tuple[Tensor, Tensor]:
    """From [entities, candidates], the columns of each entity's lookalikes and their weights."""
    cosine, at = cosines.topk(min(LOOKALIKES + 1, cosines.shape[1]))
    # The last one's weight is taken off all, so that it does not matter which of near-equals made the cut.
    closeness = (SHARPNESS * (cosine - 1)).exp()
    return at, F.normalize(closeness - closeness[:, -1:], p=1, eps=1e-5)


class Lookalikes(Data):
    """For each entity, the connected others with the nearest sequences."""

    nearest: Tensor  # int64 [entities, count]
    weights: Tensor  # [entities, count]

    def __init__(self, codes: Tensor, connected: Tensor, of: Tensor) -> None:
        """Only the entities `of` (bool [entities]) get any."""
        unit, candidates = F.normalize(codes), connected.nonzero()[:, 0]
        count, known = min(LOOKALIKES + 1, len(candidates)), unit[candidates].T
        nearest, weights = torch.zeros(len(codes), count, dtype=torch.int64), torch.zeros(len(codes), count)
        for some in of.nonzero()[:, 0].split(ENTITIES_AT_ONCE):
            at, weights[some] = closest((unit[some] @ known).masked_fill_(some[:, None] == candidates, -1))
            nearest[some] = candidates[at]
        super().__init__(nearest=nearest, weights=weights)

    def mean(self, values: Tensor, of: Tensor) -> Tensor:
        """[of, width] from [entities, width]"""
        if not values.shape[1]:  # without `cazi.paths`
            return values[of]
        return F.embedding_bag(self.nearest[of], values, per_sample_weights=self.weights[of], mode="sum")


class Surroundings(Data):
    """Roles are as source and as target in a directed network, and otherwise just one."""

    connected: Tensor  # bool [entities]
    profile: Tensor  # [entities, profile width]; see `degree_profile`
    partners: Tensor  # [roles, entities, code width]: the mean code of an entity's partners
    positions: Tensor  # [roles, entities, rank], among the graph's leading eigenvectors
    path_weights: Tensor  # [rank, 3]: turn the product of two positions into weighted counts of paths

    def known(self, vector: Tensor, codes: Tensor, entities: Tensor, role: int) -> End:
        tables = self.profile, codes, self.partners[role], self.positions[role]
        return End(vector, *(table.index_select(0, entities) for table in tables))

    def mixed(
        self,
        vector: Tensor,
        profile: Tensor,
        codes: Tensor,
        entities: Tensor,
        role: int,
        new: Tensor,
        alike: Lookalikes,
    ) -> End:
        """Where `new` (bool [pairs]), an entity has no partners, and stands where its lookalikes do."""
        end = self.known(vector, codes, entities, role)
        end.partners[new], end.position[new] = 0, alike.mean(self.positions[role], entities[new])
        return end._replace(profile=profile)
