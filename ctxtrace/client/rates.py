"""How often a behaviour occurred, and how far that can be trusted."""

from math import sqrt
from typing import NamedTuple

_Z = 1.96
"""The normal quantile for a 95% interval."""


class Rate(NamedTuple):
    """A count of the replies that showed a behaviour, out of those that came."""

    hits: int = 0
    total: int = 0

    def plus(self, other: "Rate") -> "Rate":
        return Rate(self.hits + other.hits, self.total + other.total)

    def minus(self, other: "Rate") -> "Rate":
        return Rate(self.hits - other.hits, self.total - other.total)

    @property
    def share(self) -> float:
        """From 0 to 1. With no reply it is 0."""
        return self.hits / self.total if self.total else 0.0

    @property
    def interval(self) -> tuple[float, float]:
        """Wilson's 95% interval for the true rate, sound even for few replies. With none it is 0 to 1."""
        if not self.total:
            return 0.0, 1.0
        middle = self.hits + _Z**2 / 2
        spread = _Z * sqrt(self.hits * (1 - self.share) + _Z**2 / 4)
        scale = self.total + _Z**2
        low = (middle - spread) / scale if self.hits else 0.0
        return low, (middle + spread) / scale if self.hits < self.total else 1.0
