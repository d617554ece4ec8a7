"""Python looks for cycles by the count of objects, so a few large arrays in one can stay long."""

import gc

import numpy as np
import pytest
import torch

from pytest_claims.models import Ablate, CutAttention, Head, Mlp, Patch, PerPrompt, Resid
from pytest_claims.models.loading import slot

PROMPTS, OTHERS = ["one fish", "two fish"], ["red fish", "old fish"]
RIGHT, WRONG = [[3], [4]], [[5], [6]]
CALLS = {
    "residuals": lambda m: m.residuals(PROMPTS),
    "attention": lambda m: m.attention(PROMPTS, variants=[[CutAttention(Head(0, 0), to=0)]]),
    "kl": lambda m: m.kl(PROMPTS, variants=[[Ablate(Mlp(0), to="mean")]]),
    "per prompt": lambda m: m.losses(PROMPTS, variants=[[PerPrompt([Ablate(Mlp(0)), []])]]),
    "edges": lambda m: m.logit_diffs(PROMPTS, RIGHT, WRONG, variants=[[Patch(m.edges, OTHERS)]]),
    "lens": lambda m: m.logit_lens(PROMPTS),
    "generate": lambda m: m.generate(PROMPTS, 3),
    "gradients": lambda m: m.gradients(PROMPTS, Resid(0), RIGHT),
    "attributions": lambda m: m.attributions(PROMPTS, OTHERS, RIGHT, WRONG, steps=2),
}


def arrays_left_in_cycles(call):
    gc.collect()
    gc.set_debug(gc.DEBUG_SAVEALL)
    try:
        call()
        gc.collect()
        held = gc.get_referents(*gc.garbage)
        return [each.shape for each in held if isinstance(each, np.ndarray | torch.Tensor)]
    finally:
        gc.set_debug(0)
        gc.garbage.clear()


@pytest.mark.parametrize("name", CALLS)
def test_a_call_frees_its_arrays_when_it_ends(tiny, name):
    CALLS[name](tiny)  # loading may leave some
    tiny.forget()
    assert not arrays_left_in_cycles(lambda: CALLS[name](tiny))


def test_an_array_in_a_cycle_is_found():
    def leak():
        cycle = [np.zeros(3)]
        cycle.append(cycle)

    assert arrays_left_in_cycles(leak) == [(3,)]


def test_memory_goes_back_after_a_job_that_grew_the_process_and_after_no_other(tiny, monkeypatch):
    tiny.residuals(PROMPTS)
    resident, returned = [10**9], []
    monkeypatch.setattr(slot, "_resident_bytes", lambda: resident[0])
    monkeypatch.setattr(slot, "_return_freed_memory", lambda: returned.append(resident[0]))
    monkeypatch.setattr(slot.SLOT, "_resident_when_tidied", resident[0])
    for growth in (slot.GROWTH_BYTES, 1, slot.GROWTH_BYTES):
        resident[0] += growth
        tiny.residuals(PROMPTS)
    assert returned == [10**9 + slot.GROWTH_BYTES + 1]
