"""Running a model with only a circuit's heads, or without them.

A head that is left out is replaced by its mean over baseline prompts of the same template, at the
same position, as in Wang et al. 2022. MLPs are never ablated.
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from jaxtyping import Float

from pytest_claims.errors import ClaimsError
from pytest_claims.models import Ablate, Head, Model, Span, cached_measurement
from pytest_claims.prompts import Prompts

_PROMPTS_AT_ONCE = 64  # the values of a call hold every head's output at every position


@dataclass(frozen=True)
class After:
    """The token that follows a slot."""

    slot: str


Where = str | int | Span | After
Places = tuple[Where, ...]
Circuit = Iterable[Head] | Mapping[Head, Where | Sequence[Where]]
Members = list[tuple[Head, Places]]


@dataclass(frozen=True)
class Task:
    """Prompts that are scored by a logit difference, and prompts that lack what it depends on.

    `right` and `wrong` name columns of one-token answers. `template` names a column of both sets:
    within a template, all prompts must have one length. With None, all are of one template.
    """

    prompts: Prompts
    baseline: Prompts
    right: str = "right"
    wrong: str = "wrong"
    template: str | None = "template"

    def templates(self, prompts: Prompts) -> list[Any]:
        return prompts[self.template] if self.template else [None] * len(prompts)


@dataclass(frozen=True)
class Cut:
    """A model that keeps only these members, or that loses only them."""

    members: Members
    keep: bool


def members_of(model: Model, circuit: Circuit) -> Members:
    """The circuit's heads in order of depth, each with its positions."""
    places = circuit if isinstance(circuit, Mapping) else dict.fromkeys(circuit, "all")
    heads = model.heads
    if not places or (unknown := [head for head in places if head not in heads]):
        raise ClaimsError(
            f"A circuit lists one or more heads from {heads[0]!r} to {heads[-1]!r}, "
            f"but this has {unknown if places else 'none'}."
        )
    return [(head, _as_places(places[head])) for head in heads if head in places]


@cached_measurement
def cut_scores(
    model: Model, task: Task, groups: list[tuple[list[int], list[Cut]]]
) -> Float[np.ndarray, "cut prompt"]:
    """Logit differences. Each group of rows has its own cuts, and all have equally many."""
    _check(model, task)
    means = _template_means(model, task)
    scores = np.full((len(groups[0][1]), len(task.prompts)), np.nan)
    for rows, cuts in groups:
        for start in range(0, len(rows), _PROMPTS_AT_ONCE):
            part = rows[start : start + _PROMPTS_AT_ONCE]
            prompts = task.prompts[part]
            cutter = _Cutter(model, prompts, [means[name] for name in task.templates(prompts)])
            scores[:, part] = model.logit_diffs(
                prompts,
                prompts[task.right],
                prompts[task.wrong],
                variants=[cutter.edits(cut) for cut in cuts],
            )
    return scores


class _Cutter:
    """Turns cuts into edits for some prompts. Cuts share the values of like positions."""

    def __init__(
        self, model: Model, prompts: Prompts, means: list[Float[np.ndarray, "head position d_head"]]
    ) -> None:
        self._model, self._prompts, self._means = model, prompts, means
        self._heads = model.heads
        self._values: dict[tuple[Places, bool], tuple[list[list[int]], dict[Any, np.ndarray]]] = {}

    def edits(self, cut: Cut) -> list[Ablate]:
        places = dict(cut.members)
        alike = defaultdict(list)
        for head in self._heads if cut.keep else places:
            alike[places.get(head, ()), cut.keep].append(head)
        edits = []
        for key, heads in alike.items():
            if key not in self._values:
                self._values[key] = self._replacements(*key)
            at, values = self._values[key]
            if any(at):
                edits.append(Ablate(heads, to=values, at=at))
        return edits

    def _replacements(
        self, places: Places, keep: bool
    ) -> tuple[list[list[int]], dict[Any, np.ndarray]]:
        named = [self._positions(where) for where in places]
        at = [
            [p for p in range(mean.shape[1]) if any(p in each[row] for each in named) != keep]
            for row, mean in enumerate(self._means)
        ]
        shape = len(self._heads), len(at), max(map(len, at)), self._means[0].shape[2]
        values = np.zeros(shape, np.float32)
        for row, (own, mean) in enumerate(zip(at, self._means, strict=True)):
            values[:, row, : len(own)] = mean[:, own]
        return at, dict(zip(self._heads, values, strict=True))

    def _positions(self, where: Where) -> list[list[int]]:
        if not isinstance(where, After):
            return self._model.positions(self._prompts, where)
        following = [[own[-1] + 1] for own in self._model.positions(self._prompts, where.slot)]
        return self._model.positions(self._prompts, following)


def _as_places(where: Where | Sequence[Where]) -> Places:
    several = isinstance(where, Sequence) and not isinstance(where, str)
    return tuple(where) if several else (where,)  # type: ignore[arg-type, return-value]


def _template_means(model: Model, task: Task) -> dict[Any, np.ndarray]:
    of_baseline = task.templates(task.baseline)
    return {
        name: _position_means(model, task.baseline[[each == name for each in of_baseline]])
        for name in dict.fromkeys(task.templates(task.prompts))
    }


def _position_means(model: Model, prompts: Prompts) -> Float[np.ndarray, "head position d_head"]:
    total: Any = 0
    for start in range(0, len(prompts), _PROMPTS_AT_ONCE):
        outputs = model.activations(prompts[start : start + _PROMPTS_AT_ONCE], model.heads, "all")
        total += np.stack([z.sum(axis=0) for z in outputs.values()])
    return total / len(prompts)


def _check(model: Model, task: Task) -> None:
    prompts = task.prompts
    for column in task.right, task.wrong:
        tokens = model.answer_tokens(prompts, prompts[column])
        for text, answer, ids in zip(prompts.texts, prompts[column], tokens, strict=True):
            if len(ids) != 1 or (text[-1] == " " and not prompts.chat):
                raise ClaimsError(
                    f"Circuits are scored on the one token after a prompt, but {answer!r} is not "
                    f"the next token of {text!r} for {model.name}. Use one-token answers, and "
                    "put the space before the answer."
                )
    own, baseline = (_lengths(model, task, each) for each in (prompts, task.baseline))
    for name, lengths in own.items():
        if len(lengths) > 1 or lengths != baseline[name]:
            raise ClaimsError(
                f"Means are taken by position, so a template needs prompts and baseline prompts "
                f"of one length. Template {name!r} has prompts of {sorted(lengths)} tokens and "
                f"baseline prompts of {sorted(baseline[name])}."
            )


def _lengths(model: Model, task: Task, prompts: Prompts) -> dict[Any, set[int]]:
    lengths = defaultdict(set)
    for name, ids in zip(task.templates(prompts), model.tokens(prompts), strict=True):
        lengths[name].add(len(ids))
    return lengths
