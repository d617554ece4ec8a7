import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.linalg import orth, subspace_angles
from scipy.stats import ortho_group

from pytest_claims import ClaimsError
from pytest_claims.methods.projections import chance_share, share, split
from pytest_claims.methods.similarity import cosine

WIDTH = 12
quick = settings(max_examples=30, derandomize=True, deadline=None)


@st.composite
def problems(draw):
    """Vectors, and directions among which some are repeats, mixtures or zero."""
    rng = np.random.default_rng(draw(st.integers(0, 999)))
    directions = [rng.normal(size=WIDTH)]
    for kind in draw(st.lists(st.sampled_from(["new", "axis", "mix", "zero"]), max_size=WIDTH - 2)):
        options = {
            "new": rng.normal(size=WIDTH),
            "axis": np.eye(WIDTH)[rng.integers(4)],
            "mix": rng.normal(size=len(directions)) @ directions,
            "zero": np.zeros(WIDTH),
        }
        directions.append(options[kind])
    return rng.normal(size=(3, WIDTH)), np.array(directions)


@quick
@given(problems())
def test_each_nested_share_is_the_cosine_of_scipys_principal_angle(problem):
    x, directions = problem
    sizes = range(1, len(directions) + 1)
    angles = [
        [subspace_angles(row[:, None], orth(directions[:k].T, rcond=1e-9))[0] for k in sizes]
        for row in x
    ]
    assert share(x, directions, sizes) == pytest.approx(np.cos(angles), abs=1e-7)


@quick
@given(problems())
def test_the_parts_add_up_and_the_orthogonal_one_moves_no_bare_logit(problem):
    x, directions = problem
    parallel, orthogonal = split(x, directions)
    assert parallel + orthogonal == pytest.approx(x)
    assert (parallel + 10 * orthogonal) @ directions.T == pytest.approx(x @ directions.T, abs=1e-9)
    lengths = np.linalg.norm(parallel, axis=1) / np.linalg.norm(x, axis=1)
    assert share(x, directions) == pytest.approx(lengths)


@quick
@given(problems(), st.floats(1e-8, 1e8))
def test_shares_and_cosines_ignore_rotation_and_scale(problem, scale):
    x, directions = problem
    turn = ortho_group.rvs(WIDTH, random_state=0)
    assert share(x @ turn / scale, scale * directions @ turn) == pytest.approx(share(x, directions))
    assert cosine(scale * x @ turn, x[::-1] @ turn) == pytest.approx(cosine(x, x[::-1]))


def test_a_dependent_direction_invents_no_dimension():
    assert share([3, 0, 4, 0], [[1, 0, 0, 0], [2, 0, 0, 0], [0, 1, 0, 0]]) == pytest.approx(0.6)
    assert share([3, 0, 4, 0], np.zeros((2, 4))) == 0
    rows = np.random.default_rng(0).normal(size=(3, 64)).astype(np.float32)
    rounded_sum = rows[0] + rows[1]
    assert share(rows[2], [*rows[:2], rounded_sum]) == pytest.approx(share(rows[2], rows[:2]))


def test_chance_is_the_root_mean_square_share_of_a_basis():
    shares = share(np.eye(WIDTH), np.random.default_rng(0).normal(size=(7, WIDTH)), [2, 7])
    assert np.sqrt(np.mean(shares**2, axis=0)) == pytest.approx(chance_share([2, 7], WIDTH))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: share(np.ones(3), np.eye(3)), "from 1 to 2"),
        (lambda: split(np.ones(3), np.eye(3)), "from 1 to 2"),
        (lambda: share(np.ones(4), np.eye(4)[:2], k=3), "only 2 directions"),
        (lambda: share(np.ones(4), np.eye(4)[:2], k=1.5), "whole number"),
        (lambda: share(np.ones(4), np.eye(4)[:2], k=[]), "whole number"),
        (lambda: share(np.ones(4), np.eye(4)[:, :2]), "shapes are"),
        (lambda: share(np.zeros(4), np.eye(4)[:2]), "length 0"),
        (lambda: share([np.nan, 1], [[1, 0]]), "NaN"),
        (lambda: cosine([0, 0], [1, 0]), "length 0"),
        (lambda: cosine(np.ones((2, 3)), np.ones((1, 3))), "in pairs"),
    ],
)
def test_bad_input_is_refused(call, message):
    with pytest.raises(ClaimsError, match=message):
        call()
