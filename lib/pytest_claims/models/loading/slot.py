"""The one place in a process that holds weights."""

import ctypes
import gc
import platform
from typing import TYPE_CHECKING

lazy import psutil
lazy import torch

from pytest_claims.errors import ClaimsError
from pytest_claims.models.loading.identity import WeightsId

if TYPE_CHECKING:
    from pytest_claims.models.loading.weights import Weights

GROWTH_BYTES = 320 * 2**20


class Slot:
    def __init__(self) -> None:
        self._weights: Weights | None = None
        self._resident_when_tidied = 0

    def holds(self, weights_id: WeightsId) -> bool:
        return self._weights is not None and self._weights.loaded_key == weights_id.loaded_key

    def get(self, weights_id: WeightsId) -> "Weights":
        from pytest_claims.models.checks import check_logits
        from pytest_claims.models.loading.weights import Weights

        if self._weights is None or not self.holds(weights_id):
            self.check_untouched()
            self.clear()
            with torch.inference_mode(False):  # or no gradient could pass through them
                weights = Weights(weights_id)
            check_logits(weights)
            self._weights = weights
        return self._weights

    def clear(self) -> None:
        if self._weights is not None:
            self._weights = None
            gc.collect()  # a bridge is full of cycles, and the next model needs its memory
            _return_freed_memory()

    def tidy(self) -> None:
        """Between pieces of work. A process that has measured nothing has little to give back."""
        if self._weights is not None:
            _return_freed_memory()
            self._resident_when_tidied = _resident_bytes()

    def tidy_if_grown(self) -> None:
        """Like jobs reuse each other's memory, and would only have to fetch it again."""
        if _resident_bytes() > self._resident_when_tidied + GROWTH_BYTES:
            self.tidy()

    def check_untouched(self) -> None:
        if self._weights is not None and (change := self._weights.change_since_lent()):
            name = str(self._weights.id)
            self.clear()
            raise ClaimsError(
                f"The shared bridge of {name} {change}, which would corrupt later measurements. "
                "Edit with `variants=`. Take off a hook of your own before the next call of the "
                "model, as `with model.bridge.hooks(...)` does around calls of the bridge itself. "
                "Load your own copy to change weights."
            )


def _resident_bytes() -> int:
    return psutil.Process().memory_info().rss


def _return_freed_memory() -> None:
    """glibc keeps what is freed between live blocks, which adds up over a long run."""
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).malloc_trim(0)


SLOT = Slot()
