import json
import math
import subprocess
import sys

import numpy as np
import pytest

from pytest_claims.errors import ClaimsError
from pytest_claims.plans.bounds import Above, Below, Significant, Within
from pytest_claims.stats import (
    Difference,
    Exact,
    Mean,
    Null,
    Paired,
    Rate,
    Ratio,
    Statistic,
    check_decidable,
    evidence_from_json,
    judge,
)

A, B = np.random.default_rng(0).normal(2, 0.5, (2, 40))
ROWS = {"clusters": None}


@pytest.mark.parametrize(
    ("expect", "verdict"),
    [
        (Above(1), "survived"),
        (Above(2), "inconclusive"),
        (Above(3), "falsified"),
        (Below(3), "survived"),
        (Below(1), "falsified"),
        (Within(1, 3), "survived"),
        (Within(1.95, 2.05), "inconclusive"),
        (Within(-1, 1), "falsified"),
    ],
)
def test_the_verdict_follows_the_interval(expect, verdict):
    assert judge(Mean(A, **ROWS), expect).verdict == verdict


def test_touching_the_bound_is_inconclusive():
    low, high = Mean(A, **ROWS).interval(0.01)
    for expect in (Above(low), Above(high), Below(low), Below(high)):
        assert judge(Mean(A, **ROWS), expect).verdict == "inconclusive"
    verdicts = [judge(Exact(value), Above(1)).verdict for value in (0, 1, 2)]
    assert verdicts == ["falsified", "inconclusive", "survived"]


def test_a_null_survives_or_is_inconclusive():
    draws = np.arange(100)
    assert judge(Null(200, draws), Significant()).p_value == 1 / 101
    assert judge(Null(200, draws), Significant()).verdict == "survived"
    assert judge(Null(-200, draws), Significant()).verdict == "inconclusive"
    with pytest.raises(ClaimsError, match="at least 99"):
        judge(Null(200, draws[:98]), Significant())


@pytest.mark.parametrize(
    ("evidence", "reason"),
    [
        (Mean(A[:11], **ROWS), "needs 12 clusters"),
        (Mean(A, clusters=np.arange(40) % 3), "needs 12 clusters"),
        (Difference(A, B[:3], **ROWS), "needs 12 clusters"),
        (Mean([0.7] * 40, **ROWS), "0 of the 40 clusters differ"),
        (Mean([0.0] * 38 + [3, 4], **ROWS), "2 of the 40 clusters differ"),
        (Paired(A + 0.1, A, **ROWS), "0 of the 40 clusters differ"),
        (Ratio(3 * A, A, **ROWS), "0 of the 40 clusters differ"),
        (Ratio(A, B - 2, **ROWS), "denominator may be 0"),
        (Ratio(A, 0 * B, **ROWS), "denominator may be 0"),
        (Mean([1, 1] + [0] * 38, **ROWS), "look like hits"),
        (Statistic.from_values([1] * 41, scale="atanh", **ROWS), "end of the atanh scale"),
        (Statistic.from_values([2, *A], strata=[1] + [0] * 39, **ROWS), "only one cluster"),
    ],
)
def test_no_interval_is_given_where_none_can_be_trusted(evidence, reason):
    judgement = judge(evidence, Above(0))
    assert (judgement.verdict, judgement.interval) == ("inconclusive", (-math.inf, math.inf))
    assert reason in judgement.reason


def test_perfect_hits_still_decide():
    hits = np.ones(72, bool)
    assert judge(Paired(hits, hits, **ROWS), Above(0.1)).verdict == "falsified"
    assert judge(Ratio(hits, hits, **ROWS), Above(0.5)).verdict == "survived"


@pytest.mark.parametrize(
    "evidence",
    [
        Rate(A > 2, clusters=np.arange(40) // 2),
        Mean(A, **ROWS),
        Paired(A, B, range=(0, 5), **ROWS),
        Difference(A, B[:20], **ROWS),
        Ratio(A, B, **ROWS),
        Ratio(A, 0 * B, **ROWS),
        Statistic(lambda i: A[i].std(), clusters=range(40), strata=B > 2, scale="log"),
        Null(1, np.tile(A, 3), alternative="less"),
        Exact(np.float32(2)),
    ],
    ids=repr,
)
def test_stored_evidence_gives_the_same_judgement(evidence):
    expect = Significant() if isinstance(evidence, Null) else Above(0.5)
    stored = json.loads(json.dumps(evidence.to_json(), allow_nan=False))
    assert evidence_from_json(stored).to_json() == stored
    assert judge(evidence_from_json(stored), expect) == judge(evidence, expect)
    if "points" in stored:
        assert np.mean(stored["points"]) == pytest.approx(evidence.estimate)


@pytest.mark.parametrize(("bound", "needed"), [(0.9, 51), (0.95, 104)])
def test_planning_and_judging_agree_on_the_size_that_perfect_data_need(bound, needed):
    expect = Above(bound)
    assert judge(Rate([True] * 20, **ROWS), expect).clusters_needed == needed
    assert judge(Rate([True] * (needed - 1), **ROWS), expect).verdict == "inconclusive"
    assert judge(Rate([True] * needed, **ROWS), expect).verdict == "survived"
    check_decidable(expect, 0.01, needed, ["Rate"])
    with pytest.raises(ClaimsError, match=f"need {needed} clusters"):
        check_decidable(expect, 0.01, needed - 1, ["claim", "holds", "Rate"])


def test_a_large_forecast_is_rounded_up_to_two_digits():
    assert judge(Rate([True] * 20, **ROWS), Above(0.99)).clusters_needed == 530
    assert judge(Rate([True] * 520, **ROWS), Above(0.99)).verdict == "inconclusive"
    assert judge(Rate([True] * 530, **ROWS), Above(0.99)).verdict == "survived"


def test_clusters_needed_is_where_more_of_the_same_data_decide():
    expect = Above(A.mean() - 0.05)
    copies = judge(Mean(A, **ROWS), expect).clusters_needed / 40
    assert judge(Mean(np.tile(A, math.ceil(copies)), **ROWS), expect).verdict == "survived"
    assert judge(Mean(np.tile(A, int(copies)), **ROWS), expect).verdict == "inconclusive"
    assert judge(Mean(A, **ROWS), Above(A.mean())).clusters_needed is None


@pytest.mark.parametrize("evidence", [[], ["Mean"], ["Ratio"], ["Rate", "Mean"]])
def test_a_rates_size_is_not_asked_of_other_kinds(evidence):
    check_decidable(Above(0.95), 0.01, 20, evidence)
    with pytest.raises(ClaimsError, match="the plan has 3"):
        check_decidable(Above(0.95), 0.01, 3, evidence)


def test_a_plan_must_be_able_to_lose():
    with pytest.raises(ClaimsError, match="need 51 clusters"):
        check_decidable(Above(0.1), 0.01, 50, ["Rate"])
    with pytest.raises(ClaimsError, match="not percentages"):
        check_decidable(Above(90), 0.01, 500, ["Rate"])


def test_importing_stats_loads_nothing_heavy():
    heavy = {"torch", "sklearn", "scipy.stats", "scipy.optimize"}
    code = f"import sys, pytest_claims.stats; assert not {heavy} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)
