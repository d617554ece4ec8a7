from itertools import permutations

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from scipy import stats

from pytest_claims.errors import ClaimsError
from pytest_claims.methods.alignment import (
    cka,
    dtw_cost,
    dtw_gain,
    dtw_path,
    jackknife_cka,
    matching_null,
)

seeded = settings(derandomize=True, deadline=None, max_examples=30)
# Few distinct costs, so that paths often tie.
costs = arrays(float, array_shapes(min_dims=2, max_dims=2, max_side=5), elements=st.integers(0, 3))


def normal(*shape, seed=0):
    return np.random.default_rng(seed).normal(size=shape)


def paths_to(i, j):
    if (i, j) == (0, 0):
        return [[(0, 0)]]
    before = [cell for cell in ((i - 1, j - 1), (i - 1, j), (i, j - 1)) if min(cell) >= 0]
    return [[*path, (i, j)] for cell in before for path in paths_to(*cell)]


def test_biased_cka_is_the_feature_space_formula():
    x, y = (a - a.mean(0) for a in (normal(30, 5), normal(30, 8, seed=1)))
    expected = np.linalg.norm(x.T @ y) ** 2 / np.linalg.norm(x.T @ x) / np.linalg.norm(y.T @ y)
    assert cka(x + 9, y, unbiased=False) == pytest.approx(expected)


def test_unbiased_cka_is_the_u_statistic():
    def hsic(x, y):
        i, j, k, m = np.array(list(permutations(range(7), 4))).T
        return np.mean(np.vecdot(x[i] - x[j], x[k] - x[m]) * np.vecdot(y[i] - y[j], y[k] - y[m]))

    x, y = normal(7, 3) + 4, normal(7, 5, seed=1)
    assert cka(x, y) == pytest.approx(hsic(x, y) / np.sqrt(hsic(x, x) * hsic(y, y)))


def test_only_biased_cka_finds_wide_noise_alike():
    x, y = normal(60, 1536), normal(60, 2048, seed=1)
    assert cka(x, y, unbiased=False) == pytest.approx(0.965, abs=0.005)
    assert abs(cka(x, y)) < 0.1


@seeded
@given(st.integers(0, 2**32), st.floats(1e-3, 1e3), st.booleans())
def test_cka_ignores_rotation_scale_and_shift(seed, scale, unbiased):
    x = normal(12, 6, seed=seed)
    moved = scale * x @ stats.ortho_group.rvs(6, random_state=0) + 100
    assert cka(x, moved, unbiased) == pytest.approx(1)


@pytest.mark.parametrize("unbiased", [True, False])
def test_the_jackknife_by_group_and_layer_equals_recomputing(unbiased):
    x, y = normal(20, 2, 5), normal(20, 3, 4, seed=1)
    clusters = np.arange(20) % 8
    groups = clusters % 2
    fast = jackknife_cka(x, y, clusters=clusters, within=groups, unbiased=unbiased)
    assert fast.shape == (9, 2, 2, 3)
    for sample, group, a, b in np.ndindex(fast.shape):
        kept = (clusters != sample - 1) & (groups == group)
        assert fast[sample, group, a, b] == pytest.approx(cka(x[kept, a], y[kept, b], unbiased))


@seeded
@given(costs, st.sampled_from([None, 2, 3]))
def test_dtw_finds_the_best_of_all_paths_in_the_band(cost, band):
    last_i, last_j = np.array(cost.shape) - 1
    reach = np.inf if band is None else band * min(last_i, last_j)
    allowed = [
        path
        for path in paths_to(last_i, last_j)
        if min(cost.shape) == 1 or all(abs(i * last_j - j * last_i) <= reach for i, j in path)
    ]
    total, length = min((sum(cost[cell] for cell in path), len(path)) for path in allowed)
    path = dtw_path(cost, band=band)
    assert path in allowed
    assert (sum(cost[cell] for cell in path), len(path)) == (total, length)
    assert dtw_cost(cost, band=band) == total / length == dtw_cost(cost.T, band=band)


@pytest.mark.parametrize("shape", [(28, 16), (12, 30), (2, 40), (5, 5)])
@pytest.mark.parametrize("band", [0, 1, 6])
def test_any_band_lets_a_path_through(shape, band):
    assert dtw_cost(np.zeros(shape), band=band) == 0


def test_the_band_keeps_the_path_from_a_cheap_detour():
    cost = np.ones((10, 10))
    cost[0], cost[:, -1] = 0, 0
    assert dtw_cost(cost) == 0
    assert max(j - i for i, j in dtw_path(cost, band=2)) == 2


def test_gain_is_against_the_mean_of_shuffled_layers():
    ordered = np.abs(np.linspace(0, 1, 3)[:, None] - np.linspace(0, 1, 4)) + 0.1
    mean = np.mean([dtw_cost(ordered[:, order]) for order in permutations(range(4))])
    stack = np.array([ordered, np.ones((3, 4)), ordered])
    gains = dtw_gain(stack, rng=np.random.default_rng(0), shuffles=5000)
    assert gains == pytest.approx(np.array([1, 0, 1]) * (1 - dtw_cost(ordered) / mean), abs=0.01)


def test_matching_is_scipys_exact_test():
    cost = normal(6, 6)
    expected = stats.permutation_test(
        (np.arange(6),),
        lambda order: cost[np.arange(6), order].mean(),
        permutation_type="pairings",
        alternative="less",
    )
    assert matching_null(cost).p_value == pytest.approx(expected.pvalue)
    assert matching_null(1 - np.eye(6)).p_value == 1 / 720


@pytest.mark.parametrize(
    ("attempt", "message"),
    [
        (lambda: cka(normal(9, 2), normal(8, 2)), "same prompts"),
        (lambda: cka(normal(3, 2), normal(3, 2)), "four prompts"),
        (lambda: cka(normal(9, 2), np.full((9, 2), 0.1)), "do not differ"),
        (lambda: dtw_cost([[np.nan]]), "NaN"),
        (lambda: dtw_cost(np.eye(3), band=-1), "band"),
        (lambda: matching_null(np.eye(12)), "2 to 8"),
    ],
)
def test_bad_input_is_named(attempt, message):
    with pytest.raises(ClaimsError, match=message):
        attempt()
