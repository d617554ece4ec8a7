"""What a simple classifier can read from activations, on prompts that it was not fitted on.

Features are `[prompt, feature]`, or `[prompt, layer, feature]` for one probe a layer. Hits are
booleans, `[test prompt]` or `[test prompt, layer]`, ready for `Rate` or `Paired`.
"""

from collections import Counter
from collections.abc import Hashable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from sklearn.decomposition import PCA
from sklearn.feature_extraction import DictVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import StandardScaler
from threadpoolctl import threadpool_limits

from pytest_claims.errors import ClaimsError
from pytest_claims.methods.arrays import as_features, by_layer, square_norms, sum_by
from pytest_claims.stats.inputs import Floats, Ints, as_rows, encode

Hits = NDArray[np.bool_]
Tokens = Sequence[Sequence[Hashable]]


class HeldOutPca(NamedTuple):
    points: Floats  # [test prompt, (layer,) component]
    hits: Hits  # whether the nearest training centroid there is the prompt's own label's


def probe_hits(train: Any, train_labels: Any, test: Any, test_labels: Any) -> Hits:
    """Multinomial logistic regression (L2, C = 1) on features standardised by the training set."""
    train, test = _same_features(train, test)
    known, wanted = _encode_labels(train_labels, len(train), test_labels, len(test))

    def of_layer(train: Floats, test: Floats) -> Hits:
        scaler = StandardScaler().fit(train)
        return _predict(scaler.transform(train), known, scaler.transform(test)) == wanted

    with threadpool_limits(1):  # on products this small, threads only wait for each other
        return by_layer(of_layer, train, test)


def length_hits(train_lengths: Any, train_labels: Any, test_lengths: Any, test_labels: Any) -> Hits:
    """The baseline that sees only how long each prompt is."""
    train, test = as_rows(train_lengths, "train_lengths"), as_rows(test_lengths, "test_lengths")
    return probe_hits(train[:, None], train_labels, test[:, None], test_labels)


def bag_of_tokens_hits(train: Tokens, train_labels: Any, test: Tokens, test_labels: Any) -> Hits:
    """The baseline that sees only how often each token occurs. Give each prompt's tokens."""
    if any(isinstance(tokens, str) for tokens in (*train, *test)):
        raise ClaimsError("bag_of_tokens_hits takes a list of tokens for each prompt, not text.")
    known, wanted = _encode_labels(train_labels, len(train), test_labels, len(test))
    bags = [Counter(map(str, np.asarray(tokens).tolist())) for tokens in (*train, *test)]
    counts = DictVectorizer().fit(bags[: len(train)]).transform(bags)
    return _predict(counts[: len(train)], known, counts[len(train) :]) == wanted


def held_out_pca(
    train: Any, train_labels: Any, test: Any, test_labels: Any, *, components: int = 2
) -> HeldOutPca:
    """Project the test prompts on the training prompts' first principal components."""
    train, test = _same_features(train, test)
    known, wanted = _encode_labels(train_labels, len(train), test_labels, len(test))
    most = min(len(train), train.shape[-1]) - 1
    if not 1 <= components <= most:
        raise ClaimsError(f"components must be 1 to {most} for these data, but is {components}.")

    def of_layer(train: Floats, test: Floats) -> Floats:
        if (train == train[0]).all():
            raise ClaimsError("PCA is undefined: in some layer the prompts do not differ.")
        pca = PCA(components, svd_solver="arpack", random_state=0).fit(train)
        return pca.transform(np.vstack([train, test]))

    with threadpool_limits(1):
        fitted, points = np.split(by_layer(of_layer, train, test, axis=1), [len(train)])
    centroids = (sum_by(known, fitted).T / np.bincount(known)).T
    nearest = square_norms(points[:, None] - centroids).argmin(1)
    return HeldOutPca(points, (wanted == nearest.T).T)


def _same_features(train: Any, test: Any) -> tuple[Floats, Floats]:
    train, test = as_features(train, "train"), as_features(test, "test")
    if train.shape[1:] != test.shape[1:]:
        raise ClaimsError(
            f"train and test need the same features, but have shapes {train.shape}, {test.shape}."
        )
    return train, test


def _encode_labels(train: Any, n_train: int, test: Any, n_test: int) -> tuple[Ints, Ints]:
    known = encode(train, n_train, "train_labels")
    encode(test, n_test, "test_labels")
    wanted = encode([*train, *test], n_train + n_test, "labels")[n_train:]
    if not known.any():
        raise ClaimsError("A probe needs two labels or more among the training prompts.")
    if wanted.max() > known.max():
        unseen = list(test)[wanted.argmax()]
        raise ClaimsError(f"The test label {unseen!r} is not among the training labels.")
    return known, wanted


def _predict(train: Any, labels: Ints, test: Any) -> Ints:
    return LogisticRegression(max_iter=2000).fit(train, labels).predict(test)
