"""Is the shape the same in different models?"""

import pytest

from claims.trunk_and_branch import CONSERVED, figures
from claims.trunk_and_branch.alignment import (
    jackknifed_agreement,
    jackknifed_gain,
    task_by_task_costs,
)
from claims.trunk_and_branch.geometry import over_wordings, peak_layer
from claims.trunk_and_branch.tasks import ON_FEWER_WORDINGS, ON_MANY_WORDINGS, few_wordings
from pytest_claims import Above, Significant
from pytest_claims.methods.alignment import matching_null

# Each task is aligned on its own, so its endings tell it from no other, and stay as the post's.
ON_OWN_ENDINGS = ON_FEWER_WORDINGS | {"forks": []}


@pytest.mark.claim(
    "Two models go through the same shapes in order: their layers align better than shuffled ones.",
    expect=Above(0.1),
    hypothesis=CONSERVED,
    role="replication",
    primary=True,
    found="Real alignment beat shuffled layers by 15–20%.",
    upheld=True,
    note="The gain is 1 − DTW cost / its mean over 100 shuffles, averaged over the six tasks. As "
    "in the post, the cost is 1 − biased linear CKA after the regression. That depends on the "
    "number of prompts: 36 a task here, and 30 there.",
    **ON_OWN_ENDINGS,
)
def test_shape_is_conserved(claim, model_pair, prompts, rng):
    gain = jackknifed_gain(model_pair, prompts, rng, unbiased=False)
    claim.figure(*figures.cka(model_pair, prompts, unbiased=False))
    assert claim.holds(over_wordings(gain, prompts, scale="identity"))


@pytest.mark.claim(
    "Two models' layers align better than shuffled ones, by unbiased CKA.",
    expect=Above(0.1),
    hypothesis=CONSERVED,
    control_for="shape_is_conserved",
    primary=True,
    note="With few prompts and wide layers, biased CKA is high even for noise.",
    **ON_OWN_ENDINGS,
)
def test_shape_is_conserved_strict(claim, model_pair, prompts, rng):
    gain = jackknifed_gain(model_pair, prompts, rng, unbiased=True)
    claim.figure(*figures.cka(model_pair, prompts, unbiased=True))
    assert claim.holds(over_wordings(gain, prompts, scale="identity"))


@pytest.mark.claim(
    "Matching each task to itself in another model is among the cheapest of all 720 matchings.",
    expect=Significant(),
    hypothesis=CONSERVED,
    role="replication",
    found="Matching each category to itself was always cheapest (p ≈ 0.0014).",
    upheld=True,
    note="Close to true by construction: only this matching gives both models the same prompts.",
    **ON_OWN_ENDINGS,
)
def test_categories_match_across_models(claim, model_pair, prompts):
    costs = task_by_task_costs(model_pair, prompts)
    claim.figure(*figures.costs(model_pair, prompts, costs))
    assert claim.holds(matching_null(costs))


@pytest.mark.slow
@pytest.mark.claim(
    "Two models agree on which tasks are near each other, beyond what their untrained twins do.",
    expect=Above(0.1),
    twin=False,
    hypothesis=CONSERVED,
    control_for="categories_match_across_models",
    note="The correlation of the 15 distances between task centroids, with each model given "
    "different wordings, at its layer of peak F, minus the twins' at the same layers.",
    **ON_MANY_WORDINGS | {"forks": []},
)
def test_categories_match_across_models_strict(claim, model_pair, prompts, rng):
    layers = [peak_layer(model, few_wordings(prompts)) for model in model_pair]
    r = jackknifed_agreement(model_pair, prompts, layers, rng)
    claim.figure(*figures.points(r, prompts, "correlation of task distances", ["trained", "twins"]))
    assert claim.holds(over_wordings(r[:, 0] - r[:, 1], prompts, scale="identity"))
