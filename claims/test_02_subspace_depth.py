"""How large is the output subspace's share, and how does it change with depth?

Depth is (layer + 1) / layers. Sizes are multiples of chance, √(k/d), which carry across widths.
"""

import pytest

from fixtures.output_subspace import (
    at_half_depth,
    at_stage,
    chance,
    half_rise_depth,
    largest_step,
    require_reasoning,
    require_rise,
    require_signal,
    separate_pool,
)
from fixtures.sources import OUTPUT_SUBSPACE
from fixtures.subspace_figures import show_kinds, show_own_share, show_three_measures
from pytest_claims import Below, Difference, Mean, Ratio, Statistic, Within
from pytest_claims.methods.subspace import output_share


@pytest.mark.claim(
    "The top-30 share is about twice chance in early layers, and two to three times at the last.",
    expect={"early": Within(1.4, 2.3), "last": Within(2.0, 3.6)},
    prompts="completions",
    n=144,
    source=OUTPUT_SUBSPACE,
    found="15–25% in early layers and 24–40% at the last, where chance was 11%.",
    upheld=True,
    note="Early is the first quarter of the layers. The post's ranges are taken as multiples of "
    "its chance level.",
)
@pytest.mark.parametrize("stage", ["early", "last"])
def test_output_share_size(claim, model, prompts, stage):
    share = output_share(model, prompts, k=30)
    show_own_share(claim, model, share)
    assert claim.holds(Mean(at_stage(share, stage) / chance(model), clusters=prompts.clusters))


@pytest.mark.claim(
    "The top 30 span less than half of the final residual.",
    expect=Below(0.5),
    prompts="completions",
    n=144,
    source=OUTPUT_SUBSPACE,
    found="24%, read as a sign that the stream does other work too.",
    upheld=True,
    note="Norms do not add up: a share of 0.5 is a quarter of the squared norm.",
)
def test_output_is_a_minority(claim, model, prompts):
    share = output_share(model, prompts, k=30)
    show_three_measures(claim, share)
    assert claim.holds(Mean(share[:, -1], clusters=prompts.clusters, range=(0, 1)))


@pytest.mark.claim(
    "The share at half depth is the same as after the first layer.",
    expect=Within(0.9, 1.1),
    prompts="completions",
    n=144,
    source=OUTPUT_SUBSPACE,
    found="Flat, at about 20%, through the early and middle layers.",
    upheld=True,
)
def test_output_is_flat_early(claim, model, prompts):
    require_signal(claim, model, separate_pool(prompts))
    share = output_share(model, prompts, k=30)
    show_own_share(claim, model, share)
    assert claim.holds(Ratio(at_half_depth(share), share[:, 0], clusters=prompts.clusters))


@pytest.mark.claim(
    "Half of the share's rise is done about three quarters of the way through the model.",
    expect=Within(0.65, 0.95),
    prompts="completions",
    n=144,
    source=OUTPUT_SUBSPACE,
    found="An uptick at layers 27–30 of 36.",
    upheld=True,
    note="The measure is ours: the depth that the mean curve spends below the midpoint of its "
    "first and last values. That is where it crosses, and stays defined if it crosses twice.",
)
def test_output_rises_late(claim, model, prompts):
    share = output_share(model, prompts, k=30)
    show_own_share(claim, model, share)
    require_rise(claim, model, separate_pool(prompts))
    depth = Statistic(lambda rows: half_rise_depth(share[rows].mean(0)), clusters=prompts.clusters)
    assert claim.holds(depth)


@pytest.mark.claim(
    "No single layer makes half of the share's rise.",
    expect=Below(0.5),
    prompts="completions",
    n=144,
    source=OUTPUT_SUBSPACE,
    found="A subtle rise, with no apparent jump.",
    upheld=True,
    note="The measure is ours. The layer with the largest step is chosen on other prompts.",
)
def test_output_has_no_jump(claim, model, prompts):
    share, others = output_share(model, prompts, k=30), separate_pool(prompts)
    show_own_share(claim, model, share)
    require_rise(claim, model, others)
    step = largest_step(share, chosen_on=output_share(model, others, k=30))
    assert claim.holds(Ratio(step, share[:, -1] - share[:, 0], clusters=prompts.clusters))


@pytest.mark.claim(
    "Prompts that need reasoning have the same top-30 share as simple ones.",
    expect=Within(-0.05, 0.05),
    prompts="simple_and_reasoning",
    n=288,
    source=OUTPUT_SUBSPACE,
    found="Both kinds start at 15–20% and end at 25–35%.",
    upheld=True,
    note="As in the post, the model need not answer the reasoning prompts correctly.",
)
@pytest.mark.parametrize("stage", ["early", "last"])
def test_complexity_does_not_matter(claim, model, prompts, stage):
    require_signal(claim, model, prompts.where(kind="simple").others(48))
    assert claim.holds(reasoning_minus_simple(claim, model, prompts, stage))


@pytest.mark.claim(
    "In a model that can answer them, reasoning prompts have the same share as simple ones.",
    expect=Within(-0.05, 0.05),
    prompts="simple_and_reasoning",
    n=288,
    source=OUTPUT_SUBSPACE,
    control_for="complexity_does_not_matter",
    note="Our control: a model that fails these prompts says nothing about where it reasons.",
)
@pytest.mark.parametrize("stage", ["early", "last"])
def test_complexity_does_not_matter_strict(claim, model, prompts, stage):
    require_reasoning(claim, model, prompts.where(kind="reasoning").others(96))
    require_signal(claim, model, prompts.where(kind="simple").others(48))
    assert claim.holds(reasoning_minus_simple(claim, model, prompts, stage))


def reasoning_minus_simple(claim, model, prompts, stage):
    kinds = {kind: prompts.where(kind=kind) for kind in ("reasoning", "simple")}
    shares = {kind: output_share(model, each, k=30) for kind, each in kinds.items()}
    show_kinds(claim, model, shares)
    reasoning, simple = (at_stage(share, stage) for share in shares.values())
    return Difference(reasoning, simple, clusters=[each.clusters for each in kinds.values()])
