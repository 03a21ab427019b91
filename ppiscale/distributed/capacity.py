"""What the connected cluster can ever give. Ray itself waits without end for more than that."""

import sys
from collections.abc import Mapping

import ray
from ray._private.state import state  # the autoscaler's limits have no public reader; Ray Data reads them here too

UNLIMITED = -1


def room_for(cpus: float, gpus: float) -> int:
    """How many workers of that size fit: on the present nodes, or on all that the autoscaler may start."""
    present = sum(room_on(node["Resources"], cpus, gpus) for node in ray.nodes() if node["Alive"])
    config = state.get_cluster_config()
    possible = sum(
        room_on(group.resources, cpus, gpus) * (sys.maxsize if group.max_count == UNLIMITED else group.max_count)
        for group in (config.node_group_configs if config else ())
    )
    return max(present, possible)


def room_on(resources: Mapping[str, float], cpus: float, gpus: float) -> int:
    room = int(resources.get("CPU", 0) / cpus) if cpus else sys.maxsize
    if gpus:  # a fraction cannot span two cards
        cards = int(resources.get("GPU", 0))
        room = min(room, cards * int(1 / gpus) if gpus < 1 else int(cards / gpus))
    return room
