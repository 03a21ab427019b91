"""Encoder names, and when two of them mean the same vectors."""

from collections.abc import Iterable

from ppiscale.errors import InputError, some
from ppiscale.features.entities import Space

UNNAMED = "unnamed"  # The encoder of vectors whose file does not name one.
FINGERPRINT = "#sha256="  # Joins a model folder's path to the digest of its files.


def split_fingerprint(encoder: str) -> tuple[str, str | None]:
    place, _, fingerprint = encoder.partition(FINGERPRINT)
    return place, fingerprint or None


def same_space(one: Space, other: Space) -> bool:
    """A model folder is known by its content, so it may move."""
    names = [split_fingerprint(space.encoder)[1] or space.encoder for space in (one, other)]
    return one.width == other.width and names[0] == names[1]


def describe(space: Space) -> str:
    return f"{space.encoder} (width {space.width})"


def distinct_spaces(spaces: Iterable[Space]) -> list[Space]:
    """The first of each, and so one for each kind of entity."""
    distinct: list[Space] = []
    for space in spaces:
        if not any(same_space(space, each) for each in distinct):
            distinct.append(space)
    if len(distinct) > 2:
        raise InputError(
            f"A network has at most two kinds of entity, but these have {some(map(describe, distinct))}. "
            "Use one encoder for each kind."
        )
    return distinct
