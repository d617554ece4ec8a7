"""The pieces of a model that operations and readouts apply by themselves, during one job."""

from functools import cache, partial
from typing import Any

import torch
from jaxtyping import Float, Int

from pytest_claims.errors import ClaimsError
from pytest_claims.models import matrices
from pytest_claims.models.hooks import FINAL
from pytest_claims.models.loading.weights import Weights

TOKENS_CONVERTED_AT_ONCE = 8192
PLAIN_HEAD = "head"  # in `sound_parts`: whether the logits are one matrix, a scale and a cap


class Parts:
    def __init__(self, weights: Weights) -> None:
        self.weights = weights
        self.checked_in_this_job: set[int] = set()
        self.into_heads = cache(partial(matrices.into_heads, weights))
        self.norm = cache(partial(_norm, weights))
        self._constants: dict[tuple[int, str], torch.Tensor] = {}
        self._head = weights.bridge.unembed.original_component

    def head_constants(self, layer: int, name: str) -> Float[torch.Tensor, "head d_head"]:
        """What q, k or v is where the normalised stream is zero."""
        if (layer, name) not in self._constants:
            from_norm = self.norm(layer, "ln1").bias @ self.into_heads(layer, name).float()
            bias = matrices.head_bias(self.weights, layer, name).detach()
            self._constants[layer, name] = from_norm + bias
        return self._constants[layer, name]

    def out_of_heads(self, layer: int) -> Float[torch.Tensor, "head d_head d_model"]:
        return matrices.out_of_heads(self.weights, layer).float()

    def final_norm(self, rows: torch.Tensor) -> torch.Tensor:
        rows = rows.to(self._head.weight)
        return matrices.norm_module(self.weights, None)(rows[None])[0]

    def logits(self, final: Float[torch.Tensor, "token d_model"]) -> torch.Tensor:
        head, final = self._head, final.to(self._head.weight.device)
        if not self.weights.sound_parts.get(PLAIN_HEAD, True):
            return self._by_the_model(final)
        if head.weight.dtype == torch.float32:
            return self._finished(head(final))
        # Half precision has too few values to rank a vocabulary's logits.
        parts = head.weight.split(TOKENS_CONVERTED_AT_ONCE)
        products = torch.cat([final.float() @ part.float().T for part in parts], dim=1)
        return self._finished(products + head.bias)

    def chosen_logits(
        self, final: torch.Tensor, tokens: Int[torch.Tensor, "token choice"]
    ) -> Float[torch.Tensor, "token choice"]:
        head, final = self._head, final.to(self._head.weight.device)
        if not self.weights.sound_parts.get(PLAIN_HEAD, True):
            return self.logits(final).gather(1, tokens.to(final.device))
        products = head.weight[tokens].float() * final[:, None].float()
        return self._finished(products.sum(-1) + head.bias[tokens])

    def check_finite(self, where: str, values: torch.Tensor) -> None:
        if values.is_floating_point() and not values.isfinite().all():
            raise ClaimsError(
                f"Model {self.weights.id} gave a NaN or an infinite value at {where}, in "
                f"{self.weights.id.dtype}. Check its weights and the size of any edit."
            )

    def _finished(self, products: torch.Tensor) -> torch.Tensor:
        architecture = self.weights.architecture
        scale, cap = architecture.logit_scale, architecture.logit_cap
        logits = products if scale == 1 else products * scale
        return logits if cap is None else cap * torch.tanh(logits / cap)

    def _by_the_model(self, final: torch.Tensor) -> torch.Tensor:
        """One token's forward, in which the unembedding is handed these rows."""
        weights, given = self.weights, final[None].to(self.weights.dtype)
        with weights.hook_points[FINAL].register_forward_hook(lambda *_: given):
            token = torch.zeros(1, 1, dtype=torch.long, device=weights.device)
            return weights.bridge.original_model(token, use_cache=False).logits[0].float()


def _norm(weights: Weights, layer: int | None, name: str = "ln_final") -> Any:
    held = next(matrices.norm_module(weights, layer, name).parameters(), None)
    device = weights.device if held is None else held.device
    read = matrices.read_norm(weights, layer, name)
    vectors = {key: torch.tensor(read[key], device=device) for key in ("gain", "bias")}
    return matrices.as_norm(read | vectors)
