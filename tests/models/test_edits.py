import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose
from transformers import AutoModelForCausalLM

from pytest_claims.models import (
    Ablate,
    Attn,
    Embed,
    Head,
    Mlp,
    Model,
    Patch,
    PerPrompt,
    Project,
    Resid,
    Span,
    Steer,
)
from pytest_claims.models.engines.packed.passes import Passes
from pytest_claims.models.jobs import blocks
from pytest_claims.models.testing import save_tiny_model
from pytest_claims.prompts import Prompts

PROMPTS = ["one fish", "two fish", "a red fish"]
OTHERS = ["blue cat", "old cats", "a new cat!"]


def edited(model, edit, site, at="last"):
    return model.activations(PROMPTS, site, at, variants=[[edit]])[site][0]


def test_patching_the_whole_input_gives_the_donors_logits(tiny):
    patched = tiny.next_token(PROMPTS, 5, variants=[[Patch(Embed(), OTHERS)]])
    assert_allclose(patched.logprobs[0], tiny.next_token(OTHERS, 5).logprobs, atol=1e-5)


def test_the_first_position_has_a_mean_of_its_own(tiny):
    theirs = tiny.activations(OTHERS, Mlp(1), "all")[Mlp(1)]
    ours = edited(tiny, Ablate(Mlp(1), to="mean", source=OTHERS), Mlp(1), "all")
    assert_allclose(ours[0, 0], theirs[:, 0].mean(0), atol=1e-5)
    assert_allclose(ours[2, 4], np.nanmean(theirs[:, 1:], axis=(0, 1)), atol=1e-5)


def test_a_mean_with_no_source_is_over_the_calls_prompts(tiny):
    head = Head(1, 2)
    ours = edited(tiny, Ablate(head, to="mean", at="last"), head)
    assert_allclose(ours[1], tiny.activations(PROMPTS, head)[head].mean(0), atol=1e-5)


def test_resampling_takes_the_source_with_the_same_index(tiny):
    ours = edited(tiny, Ablate(Attn(2), to="resample", source=OTHERS, at="last"), Attn(2))
    assert_allclose(ours, tiny.activations(OTHERS, Attn(2))[Attn(2)], atol=1e-5)


def test_activations_can_be_passed_back_as_values(tiny):
    heads = [Head(0, 1), Head(0, 3), Head(2, 0)]
    values = tiny.activations(OTHERS, tiny.heads, "all")
    variants = [[Ablate(heads, to=values)], [Patch(head, OTHERS) for head in heads], []]
    given, patched, clean = tiny.answer_logprobs(PROMPTS, "s", variants=variants)
    assert_allclose(given, patched, atol=1e-5)
    assert np.abs(given - clean).min() > 1e-3


def test_projection_leaves_nothing_along_the_direction(tiny):
    direction = np.arange(32.0)
    assert_allclose(edited(tiny, Project(1, direction), Resid(1)) @ direction, 0, atol=1e-3)


@pytest.mark.parametrize("kind", ["gpt2", "llama", "phi"])
def test_heads_and_mlps_sum_to_the_residual(tiny_folder, kind):
    model = Model.load(tiny_folder(kind))
    heads = [Head(1, head) for head in range(4)]
    read = model.activations(PROMPTS, [Resid(0), Attn(1), Mlp(1), Resid(1), *heads])
    assert_allclose(read[Resid(0)] + read[Attn(1)] + read[Mlp(1)], read[Resid(1)], atol=1e-5)
    written = sum(read[head] @ model.head_output_weights[1, head.head] for head in heads)
    bias = read[Attn(1)] - written
    assert_allclose(bias[0], bias[2], atol=1e-5)


def test_blocks_keep_each_prompts_own_edit(tiny, monkeypatch):
    vectors = np.random.default_rng(0).normal(size=(3, 32))
    own = PerPrompt([Ablate(Head(0, 0)), [], [Ablate(Mlp(1), to="mean"), Ablate(Head(1, 1))]])
    variants = [[Steer(0, vectors)], [own], [Patch(Resid(0), OTHERS, at=[[0], [1, 2], [3]])]]
    whole = tiny.logit_diffs(PROMPTS, "es", ["x", "yz", "abc"], variants=variants)
    monkeypatch.setattr(blocks, "MAX_BLOCK_PROMPTS", 1)
    split = tiny.logit_diffs(PROMPTS, "es", ["x", "yz", "abc"], variants=variants)
    assert_allclose(split, whole, atol=1e-4)


def test_prompts_that_are_given_one_edit_still_share_their_prefix(tiny, monkeypatch):
    prompts = [f"a prefix that all have: {end}" for end in "abcdef"]
    first, second = Ablate(Mlp(0), to="mean"), Patch(Head(0, 1), prompts[::-1], at="last")
    apart = tiny.residuals(prompts, variants=[[first], [second]])
    sizes, run = [], Passes.run
    monkeypatch.setattr(Passes, "run", lambda s, n, **k: (sizes.append(len(n)), run(s, n, **k)))

    mixed = tiny.residuals(prompts, variants=[[PerPrompt([first, second] * 3)]])[0]

    assert_allclose(mixed[::2], apart[0, ::2], atol=1e-5)
    assert_allclose(mixed[1::2], apart[1, 1::2], atol=1e-5)
    assert sizes[-1] == 2 * (len(tiny.tokens(prompts)[0]) - 1) + len(prompts)


def test_long_answers_differ_by_their_log_probabilities(tiny):
    wrong = ["x", "yz", "abc"]
    expected = tiny.answer_logprobs(PROMPTS, "es") - tiny.answer_logprobs(PROMPTS, wrong)
    assert_allclose(tiny.logit_diffs(PROMPTS, "es", wrong), expected, atol=1e-4)


def test_accuracy_is_the_part_of_an_answer_that_ranks_first(tiny):
    [ids] = tiny.tokens("one")
    first = tiny.next_token([ids]).ids[0, 0]
    best, second = tiny.next_token([[*ids, first]], 2).ids[0]
    assert tiny.answer_accuracy([ids, ids], [[first, best], [first, second]]).tolist() == [1, 0.5]


def test_token_logprobs_match_the_top_tokens(tiny):
    top = tiny.next_token("one", 3)
    assert_allclose(tiny.token_logprobs("one", top.ids[0]), top.logprobs, atol=1e-5)


def test_generation_stops_at_end_of_text(tmp_path, tiny):
    first = int(tiny.next_token("one").ids[0, 0])
    stopping = Model.load(save_tiny_model(tmp_path, eos_token_id=first))
    assert tiny.generate("one", 4) != [""]
    assert stopping.generate("one", 4) == [""]


def test_a_chat_template_moves_slots_with_the_text(tiny):
    prompts = Prompts(["a cat sat"], chat=True, columns={"pet": ["cat"]}, slots=["pet"])
    [ids], [positions] = tiny.tokens(prompts), tiny.positions(prompts, Span("pet"))
    assert tiny.decode(ids) == "<user>a cat sat</user><bot>"
    assert tiny.decode(ids[position] for position in positions) == "cat"


def test_bfloat16_stays_near_float32(tiny, tiny_folder):
    variants = [[], [Steer(0, np.ones(32)), Ablate(Head(1, 1), to="mean")]]
    half = Model.load(tiny_folder("gpt2"), dtype="bfloat16")
    low, full = (m.answer_logprobs(PROMPTS, "s", variants=variants) for m in (half, tiny))
    assert 0 < np.abs(low - full).max() < 0.15


def test_a_twin_depends_on_its_seed_alone(tiny):
    first, other = (tiny.untrained(seed).residuals(PROMPTS) for seed in (0, 1))
    assert not np.allclose(first, other)
    assert not np.allclose(first, tiny.residuals(PROMPTS))
    assert np.array_equal(first, tiny.untrained(0).residuals(PROMPTS))


@pytest.mark.parametrize("seed", [None, 0])
def test_a_model_placed_by_a_device_map_gives_the_same(tiny_folder, seed):
    models = [Model.load(tiny_folder("llama"), device=device) for device in ("auto", "cpu")]
    variants = [[], [Ablate(Head(1, 1))]]
    spread, whole = (
        (model if seed is None else model.untrained(seed)).next_token(PROMPTS, variants=variants)
        for model in models
    )
    assert_allclose(spread.logprobs, whole.logprobs, atol=1e-4)


def test_a_sharded_half_precision_checkpoint_loads_whole(tiny_folder, tmp_path):
    plain = AutoModelForCausalLM.from_pretrained(tiny_folder("llama"), dtype=torch.float16)
    plain.save_pretrained(tmp_path, max_shard_size="20KB")
    assert len(list(tmp_path.glob("*.safetensors"))) > 1
    plain = AutoModelForCausalLM.from_pretrained(tmp_path, dtype=torch.float32)
    expected = plain(torch.tensor([[1, 2, 3]])).logits[0, -1].log_softmax(0)[:9].detach()
    assert_allclose(Model.load(tmp_path).token_logprobs([[1, 2, 3]], range(9))[0], expected, 1e-4)


@pytest.mark.parametrize("kind", ["gpt2", "llama", "gpt_neox"])
def test_the_harder_twin_has_trained_embeddings_and_random_blocks(tiny_folder, kind):
    model = Model.load(tiny_folder(kind))
    twins = model.untrained(), model.untrained(keep="embeddings")
    trained, plain, harder = (m.activations(PROMPTS, [Embed(), Resid(0)]) for m in (model, *twins))
    assert np.array_equal(harder[Embed()], trained[Embed()])
    assert np.array_equal(twins[1].unembedding, model.unembedding)
    assert not np.allclose(plain[Embed()], trained[Embed()])
    assert np.array_equal(twins[1].head_output_weights, twins[0].head_output_weights)
    assert not np.allclose(harder[Resid(0)], trained[Resid(0)])
