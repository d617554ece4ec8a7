import pytest

from pytest_claims import Above, Ratio
from pytest_claims.figures import Curves, mean_curve
from pytest_claims.models import Patch, Resid

LAYER = 1


@pytest.mark.claim(
    "After block 1, the name's position carries most of what decides the pronoun.",
    expect=Above(0.5),
    prompts="pronouns",
    n=24,
    models=["distilbert/distilgpt2"],
)
def test_name_carries_the_pronoun(claim, model, prompts):
    answers, corrupt = (prompts["right"], prompts["wrong"]), prompts.with_slots(name="other")
    patches = [[Patch(Resid(layer), source=prompts, at="name")] for layer in range(model.n_layers)]
    diffs = model.logit_diffs(corrupt, *answers, variants=[[], *patches])
    gap, restored = model.logit_diffs(prompts, *answers) - diffs[0], diffs[1:] - diffs[0]
    claim.requires(gap.mean() > 1, "The name hardly changes the model's pronoun.")
    curve = mean_curve("restored", restored.T, clusters=prompts.clusters)
    claim.figure(Curves([curve], ylabel="logit difference", lines={"all of it": gap.mean()}))
    assert claim.holds(Ratio(restored[LAYER], gap, clusters=prompts.clusters))
