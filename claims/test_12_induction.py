"""Induction heads: a causal result that the suite's head ablations must be able to find."""

import pytest

from fixtures.induction import in_vocabulary, induction_heads, knock_out_induction
from fixtures.known_figures import first_rows, mean_bars, mean_by_head
from fixtures.sources import KNOWN_RESULTS
from pytest_claims import Above, Paired
from pytest_claims.methods.patterns import pattern_scores


@pytest.mark.claim(
    "Removing the induction heads hurts accuracy on repeated tokens more than removing random "
    "heads does.",
    expect=Above(0.1),
    prompts="induction",
    n=144,
    cluster="token sequence",
    source=KNOWN_RESULTS,
    found="Heads that attend to the token that came next last time let a model continue a repeat.",
    upheld=True,
    note="The measure is ours. An induction head pays half of its attention to that token, on "
    "other sequences. Heads are mean-ablated while the repeat is read, and each sequence draws "
    "as many random heads from the same layers.",
)
def test_induction_heads_are_causal(claim, model, prompts, rng):
    found_on = in_vocabulary(model, prompts.others(16))
    heads, scores = induction_heads(model, found_on), pattern_scores(model, found_on)["induction"]
    claim.figure(
        mean_by_head(scores, "induction score"),
        "Attention to the token that came next last time, on other sequences.",
    )
    claim.requires(bool(heads), "No head pays half of its attention in the induction pattern.")
    claim.note(f"The induction heads: {', '.join(map(str, heads))}.")
    accuracy = knock_out_induction(model, found_on, in_vocabulary(model, prompts), rng)
    columns = {
        "intact": accuracy.clean,
        "without random heads": accuracy.random,
        "without the induction heads": accuracy.chosen,
    }
    claim.figure(mean_bars(columns, prompts.clusters, "accuracy"), "Accuracy on the repeat.")
    texts = [model.decode(ids) for ids in in_vocabulary(model, prompts[:5])]
    claim.examples(first_rows(texts, columns), "Each sequence is shown to the model twice.")
    evidence = Paired(accuracy.random, accuracy.chosen, clusters=prompts.clusters, range=(0, 1))
    assert claim.holds(evidence)
