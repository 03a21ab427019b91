"""Arithmetic on log-odds."""

from collections.abc import Callable
from typing import Any


def both_log_odds(first: Any, given: Any, logaddexp: Callable[[Any, Any], Any]) -> Any:
    """Of two events, from the first's and the second's given the first: the odds are 1 / (1/a + 1/g + 1/ag)."""
    return -logaddexp(logaddexp(-first, -given), -first - given)
