"""Between a model's parts and the plain arrays of its `State`."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import TYPE_CHECKING

import numpy as np

from ppiscale.models.protocol import State

if TYPE_CHECKING:
    from torch import nn


def named(part: str, arrays: Mapping[str, np.ndarray]) -> State:
    return {f"{part}.{name}": np.ascontiguousarray(array) for name, array in arrays.items()}


def part_of(state: State, part: str) -> State:
    return {name.removeprefix(f"{part}."): array for name, array in state.items() if name.startswith(f"{part}.")}


def weights_of(part: str, network: nn.Module) -> State:
    return named(part, {name: tensor.cpu().numpy() for name, tensor in network.state_dict().items()})


def with_weights[Network: nn.Module](network: Network, state: State, part: str) -> Network:
    import torch

    network.load_state_dict({name: torch.tensor(array) for name, array in part_of(state, part).items()})
    return network.eval().requires_grad_(False)


@contextmanager
def seeded(seed: int) -> Iterator[None]:
    """For drawing first weights, without touching the caller's random numbers."""
    import torch

    with torch.random.fork_rng([]):
        torch.default_generator.manual_seed(seed)
        yield
