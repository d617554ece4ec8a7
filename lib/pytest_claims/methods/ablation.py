"""Knocking out heads and MLPs, beside random ones of like depth that each cluster draws afresh."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from jaxtyping import Float

from pytest_claims.accuracies import Accuracies
from pytest_claims.errors import ClaimsError
from pytest_claims.models import Ablate, At, Head, Mlp, Model, PerPrompt, cached_measurement
from pytest_claims.plans.bounds import Above
from pytest_claims.prompts import Prompts
from pytest_claims.results import Verdict
from pytest_claims.stats import Paired, judge

Sites = Sequence[Head | Mlp]
Replacement = Literal["mean", "zero", "resample", "last mean"]


@dataclass(frozen=True)
class KnockOut:
    """Accuracy on each prompt: as it is, without the chosen sites, and without random ones."""

    clean: Float[np.ndarray, " prompt"]
    chosen: Float[np.ndarray, " prompt"]
    random: Float[np.ndarray, " prompt"]


@dataclass(frozen=True)
class PositiveControl:
    """Accuracy with and without every site of a kind, and whether it fell by a clear 10 points."""

    clean: float
    ablated: float
    fired: bool

    def __str__(self) -> str:
        return f"ablating them all takes accuracy from {self.clean:.0%} to {self.ablated:.0%}"


def positive_control(
    model: Model, prompts: Prompts, sites: Sites, *, to: Replacement = "mean", at: At = "last"
) -> PositiveControl:
    """Whether an ablation can hurt at all. If not, a null result for a few sites says nothing."""
    next_prompts = prompts[np.roll(np.arange(len(prompts)), 1)]
    variants = [[], [Ablate(sites, _values(model, to, next_prompts), at, next_prompts)]]
    clean, ablated = model.answer_accuracy(prompts, variants=variants) == 1
    fall = judge(Paired(clean, ablated, clusters=prompts.clusters), Above(0.1))
    return PositiveControl(clean.mean(), ablated.mean(), fall.verdict == Verdict.SURVIVED)


def random_like(model: Model, sites: Sites, rng: np.random.Generator) -> list[Head | Mlp]:
    """For each site, another of its kind from the nearest layers that leave a choice of two.

    That is the same layer for a head, and a neighbouring one for an MLP. None is among `sites`.
    """
    sites = _checked(model, sites)
    taken, drawn = set(sites), []
    for site in sites:
        free = _nearest_free(model, site, taken)
        drawn.append(free[rng.integers(len(free))])
        taken.add(drawn[-1])
    return drawn


def random_controls(
    model: Model,
    sites: Sites,
    clusters: Sequence[Any],
    rng: np.random.Generator,
    *,
    to: Replacement = "mean",
    at: At = "last",
    source: Prompts | None = None,
) -> PerPrompt:
    """An edit that ablates `random_like(sites)`, drawn once for each cluster."""
    values = _values(model, to, source)
    drawn = {cluster: tuple(random_like(model, sites, rng)) for cluster in dict.fromkeys(clusters)}
    edits = {frozenset(own): Ablate(list(own), values, at, source) for own in drawn.values()}
    return PerPrompt([edits[frozenset(drawn[cluster])] for cluster in clusters])


def knock_out(
    model: Model,
    prompts: Prompts,
    sites: Sites,
    *,
    rng: np.random.Generator,
    to: Replacement = "mean",
    at: At = "last",
    source: Prompts | None = None,
    per_token: bool = False,
) -> KnockOut:
    """Ablate `sites` together, and as many random ones, and score the prompts' answers.

    The mean is over `source` (by default `prompts`). Resampling draws each prompt a donor from
    `source`. Accuracy is 1 for a wholly right answer, or with `per_token` the fraction that is.
    """
    settings: dict[str, Any] = {"to": to, "at": at, "source": source, "per_token": per_token}
    return knock_outs(model, prompts, [sites], rng=rng, **settings)[0]


def knock_outs(
    model: Model,
    prompts: Prompts,
    groups: Sequence[Sites],
    *,
    rng: np.random.Generator,
    to: Replacement = "mean",
    at: At = "last",
    source: Prompts | None = None,
    per_token: bool = False,
) -> list[KnockOut]:
    """`knock_out` for each group of sites, with one clean pass and the same donors."""
    groups = [_checked(model, sites) for sites in groups]
    scores = _accuracies(model, prompts, groups, to, at, source, int(rng.integers(2**63)))
    clean, *ablated = (scores if per_token else np.floor(scores)).view(Accuracies)
    return [KnockOut(clean, *pair) for pair in zip(ablated[::2], ablated[1::2], strict=True)]


@cached_measurement
def head_effects(
    model: Model, prompts: Prompts, *, at: At = "last", source: Prompts | None = None
) -> Float[np.ndarray, "prompt layer head"]:
    """The log-probability of the answer that is lost when each head alone is mean-ablated."""
    variants = [[], *([Ablate(head, "mean", at, source)] for head in model.heads)]
    logprobs = model.answer_logprobs(prompts, variants=variants)
    return (logprobs[0] - logprobs[1:]).T.reshape(len(prompts), model.n_layers, model.n_heads)


@cached_measurement
def _accuracies(
    model: Model,
    prompts: Prompts,
    groups: Sequence[Sites],
    to: Replacement,
    at: At,
    source: Prompts | None,
    seed: int,
) -> Float[np.ndarray, "variant prompt"]:
    rng = np.random.default_rng(seed)
    if to == "resample" and source is not None:
        source = source[rng.integers(len(source), size=len(prompts))]
    source = prompts if to == "last mean" and source is None else source
    variants: list[list[Ablate | PerPrompt]] = [[]]
    for sites in groups:
        control = random_controls(model, sites, prompts.clusters, rng, to=to, at=at, source=source)
        variants += [[Ablate(sites, _values(model, to, source), at, source)], [control]]
    return model.answer_accuracy(prompts, variants=variants)


def _values(model: Model, to: Replacement, source: Prompts | None) -> Any:
    """What `Ablate` takes. "last mean" is the mean at the last token, wherever it is written."""
    if to != "last mean":
        return to
    if source is None:
        raise ClaimsError('to="last mean" needs `source=`: the prompts to take the mean over.')
    read = model.activations(source, [*model.heads, *map(Mlp, range(model.n_layers))])
    return {site: values.mean(0) for site, values in read.items()}


def _checked(model: Model, sites: Sites) -> list[Head | Mlp]:
    def exists(site: Any) -> bool:
        fits = isinstance(site, Mlp) or (isinstance(site, Head) and 0 <= site.head < model.n_heads)
        return fits and 0 <= site.layer < model.n_layers

    listed = list(sites) if np.iterable(sites) else []
    if not listed or not all(map(exists, listed)) or len(set(listed)) < len(listed):
        raise ClaimsError(
            f"Expected a list of distinct heads and MLPs, with layers from 0 to "
            f"{model.n_layers - 1} and heads from 0 to {model.n_heads - 1}, but found {sites!r}."
        )
    return listed


def _nearest_free(model: Model, site: Head | Mlp, taken: set[Head | Mlp]) -> list[Head | Mlp]:
    free: list[Head | Mlp] = []
    for distance in range(model.n_layers):
        layers = {site.layer - distance, site.layer + distance} & set(range(model.n_layers))
        for layer in sorted(layers):
            heads = [Head(layer, head) for head in range(model.n_heads)]
            peers: Sites = heads if isinstance(site, Head) else [Mlp(layer)]
            free += [peer for peer in peers if peer not in taken]
        if len(free) > 1:
            break
    if not free:
        raise ClaimsError(
            f"{model.name} has too few others to draw a random control for {site!r}. "
            "Knock out at most half of its heads, and half of its MLPs."
        )
    return free
