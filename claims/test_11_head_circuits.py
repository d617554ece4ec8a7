"""The search for fixed hardware: head types, heads that attend to the target, and a circuit."""

import pytest

from fixtures.few_shot import SETS, each_task, solved_task
from fixtures.head_circuits import (
    COUNTING_FILES,
    attending_heads,
    circuit_of,
    counting_prompts,
    require_causal_at_home,
    target_attention,
    typed_part,
    without,
)
from fixtures.sources import TRUNK_AND_BRANCH
from pytest_claims import Above, Mean, Paired


@pytest.mark.claim(
    "Most heads put half their attention in one pattern: previous token, duplicate, induction or "
    "first token.",
    expect=Above(0.5),
    prompts="induction",
    n=144,
    cluster="token sequence",
    source=TRUNK_AND_BRANCH,
    found="A taxonomy that looked 86.5% accurate was mostly one bucket of unclassified heads.",
    upheld=False,
    note="The patterns are ours, scored on random tokens shown twice. Idle heads rest on the "
    "first token, so see how much of the count that type makes.",
)
def test_heads_have_types(claim, model, prompts):
    typed = typed_part(claim, model, prompts)
    assert claim.holds(Mean(typed, clusters=prompts.clusters, range=(0, 1)))


@pytest.mark.claim(
    "The four heads that attend most to the target string pay it over 75% of their attention.",
    expect=Above(0.75),
    prompts=SETS,
    n=144,
    source=TRUNK_AND_BRANCH,
    found="Four heads pointed 75–80% of their attention at the target.",
    upheld=True,
    note="The target is the item asked about, such as the word to copy or the city.",
)
@each_task
def test_heads_attend_to_the_target(claim, model, prompts, task):
    solved = solved_task(claim, task, model, prompts)
    paid = target_attention(solved, attending_heads(claim, solved))
    assert claim.holds(Mean(paid, clusters=prompts.clusters, range=(0, 1)))


@pytest.mark.claim(
    "Mean-ablating the four heads that attend most to the target lowers accuracy.",
    expect=Above(0.1),
    prompts=SETS,
    n=144,
    source=TRUNK_AND_BRANCH,
    found="Accuracy stayed at 48.0%.",
    upheld=False,
)
@each_task
def test_attending_heads_are_causal(claim, model, prompts, rng, task):
    solved = solved_task(claim, task, model, prompts)
    accuracy = without(claim, solved, attending_heads(claim, solved), rng)
    assert claim.holds(Paired(accuracy.clean, accuracy.chosen, clusters=prompts.clusters))


@pytest.mark.claim(
    "Losing the heads chosen for counting hurts counting more than losing random heads does.",
    expect=Above(0.1),
    prompts=SETS["counting"],
    n=144,
    source=TRUNK_AND_BRANCH,
    found="A circuit passed a causal test for counting.",
    upheld=True,
    note="The post names no circuit. Ours is the five heads whose mean ablation, one at a time, "
    "costs the answer most on other prompts.",
)
def test_counting_circuit_is_causal(claim, model, prompts, rng):
    counting = solved_task(claim, "counting", model, prompts)
    accuracy = without(claim, counting, circuit_of(claim, counting), rng)
    assert claim.holds(Paired(accuracy.random, accuracy.chosen, clusters=prompts.clusters))


@pytest.mark.claim(
    "Losing the heads chosen for counting hurts arithmetic more than losing random heads does.",
    expect=Above(0.1),
    prompts=SETS["arithmetic"],
    n=144,
    files=COUNTING_FILES,
    source=TRUNK_AND_BRANCH,
    found="The counting circuit completely failed to transfer to arithmetic.",
    upheld=False,
    note="The heads must first be shown to hurt counting, on prompts that did not choose them.",
)
def test_counting_circuit_transfers(claim, model, prompts, rng):
    counting = solved_task(claim, "counting", model, counting_prompts())
    arithmetic = solved_task(claim, "arithmetic", model, prompts)
    circuit = circuit_of(claim, counting)
    require_causal_at_home(claim, counting, circuit, rng)
    accuracy = without(claim, arithmetic, circuit, rng)
    assert claim.holds(Paired(accuracy.random, accuracy.chosen, clusters=prompts.clusters))
