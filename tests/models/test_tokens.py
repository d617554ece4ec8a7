"""What is scored is what was meant, with each kind of tokenizer."""

from functools import cache

import numpy as np
import pytest
from numpy.testing import assert_allclose

from pytest_claims.errors import ClaimsError
from pytest_claims.methods.steering import contrast_vectors
from pytest_claims.models import Ablate, Model, Resid, Span
from pytest_claims.models.testing import CHAT_TEMPLATE, save_tiny_model
from pytest_claims.prompts import Prompts
from tests.models import trained_tokenizers

DATED = "  {% if strftime_now is defined %}{{ strftime_now('%Y %b') }}{% endif %}" + CHAT_TEMPLATE


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    @cache
    def save(kind, template=CHAT_TEMPLATE):
        tokenizer, folder = getattr(trained_tokenizers, kind)(), tmp_path_factory.mktemp(kind)
        tokenizer.chat_template = template
        # As in Phi-1.5, only the tokenizer knows the special tokens.
        save_tiny_model(
            folder, "llama", vocab_size=len(tokenizer), bos_token_id=None, eos_token_id=None
        )
        for file in folder.glob("tokenizer*"):
            file.unlink()
        tokenizer.save_pretrained(folder)
        return folder, tokenizer

    return save


@pytest.fixture(params=["byte_level", "sentencepiece", "adding_bos"])
def kind(request):
    return request.param


@pytest.fixture
def model(saved, kind):
    return Model.load(saved(kind)[0])


def shown(model, ids):
    return model.decode(ids).removeprefix(trained_tokenizers.START)


def test_by_default_a_text_starts_as_its_tokenizer_starts_it(saved, kind, model):
    folder, tokenizer = saved(kind)
    assert model.tokens("The cat") == [tokenizer("The cat")["input_ids"]]
    assert model.bos == (kind == "adding_bos")
    bare = tokenizer("The cat", add_special_tokens=False)["input_ids"]
    assert Model.load(folder, bos=False).tokens("The cat") == [bare]
    assert Model.load(folder, bos=True).tokens("The cat") == [[tokenizer.bos_token_id, *bare]]
    assert model.bridge.to_tokens("The cat").tolist() == model.tokens("The cat")


def test_token_ids_get_no_second_bos(model):
    assert model.tokens(model.tokens("The cat")) == model.tokens("The cat")


def test_the_stop_token_is_the_tokenizers_too(saved, kind, model):
    assert model._measurer.weights_id.checkpoint.stop_tokens == [saved(kind)[1].eos_token_id]


@pytest.mark.parametrize(
    ("prompt", "answer"),
    [
        ("She is un", "able"),
        ("She is", " able"),
        ("She is ab", "le to run"),
        ("Answer: ", "yes"),
        ("Answer:\n", "4"),
        ("2 + 2 =", " 4"),
    ],
)
def test_a_prompt_and_its_answer_spell_what_was_written(model, prompt, answer):
    [ids], [after] = model.tokens(prompt), model.answer_tokens([prompt], [answer])
    assert shown(model, ids + after) == prompt + answer


def test_an_answer_after_token_ids_gains_no_space(model):
    [ids] = model.tokens("2 + 2 = 1")
    assert shown(model, ids + model.answer_tokens([ids], ["4"])[0]) == "2 + 2 = 14"


def test_reads_edits_and_scores_see_one_last_token(model):
    spaced, plain = ["Answer: "], ["Answer:"]
    assert model.tokens(spaced) == model.tokens(plain)
    assert np.array_equal(model.residuals(spaced), model.residuals(plain))
    variants = [[], [Ablate(Resid(1), at=-1)]]
    assert_allclose(
        model.answer_logprobs(spaced, "yes", variants=variants),
        model.answer_logprobs(plain, " yes", variants=variants),
    )


def test_a_letter_that_the_tokenizer_lacks_is_not_scored_as_unknown(saved):
    with pytest.raises(ClaimsError, match="cannot spell"):
        Model.load(saved("sentencepiece")[0]).answer_logprobs("The cat", " Ж")


def test_a_column_of_bare_answers_is_joined_as_its_set_is(model):
    columns = {"right": ["himself"], "wrong": ["able"]}
    unsaid, spaced = (Prompts(["The boy hurt"], columns=columns, join=j) for j in (None, " "))
    with pytest.raises(ClaimsError, match='join=" "'):
        model.logit_diffs(unsaid, unsaid["right"], unsaid["wrong"])
    expected = model.logit_diffs(spaced, [" himself"], [" able"])
    assert model.logit_diffs(spaced, spaced["right"], spaced["wrong"]) == expected


def test_a_template_that_prints_the_date_prints_one_date(saved, kind):
    model = Model.load(saved(kind, DATED)[0])
    assert shown(model, model.tokens(Prompts(["cat"], chat=True))[0]).startswith("2024 Jul<user>")


def test_a_slot_is_not_found_in_the_chat_template(model):
    prompts = Prompts(["bot"], chat=True, columns={"who": ["bot"]}, slots=["who"])
    [ids], [positions] = model.tokens(prompts), model.positions(prompts, Span("who"))
    assert model.decode(ids[positions[-1] + 1 :]) == "</user><bot>"


def test_a_slot_whose_value_is_part_of_a_longer_name(model):
    text = "Mexico City is the capital of Mexico"
    prompts = Prompts([text], columns={"country": ["Mexico"]}, slots=["country"])
    with pytest.raises(ClaimsError, match="choose by number"):
        model.positions(prompts, "country")
    assert model.positions(prompts, "country.2") == model.positions(prompts, "last")


def test_both_sides_of_a_contrast_go_into_the_template(model):
    texts, others = ["the cat", "the boy"], ["he is", "She is"]
    prompts = Prompts(texts, chat=True, columns={"other": others})
    expected = contrast_vectors(model, prompts, Prompts(others, chat=True))
    for other in (prompts["other"], others):
        assert_allclose(contrast_vectors(model, prompts, other), expected)


def test_a_set_that_is_used_again_keeps_its_tokens_and_follows_the_model(tiny, tiny_folder):
    prompts = Prompts(["a red fish"], columns={"colour": ["red"]}, slots="colour")
    [ids], [[at]] = tiny.tokens(["a red fish"]), tiny.positions(prompts, "colour")
    tiny.tokens(prompts)[0].clear()
    with_bos = Model.load(tiny_folder("gpt2"), bos=True)

    assert tiny.tokens(prompts) == [ids] == [with_bos.tokens(prompts)[0][1:]]
    assert with_bos.positions(prompts, "colour") == [[at + 1]]
