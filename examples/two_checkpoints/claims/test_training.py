import pytest

from pytest_claims import Above, Paired, Prompts
from pytest_claims.models import Ablate, Attn

NUMBERS = range(100, 200)
PARITY = Prompts([f"{n}:" for n in NUMBERS], answers=["eo"[n % 2] for n in NUMBERS])


def cost_of_first_attention(model, prompts):
    variants = [[], [Ablate(Attn(0), to="mean", at="last")]]
    intact, ablated = model.answer_logprobs(prompts, variants=variants)
    return intact - ablated


@pytest.mark.claim(
    "Training makes the answer depend more on the first block's attention.",
    expect=Above(0.2),
    prompts=PARITY,
    n=72,
    cluster="number",
    models=[("checkpoints/before", "checkpoints/after")],
)
def test_training_recruits_attention(claim, model_pair, prompts):
    before, after = (cost_of_first_attention(model, prompts) for model in model_pair)
    assert claim.holds(Paired(after, before, clusters=prompts.clusters))
