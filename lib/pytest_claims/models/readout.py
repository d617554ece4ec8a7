"""The weights that carry a component's output to the logits, as plain arrays."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from jaxtyping import Float

from pytest_claims.errors import ClaimsError
from pytest_claims.models.job import Arrays

if TYPE_CHECKING:
    from pytest_claims.models.weights import Weights


@dataclass(frozen=True)
class FinalNorm:
    """The norm before the unembedding: LayerNorm if `centres`, else RMSNorm."""

    gain: Float[np.ndarray, " d_model"]
    bias: Float[np.ndarray, " d_model"]
    eps: float
    centres: bool

    def centre(self, x: np.ndarray) -> np.ndarray:
        return x - x.mean(-1, keepdims=True) if self.centres else x

    def scale(self, x: np.ndarray) -> np.ndarray:
        """What the norm divides `x` by, with a last axis of length 1."""
        return np.sqrt(np.mean(self.centre(x) ** 2, axis=-1, keepdims=True) + self.eps)

    def __call__(self, x: np.ndarray) -> np.ndarray:
        return self.centre(x) / self.scale(x) * self.gain + self.bias


def read_unembedding(weights: "Weights") -> Arrays:
    head = weights.bridge.unembed.original_component
    return {"rows": _array(head.weight), "bias": _array(head.bias)}


def read_final_norm(weights: "Weights") -> Arrays:
    """Probes the norm itself, since architectures store its gain in different ways."""
    import torch

    signs = torch.ones(weights.architecture.d_model, device=weights.device)
    signs[::2] = -1
    probes = torch.stack([0 * signs, 1024 * signs, signs.abs()]).to(weights.dtype)
    with torch.no_grad():
        bias, spread, constant = _array(weights.bridge.ln_final(probes[None])[0])
    return {
        "gain": (spread - bias) * _array(signs),
        "bias": bias,
        "eps": np.array([weights.bridge.cfg.eps]),
        "centres": np.array([np.allclose(constant, bias, atol=1e-3)]),
    }


def read_head_outputs(weights: "Weights") -> Arrays:
    if any("ln1_post" in block.submodules for block in weights.blocks):
        raise ClaimsError(
            f"Model {weights.id} normalises its attention's output, so a head's contribution to "
            "the residual stream is not a fixed linear map of its z."
        )
    return {"W_O": np.stack([_array(block.attn.W_O) for block in weights.blocks])}


def _array(tensor: Any) -> np.ndarray:
    return tensor.detach().float().cpu().numpy().copy()
