"""Who builds the branches: MLPs or attention heads?"""

import pytest

from fixtures.branch_builders import (
    heads_parts_of_movement,
    mlp_and_whole_movement,
    movement_from_size,
    static_projection,
    steepest_layers,
    transition_contribution,
)
from fixtures.task_geometry import ON_SIX_TASKS
from pytest_claims import Above, Paired, Ratio


@pytest.mark.claim(
    "MLPs make over 80% of the movement along a task's branch, in the five steepest layers.",
    expect=Above(0.8),
    **ON_SIX_TASKS,
    found="Five MLPs made 80–106% of the movement per layer during the rise.",
    upheld=True,
    note="The post gives no formula. Ours projects each output, less its mean over all tasks, on "
    "its layer's step of the branch. The steepest layers are those where F rises most.",
)
def test_mlps_build_the_branch(claim, model, prompts):
    layers = steepest_layers(claim, model, prompts)
    by_mlps, whole = mlp_and_whole_movement(transition_contribution(claim, model, prompts), layers)
    assert claim.holds(Ratio(by_mlps, whole, clusters=prompts.clusters))


@pytest.mark.claim(
    "MLPs make more of that movement than the size of their outputs accounts for.",
    expect=Above(0.1),
    **ON_SIX_TASKS,
    control_for="mlps_build_the_branch",
    note="Size is the squared norm. Two unrelated vectors share the movement along their sum in "
    "that ratio, so against plain norms the larger would win by geometry alone.",
)
def test_mlps_build_the_branch_strict(claim, model, prompts):
    layers = steepest_layers(claim, model, prompts)
    moved = transition_contribution(claim, model, prompts)
    by_mlps, whole = mlp_and_whole_movement(moved, layers)
    by_size = movement_from_size(claim, moved, layers)
    assert claim.holds(Ratio(by_mlps - by_size, whole, clusters=prompts.clusters))


@pytest.mark.claim(
    "MLP outputs point along a task's branch more closely than head outputs do.",
    expect=Above(0.05),
    **ON_SIX_TASKS,
    found="MLPs construct the structure, while heads mostly oppose or refine it.",
    upheld=True,
    note="Cosines are ours, so that size cannot decide. A head writes in a narrow subspace, which "
    "caps its cosine whatever it has learned: see the twin, and the curve of all heads together.",
)
def test_mlps_point_along_the_branch(claim, model, prompts):
    cosines = static_projection(claim, model, prompts)
    mlps, heads = cosines.mlps.mean(1), cosines.heads.mean((1, 2))
    assert claim.holds(Paired(mlps, heads, clusters=prompts.clusters))


@pytest.mark.claim(
    "Heads make more of the movement against a task's branch than of all movement along it.",
    expect=Above(0.1),
    **ON_SIX_TASKS,
    found="Heads dominate the negative contribution, pulling the state away from the branch.",
    upheld=True,
    note="The comparison with absolute movement is ours, and is made prompt by prompt. Small "
    "components fall below zero by chance more than large ones do, so this can hold while heads "
    "together move the state along the branch: see the twin, and the curve of all heads.",
)
def test_heads_oppose_the_branch(claim, model, prompts):
    moved = transition_contribution(claim, model, prompts)
    negative, absolute = heads_parts_of_movement(claim, moved.dots)
    assert claim.holds(Paired(negative, absolute, clusters=prompts.clusters, range=(0, 1)))
