"""Label shuffles, and the spread between labels that they give on average."""

from typing import Any

import numpy as np

from pytest_claims.errors import ClaimsError
from pytest_claims.methods.arrays import one_hot, square_norms, sum_by
from pytest_claims.methods.regression import Refits
from pytest_claims.stats.inputs import Floats, Ints, encode, label_of_each_cluster


class ClusterShuffle:
    """Whole clusters swap labels, within their strata."""

    def __init__(self, labels: Any, clusters: Any, strata: Any) -> None:
        n = len(labels)
        self.clusters = encode(clusters, n)
        self.labels = label_of_each_cluster(labels, self.clusters, "labels")
        strata = [0] * n if strata is None else strata
        self.strata = label_of_each_cluster(strata, self.clusters, "strata")
        self.counts = one_hot(self.labels) @ one_hot(self.strata).T  # [label, stratum]
        if (self.counts > 0).sum(0).max() < 2:
            raise ClaimsError("No stratum holds two labels, so a shuffle would change nothing.")

    def draw(self, draws: int, rng: np.random.Generator) -> Ints:
        shuffled = np.tile(self.labels, (draws, 1))
        for stratum in np.unique(self.strata):
            members = self.strata == stratum
            shuffled[:, members] = rng.permuted(shuffled[:, members], axis=1)
        return shuffled[:, self.clusters]

    def mean_between_squares(self, refits: Refits) -> Floats:
        """`[sample]`: the between-label sum of squares, averaged over all shuffles.

        A label's sum is a draw without replacement from each stratum's clusters, so its mean and
        variance are known. This is exact if a stratum's clusters are of one size.
        """
        strata_of_rows = self.strata[self.clusters]
        dropped = np.vstack([np.zeros(self.counts.shape[1]), one_hot(self.strata).T])
        counts = np.tile(self.counts, (len(dropped), 1, 1))
        counts[np.arange(1, len(dropped)), self.labels, self.strata] -= 1
        sizes = counts.sum(1)  # [sample, stratum]
        chances = counts / np.maximum(sizes, 1)[:, None]  # [sample, label, stratum]

        totals, weights = (sum_by(strata_of_rows, x) for x in (refits.rows, refits.basis))
        lost = np.zeros((len(dropped), totals.shape[1]))
        lost[1:] = sum_by(self.clusters, refits.rows)
        lost[1:] += np.einsum("sp,spd->sd", sum_by(self.clusters, refits.basis), refits.shifts[1:])
        means = chances @ totals + chances @ weights @ refits.shifts
        means -= chances @ dropped[..., None] * lost[:, None]

        of_totals = refits.shifted_squares(strata_of_rows)
        own = dropped @ totals + np.einsum("sp,spd->sd", dropped @ weights, refits.shifts) - lost
        of_totals = np.where(dropped, square_norms(own)[:, None], of_totals)
        of_clusters = refits.shifted_squares(self.clusters)
        np.fill_diagonal(of_clusters[1:], 0)
        scatter = (sizes * (of_clusters @ dropped[1:]) - of_totals) / np.maximum(sizes - 1, 1)
        variances = np.einsum("slh,sh->sl", chances * (1 - chances), scatter)

        rows = (
            np.bincount(strata_of_rows)
            - dropped * np.append(0, np.bincount(self.clusters))[:, None]
        )
        return ((square_norms(means) + variances) / np.einsum("slh,sh->sl", chances, rows)).sum(1)


def shuffle_labels(
    labels: Any, draws: int, *, rng: np.random.Generator, clusters: Any = None, strata: Any = None
) -> Ints:
    """`[draw, prompt]` label numbers. Shuffle what is exchangeable.

    With `clusters`, whole clusters swap labels. With `strata`, swaps stay within a stratum.
    """
    return ClusterShuffle(labels, clusters, strata).draw(draws, rng)
