"""Who reads the answer out, and does the model need them?

Top components are chosen on other prompts. Attribution and attention are read at the token that
chooses the answer, and heads are ablated there. A mean is over other prompts of the same task.
"""

import pytest

from fixtures.few_shot import REPLACEMENTS, SETS, TASKS, each_task, solved_task
from fixtures.readout import (
    answer_heads,
    colon_attention,
    judged_attribution,
    top_components_part,
    without_top_heads,
    without_top_mlps,
)
from fixtures.sources import TRUNK_AND_BRANCH
from pytest_claims import Above, Below, Mean, Paired, Ratio


@pytest.mark.claim(
    "Mean-ablating the three heads that add most to the answer's logit lowers accuracy.",
    expect=Above(0.1),
    prompts=SETS,
    n=144,
    source=TRUNK_AND_BRANCH,
    found="Accuracy did not fall at all.",
    upheld=False,
    note="The post does not say where it ablates. Heads are ablated at the token that chooses the "
    "answer, where their attribution is read, to their mean over other prompts of the task.",
)
@each_task
def test_heads_are_causal(claim, model, prompts, rng, task):
    accuracy = without_top_heads(claim, solved_task(claim, task, model, prompts), rng)
    assert claim.holds(Paired(accuracy.clean, accuracy.chosen, clusters=prompts.clusters))


@pytest.mark.claim(
    "Ablating those three heads costs more accuracy than ablating random heads of their layers.",
    expect=Above(0.1),
    prompts={f"{task}-{to}": SETS[task] for task in TASKS for to in REPLACEMENTS},
    n=144,
    source=TRUNK_AND_BRANCH,
    control_for="heads_are_causal",
    note="Resampling gives a head its output on another prompt of the task, so it writes that "
    "prompt's answer, where mean ablation only silences it.",
)
@pytest.mark.parametrize("to", REPLACEMENTS)
@each_task
def test_heads_are_causal_strict(claim, model, prompts, rng, task, to):
    accuracy = without_top_heads(claim, solved_task(claim, task, model, prompts), rng, to)
    assert claim.holds(Paired(accuracy.random, accuracy.chosen, clusters=prompts.clusters))


@pytest.mark.claim(
    "The three heads that add most to the answer put over 30% of their attention on colons.",
    expect=Above(0.3),
    prompts=SETS,
    n=144,
    source=TRUNK_AND_BRANCH,
    found="They paid 30–34% of their attention to the colons before answers.",
    upheld=True,
)
@each_task
def test_top_heads_read_the_colon(claim, model, prompts, task):
    solved = solved_task(claim, task, model, prompts)
    paid = colon_attention(solved, answer_heads(claim, solved))
    assert claim.holds(Mean(paid, clusters=prompts.clusters, range=(0, 1)))


@pytest.mark.claim(
    "Mean-ablating the three MLPs that add most to the answer costs over half the accuracy.",
    expect=Above(0.5),
    prompts=SETS,
    n=144,
    source=TRUNK_AND_BRANCH,
    found="Accuracy fell from 93.8% to 0%.",
    upheld=True,
    note="The post does not say where it ablates. MLPs are ablated at every token, because at the "
    "last alone the positive control fails: GPT-2 stays accurate with all twelve at their mean.",
)
@each_task
def test_top_mlps_are_necessary(claim, model, prompts, rng, task):
    accuracy = without_top_mlps(claim, solved_task(claim, task, model, prompts), rng)
    lost = accuracy.clean - accuracy.chosen
    assert claim.holds(Ratio(lost, accuracy.clean, clusters=prompts.clusters))


@pytest.mark.claim(
    "Mean-ablating three random MLPs of like depth also costs over half the accuracy.",
    expect=Above(0.5),
    prompts=SETS,
    n=144,
    source=TRUNK_AND_BRANCH,
    found="Accuracy fell to 0% as well.",
    upheld=True,
    note="Each prompt draws its own three, from the layers nearest to the top three.",
)
@each_task
def test_late_mlps_are_fragile(claim, model, prompts, rng, task):
    accuracy = without_top_mlps(claim, solved_task(claim, task, model, prompts), rng)
    lost = accuracy.clean - accuracy.random
    assert claim.holds(Ratio(lost, accuracy.clean, clusters=prompts.clusters))


@pytest.mark.claim(
    "Losing the top three MLPs costs a larger part of the accuracy than losing three random ones.",
    expect=Above(0.1),
    prompts=SETS,
    n=144,
    source=TRUNK_AND_BRANCH,
    found="Both took accuracy to 0%, so ablation could not single the top three out.",
    upheld=False,
)
@each_task
def test_top_mlps_are_special(claim, model, prompts, rng, task):
    accuracy = without_top_mlps(claim, solved_task(claim, task, model, prompts), rng)
    extra = accuracy.random - accuracy.chosen
    assert claim.holds(Ratio(extra, accuracy.clean, clusters=prompts.clusters))


@pytest.mark.claim(
    "The top three heads or MLPs make under half of what is added to the answer's logit.",
    expect=Below(0.5),
    prompts=SETS,
    n=144,
    source=TRUNK_AND_BRANCH,
    found="No clean reader: the readout is distributed.",
    upheld=True,
    note="The measure is ours: a part of all positive direct attribution, prompt by prompt.",
)
@each_task
def test_readout_is_distributed(claim, model, prompts, task):
    part = top_components_part(claim, solved_task(claim, task, model, prompts))
    assert claim.holds(Mean(part, clusters=prompts.clusters, range=(0, 1)))


@pytest.mark.claim(
    "In fact recall, MLPs add at least a tenth more to the answer's logit than heads do.",
    expect=Above(0),
    prompts=SETS["fact_recall"],
    n=144,
    source=TRUNK_AND_BRANCH,
    found="It differs by model: MLPs led by 9.12 to 2.53 in Qwen, and trailed by 6.9 to 21.9 in "
    "Llama.",
    note="The logit is taken over the vocabulary's mean, so favouring any country counts too.",
)
def test_recall_is_mlp_led(claim, model, prompts):
    added = judged_attribution(claim, solved_task(claim, "fact_recall", model, prompts))
    mlps, heads = added.mlps.sum(1), added.heads.sum((1, 2))
    assert claim.holds(Paired(mlps, 1.1 * heads, clusters=prompts.clusters))
