"""Random parts of a sample that keep its clusters whole."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from pytest_claims.errors import ClaimsError
from pytest_claims.methods.arrays import one_hot
from pytest_claims.stats.inputs import as_array, encode, label_of_each_cluster

Masks = NDArray[np.bool_]


def random_clusters(
    clusters: Any, draws: int, *, rng: np.random.Generator, strata: Any, size: int | None = None
) -> Masks:
    """`[draw, prompt]`: `size` of each stratum's clusters, by default half. `~` gives the rest."""
    codes = encode(clusters, len(clusters))
    stratum_of = label_of_each_cluster(strata, codes, "strata")
    chosen = np.empty((draws, len(stratum_of)), dtype=bool)
    for members in one_hot(stratum_of).astype(bool):
        count = members.sum()
        wanted = count // 2 if size is None else size
        if not 0 < wanted < count:
            raise ClaimsError(
                f"Cannot take {wanted} of a stratum's {count} clusters and leave some."
            )
        chosen[:, members] = rng.permuted(np.tile(np.arange(count) < wanted, (draws, 1)), axis=1)
    return chosen[:, codes]


def as_masks(masks: Any, n: int, what: str) -> Masks:
    array = as_array(masks, what)
    if array.dtype != bool or array.shape[1:] != (n,) or not array.size or not array.any(1).all():
        raise ClaimsError(
            f"{what} must be [draw, {n}] booleans that pick some prompts in each draw, "
            f"but are {array.dtype} of shape {array.shape}."
        )
    return array
