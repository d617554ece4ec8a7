from unittest.mock import Mock

import numpy as np
import pytest

from fixtures import branch_builders
from pytest_claims import Prompts
from pytest_claims.methods.components import Components, Projections
from pytest_claims.models import Model
from pytest_claims.models.testing import save_tiny_model


def test_on_the_prompts_that_define_the_branch_each_layer_moves_one_step(tmp_path, monkeypatch):
    texts = [f"{task} {i}:" for task in ("add", "sort", "copy") for i in range(4)]
    prompts = Prompts(texts, columns={"task": [text.split()[0] for text in texts]})
    monkeypatch.setattr(Prompts, "others", lambda self, m: self)
    model = Model.load(save_tiny_model(tmp_path, "llama"))

    moved = branch_builders.transition_contribution(Mock(), model, prompts).dots

    assert (moved.heads.sum(2) + moved.mlps).mean(0) == pytest.approx(1, abs=1e-3)


def test_unrelated_outputs_move_the_branch_just_as_their_size_predicts():
    def components(attention, mlp):
        return Components(None, np.full((4, 2), attention), np.full((4, 2), mlp))

    # Orthogonal vectors of lengths 1 and 3, along their sum.
    moved = Projections(components(0.1, 0.9), None, components(1.0, 3.0))
    by_mlps, whole = branch_builders.mlp_and_whole_movement(moved, [1])

    assert by_mlps / whole == pytest.approx(0.9)
    assert branch_builders.movement_from_size(Mock(), moved, [1]) == pytest.approx(by_mlps)


def test_heads_parts_of_the_negative_and_of_the_absolute_movement():
    heads, mlps = np.array([[[-1.0, 2]], [[-1, -2]], [[1, 1]]]), np.array([[5.0], [-1], [2]])

    negative, absolute = branch_builders.heads_parts_of_movement(
        Mock(), Components(heads, None, mlps)
    )

    assert negative == pytest.approx([1, 3 / 4, 0])
    assert absolute == pytest.approx([3 / 8, 3 / 4, 1 / 2])
