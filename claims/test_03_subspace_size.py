"""How many tokens should the output subspace have?"""

import numpy as np
import pytest

from fixtures.output_subspace import (
    K_SWEEP,
    at_half_depth,
    chance,
    large_k,
    largest_step,
    require_signal,
    require_width,
    separate_pool,
    share_by_k,
)
from fixtures.sources import OUTPUT_SUBSPACE
from fixtures.subspace_figures import (
    show_k_curve,
    show_large_k,
    show_layers_by_k,
    show_predictions,
    show_probability_held,
)
from pytest_claims import Above, Below, Mean, Paired, Ratio, Statistic, Within
from pytest_claims.methods.subspace import output_share, top_tokens


@pytest.mark.claim(
    "On simple prompts, the ten likeliest tokens hold most of the probability.",
    expect=Above(0.5),
    prompts="completions",
    n=144,
    source=OUTPUT_SUBSPACE,
    found="Estimated, and not measured: perhaps 5–10 tokens are really likely.",
    upheld=True,
    note="The measure is ours.",
)
def test_few_tokens_are_plausible(claim, model, prompts):
    held = np.exp(top_tokens(model, prompts, k=10).logprobs).sum(1)
    show_probability_held(claim, model, prompts)
    show_predictions(claim, model, prompts)
    assert claim.holds(Mean(held, clusters=prompts.clusters, range=(0, 1)))


@pytest.mark.claim(
    "From k = 10 to 200, no ten tokens add a quarter of the final share's growth.",
    expect=Below(0.25),
    prompts="completions",
    n=144,
    source=OUTPUT_SUBSPACE,
    found="A smooth curve, from about 24% at k = 30 to 37% at k = 200.",
    upheld=True,
    note="The measure is ours, with the largest step chosen on other prompts. Random directions "
    "would pass too: the largest step of √k is 0.12 of its growth.",
)
def test_k_curve_is_smooth(claim, model, prompts):
    require_width(claim, model, max(K_SWEEP))
    final = output_share(model, prompts, K_SWEEP)[:, -1]
    others = output_share(model, separate_pool(prompts), K_SWEEP)[:, -1]
    step, growth = largest_step(final, chosen_on=others), final[:, -1] - final[:, 0]
    show_k_curve(claim, model, prompts)
    assert claim.holds(Ratio(step, growth, clusters=prompts.clusters))


@pytest.mark.claim(
    "The share rises from half depth to the last layer, whatever k is.",
    expect=Above(1.1),
    prompts="completions",
    n=144,
    source=OUTPUT_SUBSPACE,
    found="The same late uptick at every k from 10 to 200.",
    upheld=True,
)
@pytest.mark.parametrize("k", [10, 50, 100, 200], ids="k{}".format)
def test_rise_holds_across_k(claim, model, prompts, k):
    require_width(claim, model, max(K_SWEEP))
    share = share_by_k(model, prompts)[k]
    show_layers_by_k(claim, model, prompts)
    assert claim.holds(Ratio(share[:, -1], at_half_depth(share), clusters=prompts.clusters))


@pytest.mark.claim(
    "The share rises by a larger factor at k = 30 than with half as many tokens as dimensions.",
    expect=Above(1.1),
    prompts="completions",
    n=144,
    source=OUTPUT_SUBSPACE,
    found="At k = 1000 the share starts near 70%, and its late rise is squeezed.",
    upheld=True,
    note="The large k is 1000/2048 of the width, as in the post. A share cannot pass 1, so one "
    "that starts at 0.7 can rise by a factor of 1.43 at most.",
)
def test_large_k_washes_out(claim, model, prompts):
    small, large = (output_share(model, prompts, k) for k in (30, large_k(model)))

    def rise(share):
        return share[:, -1].mean() / share[:, 0].mean()

    show_large_k(claim, model, prompts)
    squeeze = Statistic(
        lambda rows: rise(small[rows]) / rise(large[rows]), clusters=prompts.clusters, scale="log"
    )
    assert claim.holds(squeeze)


@pytest.mark.claim(
    "With half as many tokens as dimensions, the final share is just that of random directions.",
    expect=Within(0.9, 1.1),
    prompts="completions",
    n=144,
    source=OUTPUT_SUBSPACE,
    control_for="large_k_washes_out",
    note="Our control. The post puts its 70% down to weak projections on unlikely tokens, but any "
    "1000 of 2048 dimensions give 70%.",
)
def test_large_k_is_chance(claim, model, prompts):
    require_signal(claim, model, separate_pool(prompts))
    k = large_k(model)
    final = output_share(model, prompts, k)[:, -1]
    show_large_k(claim, model, prompts)
    assert claim.holds(Mean(final / chance(model, k), clusters=prompts.clusters))


@pytest.mark.claim(
    "The final share stands further above chance at k = 30 than at a smaller or a larger k.",
    expect=Above(0),
    prompts="completions",
    n=144,
    source=OUTPUT_SUBSPACE,
    found="k = 30 appears optimal: 10 is too few, and 200 starts to saturate.",
    upheld=True,
    note="The measure is ours, since the post does not say what k = 30 is best at.",
)
@pytest.mark.parametrize("k", [10, 100, 200], ids="k{}".format)
def test_k30_is_best(claim, model, prompts, k):
    require_width(claim, model, max(K_SWEEP))
    shares = share_by_k(model, prompts)
    at_30, at_k = (shares[size][:, -1] - chance(model, size) for size in (30, k))
    show_k_curve(claim, model, prompts)
    assert claim.holds(Paired(at_30, at_k, clusters=prompts.clusters))
