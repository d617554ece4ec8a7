"""Self-repair: how much of a head's direct effect on the next token survives its ablation."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from jaxtyping import Float

from pytest_claims.errors import ClaimsError
from pytest_claims.models import (
    Ablate,
    Embed,
    Head,
    Model,
    PerPrompt,
    PromptsLike,
    Resid,
    Value,
    cached_measurement,
)

ByToken = Float[np.ndarray, "prompt head position"]


@dataclass(frozen=True)
class Repair:
    """In logits of the prompt's own next token, less the mean logit."""

    direct: ByToken  # what the head adds directly
    expected: ByToken  # the change in that when it is resampled
    frozen: ByToken  # the change in the logit, if the final norm keeps its scale
    actual: ByToken  # the change in the logit
    rank: ByToken  # the fraction of all tokens at which this head's direct effect is larger

    @property
    def total(self) -> ByToken:
        return self.actual - self.expected

    @property
    def by_components(self) -> ByToken:
        return self.frozen - self.expected

    @property
    def by_norm(self) -> ByToken:
        return self.actual - self.frozen


def self_repair(model: Model, prompts: PromptsLike, heads: Sequence[Sequence[Head]]) -> Repair:
    """Resample each of a prompt's `heads` alone, at every position, from the next prompt."""
    tokens, listed = model.tokens(prompts), [list(own) for own in heads]
    lengths = sorted({len(ids) for ids in tokens})
    if len(tokens) < 2 or len(lengths) > 1 or lengths[0] < 2:
        raise ClaimsError(
            "Expected two or more prompts of one length, and of two or more tokens, but found "
            f"{len(tokens)} with lengths {lengths}. Cut their token ids to one length."
        )
    if len(listed) != len(tokens) or len({len(own) for own in listed}) > 1 or not listed[0]:
        raise ClaimsError(
            f"Expected a list of equally many heads for each of {len(tokens)} prompts."
        )
    return Repair(*_self_repair(model, tokens, listed))


def value_biases(model: Model, heads: Sequence[Head]) -> dict[Head, Float[np.ndarray, " d_head"]]:
    """Each head's value for an input of zeros: the part of its `z` that no token changes."""
    values = [Value(head.layer, head.head) for head in heads]
    zeros = Ablate([Embed(), *map(Resid, range(model.n_layers))])
    read = model.activations([[0]], values, variants=[[zeros]])
    return {head: read[value][0, 0] for head, value in zip(heads, values, strict=True)}


@cached_measurement
def _self_repair(model: Model, tokens: list[list[int]], heads: list[list[Head]]) -> np.ndarray:
    distinct = list(dict.fromkeys(head for own in heads for head in own))
    last, norm, weights = Resid(model.n_layers - 1), model.final_norm, model.head_output_weights
    prompts, directions = [ids[:-1] for ids in tokens], _next_token_directions(model, tokens)

    read, biases = (
        model.activations(prompts, [*distinct, last], "all"),
        value_biases(model, distinct),
    )
    scale = norm.scale(read[last].astype(np.float64))[..., 0]
    logit = np.vecdot(read[last], directions) / scale
    donated = {head: np.roll(read[head], -1, axis=0) for head in distinct}
    by_head = {}
    for head in distinct:
        along = directions @ weights[head.layer, head.head].T / scale[..., None]
        direct = np.vecdot(read[head] - biases[head], along)
        larger = direct.size - np.searchsorted(np.sort(direct, axis=None), direct, "right")
        by_head[head] = [direct, np.vecdot(donated[head] - read[head], along), larger / direct.size]
    own = np.array([[[each[p] for each in by_head[h]] for h in row] for p, row in enumerate(heads)])

    variants = [
        [PerPrompt([Ablate(head, to=donated[head]) for head in turn])]
        for turn in zip(*heads, strict=True)
    ]
    finals = model.activations(prompts, last, "all", variants=variants)[last]
    dots = np.stack([np.vecdot(final, directions) for final in finals], axis=1)
    scales = np.stack([norm.scale(final.astype(np.float64))[..., 0] for final in finals], axis=1)
    frozen, actual = dots / scale[:, None] - logit[:, None], dots / scales - logit[:, None]
    return np.stack([own[:, :, 0], own[:, :, 1], frozen, actual, own[:, :, 2]])


def _next_token_directions(
    model: Model, tokens: list[list[int]]
) -> Float[np.ndarray, "prompt position d_model"]:
    """What reads each next token's logit, less the mean logit, from the scaled residual."""
    unembedding, norm = model.unembedding.T, model.final_norm
    rows = unembedding[np.array(tokens)[:, 1:]] - unembedding.mean(0, np.float64)
    return norm.centre(rows * norm.gain)
