"""The five circuit tests of Shi et al. 2024 (arXiv 2410.13032), over heads.

Three functions measure, and each test turns their results into evidence with a row a prompt.
"""

from dataclasses import dataclass

import numpy as np
from jaxtyping import Float

from pytest_claims.errors import ClaimsError
from pytest_claims.methods.circuit_runs import (
    After,
    Circuit,
    Cut,
    Members,
    Task,
    cut_scores,
    members_of,
)
from pytest_claims.models import Head, Model
from pytest_claims.stats import Mean, Rate, Statistic
from pytest_claims.stats.inputs import Floats, Ints, cluster_means, encode

__all__ = [
    "After",
    "CircuitScores",
    "MemberEffects",
    "Rivals",
    "Task",
    "circuit_scores",
    "equivalence",
    "independence",
    "member_effects",
    "minimality",
    "necessity",
    "rival_scores",
    "sufficiency",
]

# Two runs of one computation differ in their last float32 digits, and that must not win a test.
_TIE = 1e-4


@dataclass(frozen=True)
class CircuitScores:
    """Each prompt's logit difference: of the model, of the circuit alone, and without it."""

    intact: Floats
    alone: Floats
    without: Floats
    clusters: list[str]


@dataclass(frozen=True)
class Rivals:
    """The same scores for random circuits. `draws` says which of them each prompt met."""

    alone: Floats
    without: Floats
    draws: Ints


@dataclass(frozen=True)
class MemberEffects:
    """How far each prompt's score moves when the circuit loses a head, or gains a random one."""

    heads: list[Head]
    own: Float[np.ndarray, "prompt head"]
    added: Floats
    draws: Ints


def circuit_scores(model: Model, task: Task, circuit: Circuit) -> CircuitScores:
    """`circuit` lists heads, or maps each head to the positions at which it belongs."""
    cuts = [Cut([], keep=False), *_alone_and_without(members_of(model, circuit))]
    intact, alone, without = cut_scores(model, task, [(list(range(len(task.prompts))), cuts)])
    return CircuitScores(intact, alone, without, task.prompts.clusters)


def rival_scores(
    model: Model, task: Task, circuit: Circuit, *, rng: np.random.Generator, per_draw: int = 5
) -> Rivals:
    """A fresh set of as many heads, from the whole model, for every `per_draw` clusters.

    Its heads take over the circuit's positions, in order of depth.
    """
    members, heads = members_of(model, circuit), model.heads
    draws, groups = _deal(task, per_draw, rng), []
    for rows in _rows_by_draw(draws):
        picks = np.sort(rng.choice(len(heads), len(members), replace=False))
        rival = [(heads[pick], places) for pick, (_, places) in zip(picks, members, strict=True)]
        groups.append((rows, _alone_and_without(rival)))
    alone, without = cut_scores(model, task, groups)
    return Rivals(alone, without, draws)


def member_effects(
    model: Model, task: Task, circuit: Circuit, *, rng: np.random.Generator, per_draw: int = 5
) -> MemberEffects:
    """Take each head out of the circuit, and add a fresh one for every `per_draw` clusters.

    The added head takes the positions of one of the circuit's heads that is nearest in depth.
    """
    members = members_of(model, circuit)
    heads = [head for head, _ in members]
    outside = [head for head in model.heads if head not in heads]
    if not outside:
        raise ClaimsError("Minimality adds a head from outside the circuit, but it has them all.")
    smaller = [Cut([m for m in members if m is not lost], keep=True) for lost in members]
    draws, groups = _deal(task, per_draw, rng), []
    for rows in _rows_by_draw(draws):
        added = outside[rng.integers(len(outside))]
        distances = np.array([abs(head.layer - added.layer) for head in heads])
        _, places = members[rng.choice(np.flatnonzero(distances == distances.min()))]
        larger = Cut([*members, (added, places)], keep=True)
        groups.append((rows, [Cut(members, keep=True), larger, *smaller]))
    scores = cut_scores(model, task, groups)
    moves = np.abs(scores[1:] - scores[0])
    return MemberEffects(heads, moves[1:].T, moves[0], draws)


def equivalence(scores: CircuitScores) -> Mean:
    """The part of the prompts on which the circuit alone beats the model. A tie counts half."""
    gain = scores.alone - scores.intact
    wins = np.where(np.abs(gain) > _TIE, gain > 0, 0.5)
    return Mean(wins, clusters=scores.clusters, range=(0, 1))


def independence(scores: CircuitScores) -> Statistic:
    """The correlation of the model's score with its score without the circuit."""

    def correlation(rows: Ints) -> float:
        both = np.stack([scores.intact[rows], scores.without[rows]])
        if both.std(axis=1).min() < _TIE:  # a constant depends on nothing
            return 0.0
        return np.asarray(np.corrcoef(both))[0, 1]

    return Statistic(correlation, clusters=scores.clusters, scale="atanh")


def sufficiency(scores: CircuitScores, rivals: Rivals) -> Rate:
    """The part of the random circuits that, alone, end further from the model's scores."""
    return _further(rivals.alone, scores.alone, scores.intact, rivals.draws)


def necessity(scores: CircuitScores, rivals: Rivals) -> Rate:
    """The part of the random circuits whose loss moves the model's scores less."""
    return _further(scores.without, rivals.without, scores.intact, rivals.draws)


def minimality(effects: MemberEffects) -> Mean:
    """The part of the circuit's heads that move its scores more than the added head does."""
    margins = [cluster_means(own - effects.added, effects.draws) for own in effects.own.T]
    parts = np.mean(np.array(margins) > _TIE, axis=0)
    return Mean(parts[effects.draws], clusters=effects.draws, range=(0, 1))


def _further(first: Floats, second: Floats, intact: Floats, draws: Ints) -> Rate:
    """Whether, on each draw's prompts, `first` has the larger root mean square error."""
    errors = [np.sqrt(cluster_means((each - intact) ** 2, draws)) for each in (first, second)]
    return Rate((errors[0] - errors[1] > _TIE)[draws], clusters=draws)


def _alone_and_without(members: Members) -> list[Cut]:
    return [Cut(members, keep=True), Cut(members, keep=False)]


def _deal(task: Task, per_draw: int, rng: np.random.Generator) -> Ints:
    """Each prompt's draw. No cluster is in two, so the draws are independent."""
    codes = encode(task.prompts.clusters, len(task.prompts))
    clusters = codes.max() + 1
    if not 1 <= per_draw <= clusters:
        raise ClaimsError(f"per_draw is from 1 to the task's {clusters} clusters, not {per_draw}.")
    return rng.permutation(clusters)[codes] % (clusters // per_draw)


def _rows_by_draw(draws: Ints) -> list[list[int]]:
    return [np.flatnonzero(draws == draw).tolist() for draw in range(draws.max() + 1)]
