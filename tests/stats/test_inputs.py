import numpy as np
import pytest
import torch

from pytest_claims.errors import ClaimsError
from pytest_claims.plans.bounds import Above, Below, Significant
from pytest_claims.stats import (
    Difference,
    Exact,
    Mean,
    Null,
    Paired,
    Rate,
    Ratio,
    Statistic,
    evidence_from_json,
    judge,
)

X = [0.5, 1.5, 2.5, 4.0]
ROWS = {"clusters": None}


@pytest.mark.parametrize(
    "values",
    [
        tuple(X),
        np.array(X, dtype=np.float16),
        torch.tensor(X, requires_grad=True),
        torch.tensor(X, dtype=torch.bfloat16),
        list(torch.tensor(X)),
    ],
)
@pytest.mark.parametrize("clusters", [list("aabb"), list(torch.arange(4) // 2)])
def test_lists_arrays_and_tensors_give_the_same_evidence(values, clusters):
    assert Mean(values, clusters=clusters).to_json()["points"] == [1.0, 3.25]


def test_unsigned_values_do_not_wrap_around():
    a, b = np.array([[2, 3], [5, 6]], dtype=np.uint8)
    assert Paired(a, b, **ROWS).estimate == -3


def test_clusters_must_be_stated():
    with pytest.raises(TypeError, match="clusters"):
        Mean(X)


@pytest.mark.parametrize(
    ("attempt", "message"),
    [
        (lambda: Mean([1, np.nan], **ROWS), r"NaN or infinite values, first at index \[1\]"),
        (lambda: Null(np.nan, X), "NaN"),
        (lambda: Null(1, [np.inf]), "infinite"),
        (lambda: Null(1, X, alternative="both"), "greater"),
        (lambda: Exact(X), "one number"),
        (lambda: Mean(np.ma.masked_less(X, 1), **ROWS), "masked"),
        (lambda: Mean([X], **ROWS), r"shape \(1, 4\)"),
        (lambda: Mean([], **ROWS), r"shape \(0,\)"),
        (lambda: Mean([[1], [1, 2]], **ROWS), "array of numbers"),
        (lambda: Mean(["1", "2"], **ROWS), "real numbers"),
        (lambda: Mean([1, None], **ROWS), "real numbers"),
        (lambda: Mean(X, clusters=[1, 2]), "expected 4, found 2"),
        (lambda: Mean(X, clusters="abcd"), "one label a row"),
        (lambda: Mean(X, clusters=[1, 2, np.nan, 3]), "missing label"),
        (lambda: Mean(X, range=(0, 1), **ROWS), "span 0.5 to 4"),
        (lambda: Mean(X, range=(9, 0), **ROWS), r"\(low, high\)"),
        (lambda: Rate(X, **ROWS), "0 or 1"),
        (lambda: Paired(X, X[:1], **ROWS), "4 and 1"),
        (lambda: Ratio(X, X[:3], **ROWS), "4 and 3"),
        (lambda: Difference(X, X, clusters=[1, 2, 3, 4]), "a's labels"),
        (lambda: Difference(X, X, clusters=([1, 2, 3, 4], [4, 5, 6, 7])), "share one"),
        (lambda: Statistic(len, **ROWS), "n="),
        (lambda: Statistic(lambda rows: np.nan, n=4, **ROWS), "NaN"),
        (lambda: Statistic(len, clusters=[1, 1, 2, 2], strata=[1, 2, 1, 2]), "same throughout"),
        (lambda: Statistic(len, n=4, scale="logit", **ROWS), "identity, log, atanh"),
        (lambda: Statistic.from_values(X, scale="atanh", **ROWS), "from -1 to 1"),
        (lambda: Statistic.from_values(X, clusters=range(4)), "expected 5, found 4"),
        (lambda: judge(0.5, Above(0)), "Evidence must be"),
        (lambda: judge(Exact(1), 0.5), "expect must be"),
        (lambda: judge(Exact(1), Above(0), alpha=5), "alpha"),
        (lambda: judge(Mean(X, **ROWS), Significant()), "only with each other"),
        (lambda: judge(Null(1, X), Above(0)), "only with each other"),
        (lambda: judge(Rate([1, 0], **ROWS), Below(50)), "not percentages"),
        (lambda: evidence_from_json({"kind": "mean"}), "damaged"),
        (lambda: evidence_from_json({"kind": "exact", "value": "1"}), "damaged"),
    ],
)
def test_bad_input_is_named(attempt, message):
    with pytest.raises(ClaimsError, match=message):
        attempt()
