from itertools import permutations, product

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats
from scipy.spatial.distance import pdist
from sklearn.linear_model import LinearRegression
from sklearn.metrics import calinski_harabasz_score

from pytest_claims.errors import ClaimsError
from pytest_claims.methods import geometry

seeded = settings(derandomize=True, deadline=None, max_examples=15)
seeds = st.integers(0, 2**32)


def sample(seed, features=7):
    rng = np.random.default_rng(seed)
    clusters = rng.permutation(np.repeat(np.arange(12), rng.integers(1, 4, 12)))
    x = rng.normal(size=(12, features))[clusters] + rng.normal(size=(len(clusters), features))
    return x + 50, clusters % 3, clusters, rng.normal(size=(len(clusters), 2))


def samples(clusters):
    return [clusters != left_out for left_out in (-1, *dict.fromkeys(clusters))]


@seeded
@given(seeds)
def test_f_matches_scipy_and_scikit_learn(seed):
    x, labels, _, _ = sample(seed)
    one_way = stats.f_oneway(*(x[labels == label, 0] for label in range(3))).statistic
    assert geometry.f_ratio(x[:, :1], labels) == pytest.approx(one_way)
    assert geometry.f_ratio(x, labels) == pytest.approx(calinski_harabasz_score(x, labels))


@seeded
@given(seeds, st.floats(1e-3, 1e3))
def test_f_ignores_rotation_scale_and_what_covariates_explain(seed, scale):
    x, labels, _, covariates = sample(seed)
    moved = scale * x @ stats.ortho_group.rvs(7, random_state=0) + covariates @ x[:2]
    layers = geometry.f_ratio(np.stack([x, moved], 1), labels, covariates=covariates)
    assert layers == pytest.approx(geometry.f_ratio(geometry.regress_out(x, covariates), labels))


def test_regress_out_is_least_squares_whatever_the_covariates_units_and_rank():
    x, _, _, covariates = sample(0)
    expected = x - LinearRegression().fit(covariates, x).predict(covariates)
    awkward = np.column_stack([covariates * [1e9, 1e-9], covariates.sum(1), np.full(len(x), 0.1)])
    assert geometry.regress_out(x, awkward) == pytest.approx(expected)
    assert geometry.regress_out(x[:, None], covariates)[:, 0] == pytest.approx(expected)


def test_spreads_and_distances_by_hand():
    x, labels = np.array([[9.0], [11], [-1], [1], [1], [3]]), list("ccaabb")
    assert geometry.spreads(x, labels) == pytest.approx((56, 2))
    assert geometry.centroid_distances(x, labels) == pytest.approx(pdist([[0], [2], [10]]))


@seeded
@given(seeds)
def test_the_fast_jackknife_equals_refitting(seed):
    x, labels, clusters, covariates = sample(seed)
    covariates = np.column_stack([covariates, clusters == 5])  # it drops out with its cluster
    expected = [
        geometry.f_ratio(x[k], labels[k], covariates=covariates[k]) for k in samples(clusters)
    ]
    fast = geometry.jackknife_f(x, labels, clusters=clusters, covariates=covariates)
    assert fast == pytest.approx(expected)


@pytest.mark.parametrize("features", [3, 100])
def test_many_shuffles_equal_one_at_a_time(features):
    x, labels, _, covariates = sample(0, features)
    shuffles = geometry.shuffle_labels(labels, 70, rng=np.random.default_rng(0))
    expected = [geometry.f_ratio(x, row, covariates=covariates) for row in shuffles]
    assert geometry.shuffled_f(x, shuffles, covariates=covariates) == pytest.approx(expected)


def test_shuffles_keep_clusters_whole_and_inside_their_strata():
    clusters = np.arange(12) // 2
    labels, strata = np.array([0, 1, 2, 0, 0, 1])[clusters], clusters // 3
    rng = np.random.default_rng(0)
    shuffles = geometry.shuffle_labels(labels, 500, rng=rng, clusters=clusters, strata=strata)
    allowed = product(permutations([0, 1, 2]), permutations([0, 0, 1]))
    assert set(map(tuple, shuffles)) == {tuple(np.repeat(a + b, 2)) for a, b in allowed}


def test_the_closed_form_null_is_the_mean_of_every_shuffle():
    rng = np.random.default_rng(0)
    clusters = np.repeat(np.arange(7), [2, 2, 2, 2, 3, 3, 3])
    labels, endings = np.array([0, 0, 1, 1, 0, 1, 1])[clusters], clusters // 4
    x, lengths = rng.normal(size=(17, 5)) + 3 * endings[:, None], rng.normal(size=17)
    fast = geometry.jackknife_f_over_shuffled(
        x, labels, clusters=clusters, covariates=lengths, within=endings
    )

    def by_enumeration(x, kept):
        rest, n = geometry.regress_out(x[kept], lengths[kept]), kept.sum()
        _, first, cluster = np.unique(clusters[kept], return_index=True, return_inverse=True)
        by_ending = [labels[kept][first][endings[kept][first] == ending] for ending in (0, 1)]
        every = product(*(set(permutations(row)) for row in by_ending))
        between = np.mean([geometry.spreads(rest, np.array(a + b)[cluster])[0] for a, b in every])
        null = between / (((rest**2).sum() - between) / (n - 2))
        return geometry.f_ratio(rest, labels[kept]) / null

    for kept, ratio in zip(samples(clusters), fast, strict=True):
        expected = by_enumeration(x, kept) / by_enumeration(np.eye(7)[clusters], kept)
        assert ratio == pytest.approx(expected)


def test_covariates_that_follow_the_labels_leave_noise_at_one():
    rng = np.random.default_rng(0)
    clusters = np.arange(144) // 2
    labels = clusters % 4
    x = rng.normal(size=(72, 2000))[clusters] + 0.5 * rng.normal(size=(144, 2000))
    covariates = np.eye(4)[labels, :2] + 0.3 * rng.normal(size=(72, 2))[clusters]
    ratios = geometry.jackknife_f_over_shuffled(x, labels, clusters=clusters, covariates=covariates)
    assert ratios[0] == pytest.approx(1, abs=0.05)


def test_with_uneven_clusters_it_stays_near_the_mean_shuffled_f():
    rng = np.random.default_rng(0)
    clusters = np.repeat(np.arange(72), rng.integers(1, 6, 72))
    labels, endings = clusters % 6, clusters // 6 % 3
    x = rng.normal(size=(72, 20))[clusters] + rng.normal(size=(3, 20))[endings]
    shuffles = geometry.shuffle_labels(labels, 4000, rng=rng, clusters=clusters, strata=endings)
    expected = geometry.f_ratio(x, labels) / geometry.shuffled_f(x, shuffles).mean()
    ratios = geometry.jackknife_f_over_shuffled(x, labels, clusters=clusters, within=endings)
    assert ratios[0] == pytest.approx(expected, rel=0.02)


X, LABELS, CLUSTERS, _ = sample(0)


@pytest.mark.parametrize(
    ("attempt", "message"),
    [
        (lambda: geometry.f_ratio(X[0], LABELS), "prompt, feature"),
        (lambda: geometry.f_ratio(X * np.nan, LABELS), "NaN"),
        (lambda: geometry.f_ratio(X, LABELS[1:]), "one label a row"),
        (lambda: geometry.f_ratio(X, 0 * LABELS), "two labels"),
        (lambda: geometry.f_ratio(X[LABELS], LABELS), "do not differ"),
        (lambda: geometry.f_ratio(0 * X + 0.1, LABELS), "do not differ"),
        (lambda: geometry.f_ratio(X, LABELS, covariates=np.eye(len(X))), "explain all"),
        (lambda: geometry.regress_out(X, X.T), "prompt, covariate"),
        (lambda: geometry.jackknife_f(X, LABELS, clusters=LABELS), "two clusters"),
        (
            lambda: geometry.jackknife_f_over_shuffled(X, LABELS, clusters=CLUSTERS, within=LABELS),
            "change nothing",
        ),
    ],
)
def test_bad_input_is_named(attempt, message):
    with pytest.raises(ClaimsError, match=message):
        attempt()
