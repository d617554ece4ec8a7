"""What heads attend to, and what a model predicts, when a token sequence is shown twice."""

from collections.abc import Sequence

import numpy as np
from jaxtyping import Float

from pytest_claims.errors import ClaimsError
from pytest_claims.models import Head, Model, PromptsLike, Variant, cached_measurement

PATTERNS = ("previous token", "duplicate", "induction", "first token")

# Scores start at the repeat's second token. The duplicate of its first token is the first
# position, where idle heads rest, so there two patterns would be one.
_CUE = 2
_SEQUENCES_AT_ONCE = 48


def pattern_scores(
    model: Model, sequences: PromptsLike
) -> dict[str, Float[np.ndarray, "prompt layer head"]]:
    """By pattern, the mean attention that a head pays to it while each sequence is repeated.

    From a token of the repeat, "duplicate" is the same token in the first copy, and "induction"
    is the token that followed it there. Give each sequence once, as token ids.
    """
    scores = _pattern_scores(model, _token_ids(model, sequences))
    return dict(zip(PATTERNS, scores, strict=True))


def heads_above(scores: Float[np.ndarray, "prompt layer head"], least: float) -> list[Head]:
    """The heads whose mean score is `least` or more."""
    return [Head(*place) for place in np.argwhere(scores.mean(axis=0) >= least).tolist()]


def repeat_accuracy(
    model: Model, sequences: PromptsLike, *, variants: Sequence[Variant] | None = None
) -> Float[np.ndarray, "*variant prompt"]:
    """The part of each repeat, after its first two tokens, that the model predicts.

    An edit `at="last"` covers just the positions that are scored.
    """
    rows = _token_ids(model, sequences)
    cued, rest = [row + row[:_CUE] for row in rows], [row[_CUE:] for row in rows]
    return model.answer_accuracy(cued, rest, variants=variants)


def repeat_means(model: Model, sequences: PromptsLike) -> dict[Head, Float[np.ndarray, " d_head"]]:
    """Each head's mean output over the scored positions: values for `Ablate(to=...)`."""
    means = _repeat_means(model, _token_ids(model, sequences))
    return dict(zip(model.heads, means, strict=True))


@cached_measurement
def _pattern_scores(
    model: Model, rows: list[list[int]]
) -> Float[np.ndarray, "pattern prompt layer head"]:
    scores = []
    for start in range(0, len(rows), _SEQUENCES_AT_ONCE):
        part = rows[start : start + _SEQUENCES_AT_ONCE]
        doubled, queries = _doubled(model, part)
        attention = model.attention(doubled, at=queries)
        for paid, row, own in zip(attention, part, map(np.array, queries), strict=True):
            keys = np.stack([own - 1, own - len(row), own - len(row) + 1, np.zeros_like(own)])
            scores.append(paid[:, np.arange(len(own)), keys].mean(axis=-1).T)
    return np.stack(scores, axis=1).reshape(len(PATTERNS), -1, model.n_layers, model.n_heads)


@cached_measurement
def _repeat_means(model: Model, rows: list[list[int]]) -> Float[np.ndarray, "head d_head"]:
    doubled, queries = _doubled(model, rows)
    outputs = model.activations(doubled, model.heads, at=queries)
    return np.stack([np.nanmean(z, axis=(0, 1)) for z in outputs.values()])


def _doubled(model: Model, rows: list[list[int]]) -> tuple[list[list[int]], list[list[int]]]:
    """Each sequence twice, and the positions that are scored, counted past any BOS token."""
    doubled = [row + row for row in rows]
    scored = [list(range(_CUE - 1 - len(row), 0)) for row in rows]
    return doubled, model.positions(doubled, scored)


def _token_ids(model: Model, sequences: PromptsLike) -> list[list[int]]:
    model.tokens(sequences)  # refuses what is no prompt
    rows = list(sequences)
    for index, row in enumerate(rows):
        if isinstance(row, str) or len(row) <= _CUE:
            raise ClaimsError(
                f"Sequence {index} is {row!r:.60}, but a sequence to repeat is a list of "
                f"{_CUE + 1} or more token ids. Text would be split differently the second time."
            )
    return [[int(token) for token in row] for row in rows]
