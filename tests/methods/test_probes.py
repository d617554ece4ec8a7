import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.linear_model import LogisticRegression, RidgeClassifier
from sklearn.neighbors import NearestCentroid
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from pytest_claims.errors import ClaimsError
from pytest_claims.methods.probes import (
    bag_of_tokens_hits,
    held_out_paths,
    held_out_pca,
    length_hits,
    onset,
    probe_hits,
    redrawn_accuracy,
)

LABELS = np.array(["sort", "copy", "add"] * 20)


def planted(effects, features=100, seed=0):
    """Training and test activations, with the label written into each layer at its strength."""
    rng = np.random.default_rng(seed)
    signal = np.tile(rng.normal(size=(3, 1, features)), (20, 1, 1)) * np.array(effects)[:, None]
    return signal + rng.normal(size=(2, *signal.shape))


def test_probes_find_the_layer_with_the_signal_and_do_not_learn_noise():
    train, test = planted([0, 1])
    noise, signal = probe_hits(train, LABELS, test, LABELS).mean(0)
    assert noise < 0.5
    assert signal == 1


@pytest.mark.parametrize("features", [20, 200])
def test_a_probe_is_scikit_learns_pipeline(features):
    train, test = planted([0.15], features)[:, :, 0]
    pipeline = make_pipeline(StandardScaler(), LogisticRegression()).fit(train, LABELS)
    expected = pipeline.predict(test) == LABELS
    assert 0 < expected.mean() < 1
    assert (probe_hits(train, LABELS, test, LABELS) == expected).all()


@settings(derandomize=True, deadline=None, max_examples=5)
@given(st.integers(0, 2**32))
def test_a_hit_depends_on_no_other_test_prompt_and_on_no_unit(seed):
    train, test = planted([0.15], seed=seed)[:, :, 0]
    hits, units = probe_hits(train, LABELS, test, LABELS), 2.0 ** np.arange(-10, 10).repeat(5)
    assert (probe_hits(train * units, LABELS, test[7:20] * units, LABELS[7:20]) == hits[7:20]).all()


def test_baselines_see_only_their_own_surface():
    lengths = np.tile([3, 9, 20], 20)
    assert length_hits(lengths, LABELS, lengths + 1, LABELS).all()
    assert length_hits([5] * 60, LABELS, [5] * 60, LABELS).mean() == 1 / 3
    train = [[i % 3, 100 + i] for i in range(60)]
    assert bag_of_tokens_hits(train, LABELS, [[999, i % 3] for i in range(60)], LABELS).all()
    assert bag_of_tokens_hits(train, LABELS, [[999]] * 60, LABELS).mean() == 1 / 3


def test_pca_is_fitted_on_the_training_prompts_alone():
    train, test = planted([0.2, 1])
    result = held_out_pca(train, LABELS, test, LABELS)
    for layer in (0, 1):
        mean = train[:, layer].mean(0)
        axes = np.linalg.svd(train[:, layer] - mean)[2][:2].T
        fitted, points = (train[:, layer] - mean) @ axes, (test[:, layer] - mean) @ axes
        assert np.abs(result.points[:, layer]) == pytest.approx(np.abs(points))
        predicted = NearestCentroid().fit(fitted, LABELS).predict(points)
        assert (result.hits[:, layer] == (predicted == LABELS)).all()


def test_redrawn_probes_are_scikit_learns_ridge_classifier():
    train, test = planted([0.1, 0.2])
    fit_on, score_on = np.random.default_rng(0).random((2, 5, 60)) < 0.6
    found = redrawn_accuracy(train, LABELS, test, LABELS, fit_on=fit_on, score_on=score_on)
    assert len(np.unique(found)) > 5
    for draw, layer in np.ndindex(5, 2):
        scale = StandardScaler().fit(train[:, layer]).transform
        fit, score = fit_on[draw], score_on[draw]
        ridge = RidgeClassifier(alpha=10).fit(scale(train[fit, layer]), LABELS[fit])
        assert found[draw, layer] == ridge.score(scale(test[score, layer]), LABELS[score])


def test_the_onset_is_the_first_layer_near_the_peak():
    assert onset([[0.2, 0.71, 0.73, 0.5, 0.8], [1, 0, 0, 0, 1]]).tolist() == [2, 0]


def test_paths_branch_with_the_signal_and_not_with_the_norm():
    train, test = planted([0, 0.5, 2])
    paths = held_out_paths(train, LABELS, test[::-1], LABELS[::-1])
    radii = np.linalg.norm(paths["copy"], axis=1)
    assert radii[0] < 0.1 < radii[1] < radii[2]
    growth = np.array([1, 10, 100])[:, None]
    grown = held_out_paths(train * growth + 5, LABELS, test * growth + 5, LABELS)
    for label, path in paths.items():
        assert grown[label] == pytest.approx(path)


ALL = np.ones((2, 60), dtype=bool)
X = planted([1], 4)[0]


@pytest.mark.parametrize(
    ("attempt", "message"),
    [
        (lambda: probe_hits(X, LABELS, X[..., :3], LABELS), "same features"),
        (lambda: probe_hits(X, ["a"] * 60, X, ["a"] * 60), "two labels"),
        (lambda: probe_hits(X, LABELS, X, ["count"] * 60), "'count' is not among"),
        (lambda: bag_of_tokens_hits(["a b", "c"], [0, 1], ["a"], [0]), "not text"),
        (lambda: held_out_pca(X, LABELS, X, LABELS, components=9), "1 to 3"),
        (lambda: held_out_paths(X, LABELS, X, LABELS), "several layers"),
        (lambda: redrawn_accuracy(X, LABELS, X, LABELS, fit_on=~ALL, score_on=ALL), "pick some"),
        (lambda: redrawn_accuracy(X, LABELS, X, LABELS, fit_on=ALL[:1], score_on=ALL), "1 draws"),
        (lambda: held_out_pca(0 * X, LABELS, X, LABELS), "do not differ"),
    ],
)
def test_bad_input_is_named(attempt, message):
    with pytest.raises(ClaimsError, match=message):
        attempt()
