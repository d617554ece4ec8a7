import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from transformer_lens.head_detector import (
    get_duplicate_token_head_detection_pattern,
    get_induction_head_detection_pattern,
    get_previous_token_head_detection_pattern,
)
from transformers import AutoModelForCausalLM

from pytest_claims import ClaimsError, Prompts
from pytest_claims.methods.patterns import (
    heads_above,
    pattern_scores,
    repeat_prefixes,
    repeat_prompts,
)
from pytest_claims.models import Head, Model
from pytest_claims.models.testing import save_tiny_model

BOS = 256
SEQUENCES = st.lists(
    st.lists(st.integers(0, 255), min_size=3, max_size=9, unique=True), min_size=1, max_size=3
)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return save_tiny_model(tmp_path_factory.mktemp("llama"), "llama")


@pytest.fixture(scope="module")
def plain(folder):
    return AutoModelForCausalLM.from_pretrained(folder, attn_implementation="eager").eval()


def detected(plain, row, bos):
    """Plain attention, summed under TransformerLens's own masks of the patterns."""
    tokens = torch.tensor([[BOS] * bos + row + row])
    with torch.no_grad():
        attention = torch.cat(plain(tokens, output_attentions=True).attentions)
    masks = {
        "previous token": get_previous_token_head_detection_pattern(tokens),
        "duplicate": get_duplicate_token_head_detection_pattern(tokens),
        "induction": get_induction_head_detection_pattern(tokens),
        "first token": torch.arange(tokens.shape[1]) == 0,
    }
    scored = slice(1 - len(row), None)
    return {name: (attention * mask).sum(-1)[..., scored].mean(-1) for name, mask in masks.items()}


@settings(max_examples=10, deadline=None, derandomize=True)
@given(SEQUENCES, st.booleans())
def test_scores_match_the_head_detector_at_any_lengths(folder, plain, rows, bos):
    scores = pattern_scores(Model.load(folder, bos=bos), rows)
    for index, row in enumerate(rows):
        expected = detected(plain, row, bos)
        assert list(scores) == list(expected)
        for name in scores:
            assert_allclose(scores[name][index], expected[name], atol=1e-5)


def test_many_sequences_keep_their_order(folder):
    model, rows = Model.load(folder), np.random.default_rng(0).integers(256, size=(50, 4))
    together, alone = pattern_scores(model, rows), pattern_scores(model, rows[-1:])
    assert together["induction"].shape == (50, model.n_layers, model.n_heads)
    assert_allclose(together["induction"][-1:], alone["induction"], atol=1e-5)


def test_heads_are_chosen_by_their_mean_score():
    scores = np.array([[[0.9, 0.0], [0.5, 1.0]], [[0.0, 0.0], [0.5, 0.2]]])
    assert heads_above(scores, 0.5) == [Head(1, 0), Head(1, 1)]
    assert heads_above(scores, 0.7) == []


def test_a_repeat_is_cued_by_two_tokens_and_keeps_its_cluster():
    sequences = Prompts([[1, 2, 3, 4]], clusters=["first"])
    prompts = repeat_prompts(sequences)
    assert (prompts.texts, prompts.clusters) == ([[1, 2, 3, 4, 1, 2]], ["first"])
    assert list(prompts.answers[0]) == [3, 4]
    assert repeat_prefixes(sequences).texts == [[1, 2, 3, 4, 1, 2], [1, 2, 3, 4, 1, 2, 3]]


@pytest.mark.parametrize("sequences", [["some text"], [[1, 2]], [1, 2, 3], [[1.5, 2, 3]], []])
def test_only_token_ids_can_be_repeated(sequences):
    with pytest.raises(ClaimsError, match="a list of 3 or more token ids"):
        repeat_prompts(sequences)
