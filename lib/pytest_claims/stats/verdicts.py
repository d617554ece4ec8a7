"""From evidence and a bound to a verdict."""

import math
from bisect import bisect_left
from dataclasses import dataclass, replace
from html import escape

from pytest_claims.errors import ClaimsError
from pytest_claims.plans.bounds import Above, Below, Bound, Significant, Within
from pytest_claims.results import Verdict
from pytest_claims.stats.evidence import RULE, Evidence, Exact, Null, Sampled
from pytest_claims.stats.inputs import Range, check_alpha
from pytest_claims.stats.intervals import Undecidable
from pytest_claims.stats.kinds import KINDS

Region = Above | Below | Within

_REACHES = "the interval reaches the bound"
_MOST_GROWTH = 100  # past this, the estimate is too near the bound to plan by


@dataclass(frozen=True)
class Judgement:
    verdict: Verdict
    estimate: float | None  # None for a ratio over exactly 0
    interval: Range | None = None  # None for Null and Exact; infinite where none can be trusted
    p_value: float | None = None
    n: int | None = None
    clusters: int | None = None
    reason: str = ""  # why the verdict is inconclusive
    clusters_needed: int | None = None  # about how many would decide it, if the estimate held
    rule: int = RULE

    def _repr_html_(self) -> str:
        """How a notebook shows it."""
        facts = {
            "estimate": self.estimate is not None and f"{self.estimate:.4g}",
            "interval": self.interval and "{:.4g} to {:.4g}".format(*self.interval),
            "p": self.p_value and f"{self.p_value:.3g}",
            "n": self.n,
            "clusters": self.clusters,
            "why": self.reason,
            "clusters that would decide it": self.clusters_needed,
        }
        rows = (f"<tr><th>{k}</th><td>{escape(str(v))}</td></tr>" for k, v in facts.items() if v)
        return f"<table><caption><b>{self.verdict}</b></caption>{''.join(rows)}</table>"


def judge(evidence: Evidence, expect: Bound, alpha: float = 0.01) -> Judgement:
    """Survived if the interval lies wholly inside the bound, falsified if wholly outside."""
    judgement = replace(decide(evidence, expect, alpha), rule=evidence.rule)
    if judgement.verdict != Verdict.INCONCLUSIVE or not isinstance(evidence, Sampled):
        return judgement
    advice = evidence.advice(alpha) if judgement.reason == _REACHES else ""
    reason = ": ".join(filter(None, [judgement.reason, advice]))
    return replace(
        judgement, reason=reason, clusters_needed=_clusters_needed(evidence, expect, alpha)
    )


def decide(evidence: Evidence, expect: Bound, alpha: float, growth: float = 1) -> Judgement:
    """`judge`, without the search for the number of clusters needed."""
    _check_arguments(evidence, expect, alpha)
    if isinstance(evidence, Null) and isinstance(expect, Significant):
        return _decide_null(evidence, alpha)
    if isinstance(evidence, Null) or isinstance(expect, Significant):
        raise ClaimsError(
            f"Null and Significant() go only with each other, but {type(evidence).__name__} "
            f"was judged against '{expect}'. Change the evidence or the bound."
        )
    if isinstance(evidence, Sampled):
        return _decide_sampled(evidence, expect, alpha, growth)
    assert isinstance(evidence, Exact)
    verdict = _compare(evidence.within_rounding, expect)
    reason = "the value lies on the bound" if verdict == Verdict.INCONCLUSIVE else ""
    return Judgement(verdict, evidence.estimate, reason=reason)


def check_bound(expect: Bound) -> None:
    if not isinstance(expect, Bound):
        raise ClaimsError(f"expect must be Above, Below, Within or Significant, not {expect!r}.")


def check_bound_divides(limits: Range, expect: Region, kind: str) -> None:
    """Refuse a bound that the measure could not miss, or could not meet."""
    low, high = limits
    if not (low < expect.low < high or low < expect.high < high):
        raise ClaimsError(
            f"This {kind} lies in {low:g} to {high:g}, so no data could test '{expect}'. "
            "Give a bound inside that range (rates are fractions, not percentages)."
        )


def _check_arguments(evidence: Evidence, expect: Bound, alpha: float) -> None:
    if not isinstance(evidence, Evidence):
        kinds = ", ".join(kind.__name__ for kind in KINDS.values())
        raise ClaimsError(f"Evidence must be one of {kinds}, not {type(evidence).__name__}.")
    check_bound(expect)
    check_alpha(alpha)


def _compare(interval: Range, expect: Region) -> Verdict:
    low, high = interval
    if math.isnan(low) or math.isnan(high):
        raise ClaimsError("The values are too large or too small for float64. Rescale them.")
    if (low > expect.low or isinstance(expect, Below)) and (
        high < expect.high or isinstance(expect, Above)
    ):
        return Verdict.SURVIVED
    if high < expect.low or low > expect.high:
        return Verdict.FALSIFIED
    return Verdict.INCONCLUSIVE


def _decide_null(null: Null, alpha: float) -> Judgement:
    if 1 / (1 + len(null.draws)) > alpha:
        raise ClaimsError(
            f"{len(null.draws)} null draws cannot reach alpha = {alpha:g}. "
            f"Draw at least {math.ceil(1 / alpha) - 1}, and better ten times that."
        )
    if null.p_value <= alpha:
        return Judgement(Verdict.SURVIVED, null.estimate, p_value=null.p_value)
    reason = "the p-value is above alpha, which does not show that there is no effect"
    return Judgement(Verdict.INCONCLUSIVE, null.estimate, p_value=null.p_value, reason=reason)


def _decide_sampled(evidence: Sampled, expect: Region, alpha: float, growth: float) -> Judgement:
    try:
        _check_fit(evidence, expect)
        low, high = map(float, evidence.interval(alpha, growth))
        verdict = _compare((low, high), expect)
        reason = _REACHES if verdict == Verdict.INCONCLUSIVE else ""
    except Undecidable as why:
        verdict, low, high, reason = Verdict.INCONCLUSIVE, -math.inf, math.inf, str(why)
    estimate = None if math.isnan(evidence.estimate) else evidence.estimate
    interval = (low + 0.0, high + 0.0)  # never -0.0
    return Judgement(verdict, estimate, interval, None, evidence.n, evidence.clusters, reason)


def _check_fit(evidence: Sampled, expect: Region) -> None:
    if evidence.limits is None:
        return
    low, high = evidence.limits
    edges = [edge for edge in (expect.low, expect.high) if math.isfinite(edge)]
    if evidence.range_guessed and not all(low < edge < high for edge in edges):
        raise Undecidable(
            "the values look like hits, but the bound says that they can be more or less: "
            "give the measure's range"
        )
    check_bound_divides((low, high), expect, type(evidence).__name__)


def _clusters_needed(evidence: Sampled, expect: Bound, alpha: float) -> int | None:
    def decides(count: int) -> bool:
        growth = count / evidence.clusters
        return decide(evidence, expect, alpha, growth).verdict != Verdict.INCONCLUSIVE

    counts = _round_counts(evidence.clusters + 1, evidence.clusters * _MOST_GROWTH)
    if evidence.clusters < 2 or not decides(counts[-1]):
        return None
    return counts[bisect_left(counts, True, key=decides)]


def _round_counts(least: int, most: int) -> list[int]:
    """Each try costs an interval, so past 200 they have two digits. A forecast is no finer."""
    rounded = (first * 10**zeros for zeros in range(1, len(str(most))) for first in range(10, 100))
    return sorted({count for count in (*range(200), *rounded, most) if least <= count <= most})
