"""Bounds: the values that a claim says its measure takes."""

import math
from dataclasses import asdict, dataclass
from numbers import Real
from typing import Any

from pytest_claims.errors import ClaimsError


def _store_as_floats(bound: "Bound") -> None:
    for name, value in vars(bound).items():
        if isinstance(value, bool) or not isinstance(value, Real) or not math.isfinite(value):
            raise ClaimsError(f"{type(bound).__name__} needs a finite number, but got {value!r}.")
        object.__setattr__(bound, name, float(value))


@dataclass(frozen=True)
class Above:
    """The measure is greater than `low`."""

    low: float
    high = math.inf

    def __post_init__(self) -> None:
        _store_as_floats(self)

    def __str__(self) -> str:
        return f"above {self.low:.12g}"


@dataclass(frozen=True)
class Below:
    """The measure is less than `high`."""

    high: float
    low = -math.inf

    def __post_init__(self) -> None:
        _store_as_floats(self)

    def __str__(self) -> str:
        return f"below {self.high:.12g}"


@dataclass(frozen=True)
class Within:
    """The measure lies strictly between `low` and `high`. This is how to claim "no effect"."""

    low: float
    high: float

    def __post_init__(self) -> None:
        _store_as_floats(self)
        if self.low >= self.high:
            raise ClaimsError(f"Within needs low < high, but got {self.low} and {self.high}.")

    def __str__(self) -> str:
        return f"within {self.low:.12g} to {self.high:.12g}"


@dataclass(frozen=True)
class Significant:
    """The observed value beats its null distribution. Such a claim is never falsified."""

    def __str__(self) -> str:
        return "significant"


Bound = Above | Below | Within | Significant

_KINDS = {kind.__name__.lower(): kind for kind in (Above, Below, Within, Significant)}


def bound_to_json(bound: Bound) -> dict[str, Any]:
    return {"kind": type(bound).__name__.lower(), **asdict(bound)}


def bound_from_json(stored: dict[str, Any]) -> Bound:
    limits = {name: value for name, value in stored.items() if name != "kind"}
    return _KINDS[stored["kind"]](**limits)
