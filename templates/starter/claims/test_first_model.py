"""A claim about a model. It also runs on the model's untrained twin, where it should not hold."""

import pytest

from pytest_claims import Above, Mean
from pytest_claims.figures import HeatMap
from pytest_claims.methods.components import top_heads
from pytest_claims.methods.patterns import pattern_scores


@pytest.mark.claim(
    "When random tokens repeat, one head attends mostly to the token that came next last time.",
    expect=Above(0.5),
    n=24,
    cluster="token sequence",
)
def test_induction_head(claim, model, rng):
    sequences = rng.integers(model.d_vocab // 50, model.d_vocab // 2, size=(4 + 24, 12))
    scores = pattern_scores(model, sequences)["induction"]  # [sequence, layer, head]
    # The best of many heads is partly luck, so it is chosen on other sequences than the judged.
    [best], judged = top_heads(scores[:4].mean(axis=0), 1), scores[4:]
    claim.note(f"The head is {best}.")
    claim.figure(HeatMap(judged.mean(axis=0), xlabel="head", ylabel="layer"), "Induction scores.")
    assert claim.holds(Mean(judged[:, best.layer, best.head], clusters=None, range=(0, 1)))
