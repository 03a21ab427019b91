"""L3-PPI: a pair is judged as a small graph of length-3 paths through learned, virtual proteins."""

from ppiscale.models.l3.head import L3Head
from ppiscale.models.l3.patterns import Patterns

__all__ = ["L3Head", "Patterns"]
