import pytest

from pytest_claims import Above, Paired
from pytest_claims.methods.ablation import random_controls
from pytest_claims.models import Ablate, Head

HEAD = Head(8, 6)


@pytest.mark.claim(
    "Without head 8.6, GPT-2 prefers the right name less than without another head of its layer.",
    expect=Above(0.25),
    prompts="gifts",
    n=24,
    models=["openai-community/gpt2"],
)
def test_head_8_6_matters(claim, model, prompts, rng):
    control = random_controls(model, [HEAD], prompts.clusters, rng, to="zero", at="last")
    variants = [[], [Ablate(HEAD, to="zero", at="last")], [control]]
    intact, without_head, without_other = model.logit_diffs(
        prompts, prompts["right"], prompts["wrong"], variants=variants
    )
    claim.requires(intact.mean() > 1, "The model does not prefer the right name.")
    assert claim.holds(Paired(without_other, without_head, clusters=prompts.clusters))
