import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from transformers import AutoModelForCausalLM

from pytest_claims import ClaimsError, Prompts
from pytest_claims.methods.steering import (
    Generations,
    Grid,
    Setting,
    contrast_vectors,
    gives_answer,
    random_vectors,
    steer,
    steer_beside_random,
    sweep,
)
from pytest_claims.models import Model
from pytest_claims.models.testing import save_tiny_model

SOURCE = Prompts(["Add 3 and 4:", "Sum 12, 5:", "1 + 1 ="], clusters=["a", "b", "a"])
TARGET = Prompts(["Sort 9, 2?", "Order 41, 7, 8!"])
GRID = Grid([0, 2], [1.5, 3, 20])


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return save_tiny_model(tmp_path_factory.mktemp("tiny"))


@pytest.fixture(scope="module")
def model(folder):
    return Model.load(folder, device="cpu")


@pytest.fixture(scope="module")
def plain(folder):
    return AutoModelForCausalLM.from_pretrained(folder).eval().requires_grad_(False)


def plain_residual(plain, ids, layer):
    seen = []
    with plain.transformer.h[layer].register_forward_hook(lambda _, __, out: seen.append(out)):
        plain(torch.tensor([ids]))
    return seen[0][0, -1].numpy()


def plain_generation(plain, ids, layer, vector):
    def add(_, __, out):
        out[0, len(ids) - 1 :] += torch.tensor(vector)

    new = []
    with plain.transformer.h[layer].register_forward_hook(add):
        for _ in range(3):
            new.append(int(plain(torch.tensor([ids + new])).logits[0, -1].argmax()))
    return new


def test_vectors_are_the_difference_of_plain_centroids(model, plain):
    source, target = (
        np.mean([plain_residual(plain, ids, 2) for ids in model.tokens(prompts)], axis=0)
        for prompts in (SOURCE, TARGET)
    )
    assert contrast_vectors(model, SOURCE, TARGET)[2] == pytest.approx(target - source, abs=1e-4)


def test_a_sweep_and_its_control_equal_plain_hooked_generation(model, plain):
    vectors = contrast_vectors(model, SOURCE, TARGET)
    randoms = random_vectors(vectors, SOURCE.clusters, np.random.default_rng(3))
    steered, control = steer_beside_random(
        model, SOURCE, vectors, GRID, np.random.default_rng(3), 3
    )
    for (row, column, prompt), text in np.ndenumerate(steered.texts):
        layer, strength = GRID.layers[row], GRID.strengths[column]
        ids = model.tokens(SOURCE)[prompt]
        assert text == model.decode(plain_generation(plain, ids, layer, strength * vectors[layer]))
        expected = plain_generation(plain, ids, layer, strength * randoms[layer, prompt])
        assert control.texts[row, column, prompt] == model.decode(expected)
    assert len(set(steered.texts.ravel())) > len(SOURCE)
    assert (sweep(model, SOURCE, vectors, GRID, 3).texts == steered.texts).all()
    assert (steer(model, SOURCE, vectors, Setting(2, 3), 3).texts == steered.texts[1, 1]).all()


@settings(derandomize=True, max_examples=30, deadline=None, database=None)
@given(st.lists(st.sampled_from("abcd"), min_size=1, max_size=8), st.floats(0.01, 1000))
def test_random_vectors_match_the_norm_and_are_fresh_for_each_cluster(clusters, scale):
    rng = np.random.default_rng(0)
    vectors = scale * rng.normal(size=(3, 16))
    randoms = random_vectors(vectors, clusters, rng)
    assert np.allclose(np.linalg.norm(randoms, axis=2).T, np.linalg.norm(vectors, axis=1))
    equal = (randoms[0, :, None] == randoms[0]).all(-1)
    assert (equal == (np.array(clusters)[:, None] == np.array(clusters))).all()


def test_a_grid_spans_the_depth(model):
    assert Grid.spanning(model, [1]).layers == [0, 1, 2]
    assert Grid.spanning(model, [1], most_layers=2).layers == [0, 2]


def test_the_best_of_equal_settings_is_gentle_and_inside_its_plateau():
    grid = Grid([0, 4, 8, 12], [5, 1])
    assert grid.best([[0, 0], [0, 0.5], [0.6, 0], [0, 0]]) == (8, 5)
    assert grid.best([[1, 1], [0, 1], [0, 1], [1, 0]]) == (4, 1)


def test_a_loop_passes_the_checker_but_is_no_hit():
    texts = ["not the bigger, bigger, bigger, bigger", " 7 is bigger", " 7"]
    made = Generations(SOURCE, np.array([texts], dtype=object))
    assert made.passing(lambda text: "bigger" in text).tolist() == [[True, True, False]]
    assert made.hits(lambda text: "bigger" in text).tolist() == [[False, True, False]]
    assert made.hits(gives_answer, ["not", "8", "7"]).tolist() == [[False, False, True]]


@pytest.mark.parametrize(
    ("text", "answer", "right"),
    [
        ("\nTunis.", " Tunis", True),
        (" 3, 4, 29\n", " 3, 4, 29", True),
        (" Tunisia", " Tunis", False),
        (" 3, 4, 290", " 3, 4, 29", False),
        (" 3.5", " 3", False),
        (" not Tunis", " Tunis", False),
    ],
)
def test_an_answer_is_given_whole_and_first(text, answer, right):
    assert gives_answer(text, answer) == right


def test_wrong_shapes_are_refused(model):
    with pytest.raises(ClaimsError, match="each of the model's 3 layers"):
        steer(model, SOURCE, np.ones(32), Setting(0, 1))
    with pytest.raises(ClaimsError, match=r"layers from 0 to 2, but found \[3\]"):
        steer(model, SOURCE, np.ones((3, 32)), Setting(3, 1))
    with pytest.raises(ClaimsError, match=r"\[layer, d_model\]"):
        random_vectors(np.ones(32), ["a"], np.random.default_rng(0))
    with pytest.raises(ClaimsError, match=r"\[layer, strength\]"):
        GRID.best(np.zeros((3, 2)))
