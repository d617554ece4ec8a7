import pytest
import torch
from transformers import AutoModelForCausalLM, AutoTokenizer

from pytest_claims import Above, Ratio

MODEL = "distilbert/distilgpt2"
REVISION = "2290a62682d06624634c1f46a6ad5be0f47f38aa"
LAYER = 2
SENTENCE = "In distilgpt2, the first token's residual is over ten times as long as the last one's."


def first_over_last(residuals, prompts):
    """`residuals` has a [position, d_model] tensor for each prompt."""
    norms = torch.stack([each[[0, -1]].norm(dim=-1) for each in residuals])
    return Ratio(norms[:, 0], norms[:, 1], clusters=prompts.clusters)


@pytest.mark.claim(SENTENCE, expect=Above(10), prompts="sentences", n=24)
def test_with_transformer_lens(claim, prompts):
    from transformer_lens.model_bridge import TransformerBridge

    bridge = TransformerBridge.boot_transformers(MODEL, revision=REVISION, device="cpu")
    hook, residuals = f"blocks.{LAYER}.hook_out", []
    for text in prompts.texts:
        tokens = bridge.to_tokens(text, prepend_bos=False)
        with torch.no_grad():
            _, cache = bridge.run_with_cache(tokens, names_filter=hook, stop_at_layer=LAYER + 1)
        residuals.append(cache[hook][0])
    assert claim.holds(first_over_last(residuals, prompts))


@pytest.mark.claim(SENTENCE, expect=Above(10), prompts="sentences", n=24)
def test_with_nnsight(claim, prompts):
    nnsight = pytest.importorskip("nnsight", reason="nnsight is not installed")

    traced = nnsight.NNsight(AutoModelForCausalLM.from_pretrained(MODEL, revision=REVISION))
    tokenizer = AutoTokenizer.from_pretrained(MODEL, revision=REVISION)
    residuals = []
    for text in prompts.texts:
        tokens = tokenizer(text, return_tensors="pt").input_ids
        with torch.no_grad(), traced.trace(tokens) as tracer:
            residuals.append(traced.transformer.h[LAYER].output[0])
            tracer.stop()
    assert claim.holds(first_over_last(residuals, prompts))
