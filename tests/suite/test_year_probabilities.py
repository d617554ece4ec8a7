import numpy as np
import pytest
from numpy.testing import assert_allclose

from fixtures.greater_than import (
    YEARS,
    probability_differences,
    splits_years_at_the_century,
    year_probabilities,
)
from pytest_claims import Prompts
from pytest_claims.models import Model
from pytest_claims.models.testing import save_tiny_model


def started_in(*years):
    texts = [f"From {year} to {year[:2]}" for year in years]
    return Prompts(texts, columns={"yy": [year[2:] for year in years]})


def test_a_year_of_two_tokens_gets_the_probability_of_both(tmp_path):
    model, prompts = Model.load(save_tiny_model(tmp_path)), started_in("1732", "1207")
    expected = model.answer_logprobs(np.repeat(prompts.texts, 100), YEARS * 2).reshape(2, 100)
    assert_allclose(np.log(year_probabilities(model, prompts)), expected, atol=1e-4)


def test_the_starting_year_itself_is_not_later():
    uniform = np.full((2, 100), 0.01)
    differences = probability_differences(uniform, started_in("1732", "1207"))
    assert differences == pytest.approx([0.67 - 0.33, 0.92 - 0.08])


def test_a_year_that_is_one_token_cannot_be_asked_for_by_halves():
    gpt2 = Model.load("openai-community/gpt2")
    assert splits_years_at_the_century(gpt2, started_in("1732"))
    assert not splits_years_at_the_century(gpt2, started_in("1732", "1999"))
