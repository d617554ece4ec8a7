"""Each kind of evidence, and the F-ratio's shuffles and jackknife, beside scipy."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import stats

from benchmarks.timing import print_table, seconds, timed
from pytest_claims import Above, Difference, Mean, Null, Paired, Rate, Ratio, Significant, judge
from pytest_claims.methods.geometry import f_ratio, jackknife_f, shuffle_labels, shuffled_f

TASKS, SHUFFLES = 6, 2000

Pair = tuple[Callable[[], Any], Callable[[], Any]]


def compare(seed: int) -> None:
    rng, rows = np.random.default_rng(seed), []
    pairs = _intervals(rng, 144) | _intervals(rng, 1440) | _f_ratios(rng, 288, 768)
    for work, (ours, theirs) in pairs.items():
        (our_time, found), (their_time, expected) = timed(ours), timed(theirs)
        # Two sets of random shuffles agree only in distribution.
        np.testing.assert_allclose(found, expected, rtol=0.01 if "shuffles" in work else 1e-6)
        rows.append([work, seconds(our_time), seconds(their_time), f"{their_time / our_time:.1f}×"])
    print_table("Statistics", ["Work", "Ours", "scipy", "Ratio"], rows)


def _intervals(rng: np.random.Generator, n: int) -> dict[str, Pair]:
    """Only `Rate` has scipy's very interval. The others are checked on its centre."""
    a, b = rng.normal(5, 1, (2, n))
    hits = a > b

    def estimate(evidence: Any) -> Any:
        return judge(evidence, Above(0.5)).estimate

    def centre(test: Any) -> float:
        return float(np.mean(test.confidence_interval(0.99)))

    def bootstrap_ratio() -> float:
        stats.bootstrap((a, b), _ratio, paired=True, confidence_level=0.99, method="basic", rng=rng)
        return _ratio(a, b, axis=-1)

    return {
        f"Rate of {n}, binomtest": (
            lambda: judge(Rate(hits, clusters=None), Above(0.5)).interval,
            lambda: stats.binomtest(hits.sum(), n).proportion_ci(0.99),
        ),
        f"Mean of {n}, ttest_1samp": (
            lambda: estimate(Mean(a, clusters=None)),
            lambda: centre(stats.ttest_1samp(a, 0)),
        ),
        f"Paired of {n}, ttest_rel": (
            lambda: estimate(Paired(a, b, clusters=None)),
            lambda: centre(stats.ttest_rel(a, b)),
        ),
        f"Difference of {n}, ttest_ind": (
            lambda: estimate(Difference(a, b, clusters=None)),
            lambda: centre(stats.ttest_ind(a, b, equal_var=False)),
        ),
        f"Ratio of {n}, bootstrap": (lambda: estimate(Ratio(a, b, clusters=None)), bootstrap_ratio),
    }


def _f_ratios(rng: np.random.Generator, n: int, width: int) -> dict[str, Pair]:
    labels, clusters = np.arange(n) // 2 % TASKS, np.arange(n) // 2
    x = rng.normal(size=(n, width)) + 0.2 * rng.normal(size=(TASKS, width))[labels]
    total = ((x - x.mean(0)) ** 2).sum()

    def f_of_sums(sums: np.ndarray) -> np.ndarray:
        between = (sums**2).sum((-1, -2)) * TASKS / n - n * (x.mean(0) ** 2).sum()
        return between / (total - between) * (n - TASKS) / (TASKS - 1)

    def by_samples(*samples: np.ndarray, axis: int) -> np.ndarray:
        return f_of_sums(np.stack([sample.sum(axis) for sample in samples], -2))

    def by_product(*groups: np.ndarray, axis: int) -> np.ndarray:
        members = np.zeros((*groups[0].shape[:-1], TASKS, n))
        np.put_along_axis(members, np.stack(groups, -2), 1, axis=-1)
        return f_of_sums((members.reshape(-1, n) @ x).reshape(*members.shape[:-1], width))

    def ours() -> Any:
        draws = shuffled_f(x, shuffle_labels(labels, SHUFFLES, rng=rng))
        null = judge(Null(f_ratio(x, labels), draws), Significant())
        return null.p_value, draws.mean()

    def scipy_test(statistic: Any, data: np.ndarray) -> Any:
        groups = [data[labels == task] for task in range(TASKS)]
        options = {"n_resamples": SHUFFLES, "batch": 100, "alternative": "greater", "rng": rng}
        test = stats.permutation_test(groups, statistic, vectorized=True, **options)
        return test.pvalue, test.null_distribution.mean()

    def loop() -> list[float]:
        kept = [clusters != cluster for cluster in range(-1, n // 2)]
        return [f_ratio(x[rows], labels[rows]) for rows in kept]

    return {
        "2,000 shuffles of F, vectorised permutation_test": (
            ours,
            lambda: scipy_test(by_samples, x),
        ),
        "the same shuffles, given row numbers and a statistic that is one matrix product": (
            ours,
            lambda: scipy_test(by_product, np.arange(n)),
        ),
        "jackknife of F, a numpy loop": (lambda: jackknife_f(x, labels, clusters=clusters), loop),
    }


def _ratio(a: np.ndarray, b: np.ndarray, axis: int) -> Any:
    return a.mean(axis) / b.mean(axis)
