"""Two claims that need no model. The marker is the plan, and the body only measures."""

import numpy as np
import pytest

from pytest_claims import Below, Mean, Rate


@pytest.mark.claim(
    "These prompts seldom give their answer away.",
    expect=Below(0.3),
    prompts="capitals",
    n=72,
)
def test_answers_are_hidden(claim, prompts):
    rows = zip(prompts.texts, prompts.answers, strict=True)
    given_away = [answer.strip() in text for text, answer in rows]
    assert claim.holds(Rate(given_away, clusters=prompts.clusters))


@pytest.mark.claim(
    "The best of 1,000 random directions in 128 dimensions has a cosine under 0.2 with a target.",
    expect=Below(0.2),
    n=48,
    cluster="search",
)
def test_chance_finds_no_direction(claim, rng):
    directions = rng.standard_normal((48, 1000, 128), dtype=np.float32)
    cosines = directions[..., 0] / np.linalg.norm(directions, axis=-1)  # the target is an axis
    assert claim.holds(Mean(cosines.max(axis=1), clusters=None))
