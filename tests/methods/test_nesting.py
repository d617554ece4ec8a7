from itertools import combinations

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial.distance import pdist

from pytest_claims.errors import ClaimsError
from pytest_claims.methods.alignment import jackknife_distance_correlation
from pytest_claims.methods.geometry import (
    f_ratio,
    jackknife_explained_spread,
    variance_components,
)
from pytest_claims.methods.splits import random_clusters

seeded = settings(derandomize=True, deadline=None, max_examples=10)
seeds = st.integers(0, 2**32)
CLUSTERS = np.arange(48) // 2
LABELS = CLUSTERS % 4


def nested(rng, clusters=CLUSTERS, features=5):
    """Labels, clusters and prompts with variances of 1, 4 and 9 a feature."""
    levels = [clusters % 4, clusters, np.arange(len(clusters))]
    return sum(
        size * rng.normal(size=(level.max() + 1, features))[level]
        for size, level in enumerate(levels, 1)
    )


def test_components_recover_planted_variances_and_predict_another_design():
    rng = np.random.default_rng(0)
    parts = variance_components(nested(rng, features=20_000), LABELS, clusters=CLUSTERS)
    assert np.array(parts) / 20_000 == pytest.approx([1, 4, 9], rel=0.05)
    other = np.arange(120) // 10
    expected = f_ratio(nested(rng, other, 20_000), other % 4)
    assert parts.f_ratio(clusters=3, per_cluster=10) == pytest.approx(expected, rel=0.03)


@seeded
@given(seeds)
def test_components_give_back_the_f_of_their_own_design(seed):
    rng = np.random.default_rng(seed)
    x, covariates = nested(rng), rng.normal(size=(48, 2))
    parts = variance_components(x, LABELS, clusters=CLUSTERS, covariates=covariates)
    expected = f_ratio(x, LABELS, covariates=covariates)
    assert parts.f_ratio(clusters=6, per_cluster=2) == pytest.approx(expected)


@seeded
@given(seeds)
def test_explained_spread_is_its_definition_on_pairs(seed):
    rng = np.random.default_rng(seed)
    x, answers = nested(rng), rng.integers(3, size=48)
    found = jackknife_explained_spread(x, answers, clusters=CLUSTERS, within=LABELS)
    for sample, left_out in [(0, None), (6, 5)]:
        alike = by_chance = 0
        for group in range(4):
            rows = np.flatnonzero((group == LABELS) & (left_out != CLUSTERS))
            pairs = [(i, j) for i, j in combinations(rows, 2) if CLUSTERS[i] != CLUSTERS[j]]
            squares = np.array([np.sum((x[i] - x[j]) ** 2) for i, j in pairs])
            same = np.array([answers[i] == answers[j] for i, j in pairs])
            alike, by_chance = alike + squares[same].sum(), by_chance + same.sum() * squares.mean()
        assert found[sample] == pytest.approx(1 - alike / by_chance)


def test_answers_explain_all_of_their_own_spread_and_none_of_noise():
    rng = np.random.default_rng(0)
    answers = rng.integers(4, size=48)
    x = np.stack([rng.normal(size=(4, 2000))[answers], rng.normal(size=(48, 2000))], axis=1)
    parts = jackknife_explained_spread(x, answers, clusters=CLUSTERS, within=LABELS)
    assert parts[0] == pytest.approx([1, 0], abs=0.02)
    for useless in (np.zeros(48), np.arange(48)):
        assert not jackknife_explained_spread(x, useless, clusters=CLUSTERS, within=LABELS).any()


@seeded
@given(seeds, st.sampled_from([None, 1, 5]))
def test_random_clusters_are_whole_and_balanced(seed, size):
    masks = random_clusters(CLUSTERS, 20, rng=np.random.default_rng(seed), strata=LABELS, size=size)
    assert (masks[:, ::2] == masks[:, 1::2]).all()
    assert (masks @ np.eye(4)[LABELS] == 2 * (size or 3)).all()
    assert len(np.unique(masks, axis=0)) > 10


@seeded
@given(seeds)
def test_distance_correlation_is_numpys_on_disjoint_halves(seed):
    rng = np.random.default_rng(seed)
    x, y = nested(rng), nested(rng, features=9)
    halves = random_clusters(CLUSTERS, 2, rng=rng, strata=LABELS)
    found = jackknife_distance_correlation(x, y, LABELS, clusters=CLUSTERS, halves=halves)

    def distances(z, rows):
        return pdist([z[rows & (label == LABELS)].mean(0) for label in range(4)])

    for sample, kept in [(0, CLUSTERS >= 0), (8, CLUSTERS != 7)]:
        each = [
            np.corrcoef(distances(x, half & kept), distances(y, ~half & kept))[0, 1]
            for half in (*halves, *~halves)
        ]
        assert found[sample] == pytest.approx(np.mean(each))


X, FIRST = nested(np.random.default_rng(0)), (CLUSTERS < 4)[None]


@pytest.mark.parametrize(
    ("attempt", "message"),
    [
        (lambda: variance_components(X[1:], LABELS[1:], clusters=CLUSTERS[1:]), "1 to 2 prompts"),
        (lambda: variance_components(X, LABELS, clusters=None), "one size above 1"),
        (lambda: random_clusters(CLUSTERS, 1, rng=None, strata=LABELS, size=6), "leave some"),
        (
            lambda: jackknife_distance_correlation(X, X, LABELS, clusters=CLUSTERS, halves=FIRST),
            "two clusters or more in each half",
        ),
        (
            lambda: jackknife_distance_correlation(X, X, LABELS % 2, clusters=None, halves=FIRST),
            "three labels",
        ),
    ],
)
def test_bad_input_is_named(attempt, message):
    with pytest.raises(ClaimsError, match=message):
        attempt()
