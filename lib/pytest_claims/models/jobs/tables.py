"""An edit's values and positions, for each prompt of a job."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import xxhash
from jaxtyping import Float

from pytest_claims.models.places import Columns


@dataclass(frozen=True, eq=False)
class Table:
    """`position` counts those that the edit names. Many edits may share one array."""

    array: Float[np.ndarray, "#prompt #position #width"]
    columns: Columns | None = None  # those of the array that are meant, if not all


ZERO = Table(np.zeros((1, 1, 1), np.float32))


@dataclass(frozen=True, eq=False)
class Positions:
    by_prompt: dict[int, Sequence[int]]  # by the prompt's place in the job

    @cached_property
    def rows(self) -> dict[int, int]:
        """Each prompt's row in the tables of an edit at these positions."""
        return {place: row for row, place in enumerate(self.by_prompt)}

    def cache_key(self) -> str:
        return self._digest

    @cached_property
    def _digest(self) -> str:
        return xxhash.xxh3_128_hexdigest(repr(self.by_prompt).encode())
