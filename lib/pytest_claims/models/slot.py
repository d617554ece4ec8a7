"""The one place in a process that holds weights."""

import gc
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from pytest_claims.errors import ClaimsError
from pytest_claims.models.checkpoint import Checkpoint

if TYPE_CHECKING:
    from pytest_claims.models.weights import Weights


@dataclass(frozen=True)
class WeightsId:
    checkpoint: Checkpoint
    twin_seed: int | None
    device: str
    dtype: str

    @property
    def key(self) -> list[Any]:
        # Two hub repositories never share a commit unless they share their files.
        return [self.checkpoint.revision, self.twin_seed, self.device, self.dtype]

    def __str__(self) -> str:
        return self.checkpoint.name + ("" if self.twin_seed is None else " (untrained)")


class Slot:
    def __init__(self) -> None:
        self._weights: Weights | None = None

    def holds(self, weights_id: WeightsId) -> bool:
        return self._weights is not None and self._weights.id.key == weights_id.key

    def get(self, weights_id: WeightsId) -> "Weights":
        from pytest_claims.models.weights import Weights

        self.check_untouched()
        if self._weights is None or not self.holds(weights_id):
            self.clear()
            self._weights = Weights(weights_id)
        return self._weights

    def clear(self) -> None:
        if self._weights is not None:
            self._weights = None
            gc.collect()  # a bridge is full of cycles, and the next model needs its memory

    def check_untouched(self) -> None:
        if self._weights is not None and (change := self._weights.change_since_lent()):
            name = str(self._weights.id)
            self.clear()
            raise ClaimsError(
                f"The shared bridge of {name} {change}, which would corrupt later measurements. "
                "Use `variants=`, or `with model.bridge.hooks(...)` around calls of the bridge "
                "itself; load your own copy to change weights."
            )


SLOT = Slot()
