"""Published values and known traps, on the real GPT-2."""

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose

from pytest_claims.models import Ablate, Head, Model, Patch, Resid, Span, Steer
from pytest_claims.prompts import Prompts
from tests.models.oracle import Oracle

GPT2 = "openai-community/gpt2"


@pytest.fixture(scope="module")
def gpt2():
    return Model.load(GPT2)


def test_the_published_ioi_logit_differences():
    prompts = Prompts.load("fixtures/prompts/ioi_published.toml")
    variants = [[], [Ablate(Head(9, 9), to="zero", at="last")]]
    model = Model.load(GPT2, bos=True)
    diffs = model.logit_diffs(prompts, prompts["right"], prompts["wrong"], variants=variants)
    assert_allclose(diffs.mean(1), [3.552, 2.937], atol=1e-3)


def test_it_equals_the_plain_bridge(gpt2):
    oracle = Oracle(GPT2)
    prompts = ["Two plus two is", "Two plus three is not the same as two plus", "Hello"]
    answers = [" four", " two, of course", " there"]
    vector = 3 * np.random.default_rng(0).normal(size=768)
    variants = [[], [Ablate(Head(4, 11)), Steer(8, vector)]]
    logprobs = gpt2.answer_logprobs(prompts, answers, variants=variants)
    texts = gpt2.generate(prompts, 3, variants=variants)
    rows = list(zip(gpt2.tokens(prompts), gpt2.answer_tokens(prompts, answers), strict=True))
    for v, edits in enumerate(variants):
        for p, (ids, answer) in enumerate(rows):
            assert_allclose(logprobs[v, p], oracle.answer_logprob(ids, answer, edits), atol=1e-3)
            assert texts[v][p] == gpt2.decode(oracle.generate(ids, 3, edits))
    expected = oracle.activation(rows[0][0], Resid(11))[-1]
    assert_allclose(gpt2.residuals(prompts)[0, -1], expected, atol=2e-3)


def test_a_short_prompt_is_not_read_at_a_pad(gpt2):
    # Prompts run in sorted order, so the short one has a longer one on each side.
    longer = ["A much longer prompt than the first one says", "Two plus two is, as we all"]
    top = gpt2.next_token(["Two plus two is", *longer])
    assert gpt2.decode(top.ids[0]) == " a"


def test_bos_is_added_only_when_asked_and_only_once(gpt2):
    assert gpt2.tokens("Hello") == [[15496]]
    with_bos = Model.load(GPT2, bos=True)
    assert with_bos.tokens(["Hello", "<|endoftext|>Hello"]) == [[50256, 15496]] * 2
    assert with_bos.answer_tokens("It is", " Paris") == [[6342]]


def test_a_trailing_space_moves_to_the_answer(gpt2):
    scores = gpt2.answer_logprobs(["Answer: ", "Answer:"], ["4", " 4"])
    assert scores[0] == scores[1]


def test_an_answer_never_changes_its_prompts_tokens(gpt2):
    assert gpt2.answer_tokens("It is Par", "is") == gpt2.tokens("is")


def test_slots_follow_each_prompts_tokens(gpt2):
    names = ["John", "Bartholomew"]
    texts = [f"Then {name} left" for name in names]
    prompts = Prompts(texts, columns={"name": names}, slots=["name"])
    assert gpt2.positions(prompts, Span("name")) == [[1], [1, 2, 3]]
    assert gpt2.positions(prompts, "name") == [[1], [3]]
    assert Model.load(GPT2, bos=True).positions(prompts, "name") == [[2], [4]]
    swap = [[Patch(Resid(3), prompts[[1, 0]], at="name")]]
    patched = gpt2.activations(prompts, Resid(3), at="name", variants=swap)[Resid(3)][0]
    assert_allclose(patched[::-1], gpt2.residuals(prompts, at="name")[:, 3], atol=1e-3)


def test_the_bridge_is_usable_and_plain(gpt2):
    logits = gpt2.bridge("Two plus two is", prepend_bos=False)
    assert logits.requires_grad
    expected = gpt2.next_token("Two plus two is").logprobs[0, 0]
    assert_allclose(torch.log_softmax(logits[0, -1], 0).max().item(), expected, atol=1e-3)
