"""What all evidence has in common, and the two kinds that have no interval."""

from typing import Any, Self

import numpy as np

from pytest_claims.errors import ClaimsError
from pytest_claims.stats.inputs import Range, as_number, as_rows


class Evidence:
    """What a claim measured, reduced to the numbers that its verdict depends on."""

    n: int | None = None  # observations
    clusters: int | None = None
    estimate: float
    _stored: tuple[str, ...]  # the attributes from which all others follow

    def to_json(self) -> dict[str, Any]:
        fields = {name: np.asarray(getattr(self, name)).tolist() for name in self._stored}
        return {"kind": type(self).__name__.lower(), **fields}

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> Self:
        evidence = cls.__new__(cls)
        for name in cls._stored:
            value = stored[name]
            setattr(evidence, name, as_rows(value, name) if isinstance(value, list) else value)
        evidence._summarise()
        return evidence

    def _summarise(self) -> None:
        """Set what follows from the stored attributes."""
        raise NotImplementedError

    def __repr__(self) -> str:
        return f"{type(self).__name__}(estimate={self.estimate:.4g}, n={self.n})"


class Sampled(Evidence):
    """Evidence from sampled clusters, which gives an interval."""

    clusters: int
    limits: Range | None = None  # the values that the estimate can take
    range_guessed = False  # the limits come from the look of the data alone

    def interval(self, alpha: float, growth: float = 1) -> Range:
        """Two-sided at 1 - alpha, as if with `growth` times the clusters. May be Undecidable."""
        raise NotImplementedError


class Null(Evidence):
    """An observed value against draws from its null distribution, for a `Significant` claim.

    `alternative` is the side that counts as extreme: "greater" or "less". If the draws list
    every permutation, leave out the observed one.
    """

    _stored = ("observed", "draws", "alternative")

    def __init__(self, observed: Any, draws: Any, *, alternative: str = "greater") -> None:
        if alternative not in ("greater", "less"):
            raise ClaimsError(f'Null\'s alternative is "greater" or "less", not {alternative!r}.')
        self.observed = as_number(observed, "Null's observed")
        self.draws = as_rows(draws, "Null's draws").astype(np.float64)
        self.alternative = alternative
        self._summarise()

    def _summarise(self) -> None:
        self.estimate = as_number(self.observed, "Null's observed")
        excess = (self.draws - self.observed) * {"greater": 1, "less": -1}[self.alternative]
        # A draw that equals the observed value but for float32 rounding is a tie, so it counts.
        extreme = int((excess >= -1e-6 * abs(self.observed)).sum())
        self.p_value = (1 + extreme) / (1 + len(self.draws))


class Exact(Evidence):
    """A value for which nothing was sampled, such as a property of the weights."""

    _stored = ("value",)

    def __init__(self, value: Any) -> None:
        self.value = as_number(value, "Exact's value")
        self._summarise()

    def _summarise(self) -> None:
        self.estimate = as_number(self.value, "Exact's value")
