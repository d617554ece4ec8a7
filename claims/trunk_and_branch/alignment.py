"""Comparing the six tasks' geometry between two models."""

import numpy as np

from claims.trunk_and_branch.geometry import covariates
from claims.trunk_and_branch.tasks import residuals
from pytest_claims import Prompts
from pytest_claims.methods import alignment
from pytest_claims.methods.geometry import regress_out
from pytest_claims.methods.splits import random_clusters
from pytest_claims.models import Model, cached_measurement

Pair = tuple[Model, Model]

BAND = 6  # layers either side of the diagonal
SPLITS = 8


def deconfounded(model: Model, prompts: Prompts) -> np.ndarray:
    """`[prompt, layer, d_model]`: residuals after the post's regression."""
    return regress_out(residuals(model, prompts), covariates(model, prompts))


def jackknifed_gain(
    pair: Pair, prompts: Prompts, rng: np.random.Generator, *, unbiased: bool
) -> np.ndarray:
    """`[1 + wording]`: DTW cost's gain over shuffled layers, averaged over the tasks."""
    seed = int(rng.integers(2**32))
    return _gains(pair[0], deconfounded(pair[1], prompts), prompts, unbiased, seed).mean(1)


@cached_measurement
def _gains(model: Model, y: np.ndarray, prompts: Prompts, unbiased: bool, seed: int) -> np.ndarray:
    similarity = alignment.jackknife_cka(
        deconfounded(model, prompts),
        y,
        clusters=prompts.clusters,
        unbiased=unbiased,
        within=prompts["task"],
    )
    return alignment.dtw_gain(1 - similarity, rng=np.random.default_rng(seed), band=BAND)


def task_by_task_costs(pair: Pair, prompts: Prompts) -> np.ndarray:
    """`[task in the first model, task in the second]`: the DTW cost of 1 − biased CKA."""
    return _costs(pair[0], deconfounded(pair[1], prompts), prompts)


@cached_measurement
def _costs(model: Model, y: np.ndarray, prompts: Prompts) -> np.ndarray:
    x, tasks = deconfounded(model, prompts), task_rows(prompts).values()
    similarity = [[alignment.cka(x[i], y[j], unbiased=False) for j in tasks] for i in tasks]
    return alignment.dtw_cost(1 - np.array(similarity), band=BAND)


def jackknifed_agreement(
    pair: Pair, prompts: Prompts, layers: list[int], rng: np.random.Generator
) -> np.ndarray:
    """`[1 + wording, 2]` correlations of the 15 centroid distances: the pair's, and its twins'."""
    halves = random_clusters(prompts.clusters, SPLITS, rng=rng, strata=prompts["task"])

    def correlation(models: list[Model]) -> np.ndarray:
        x, y = (residuals(m, prompts)[:, layer] for m, layer in zip(models, layers, strict=True))
        return _correlation(models[0], x, y, prompts, halves)

    twins = [model.untrained(seed) for seed, model in enumerate(pair)]
    return np.column_stack([correlation([*pair]), correlation(twins)])


@cached_measurement
def _correlation(
    _: Model, x: np.ndarray, y: np.ndarray, prompts: Prompts, halves: np.ndarray
) -> np.ndarray:
    return alignment.jackknife_distance_correlation(
        x, y, prompts["task"], clusters=prompts.clusters, halves=halves
    )


def task_rows(prompts: Prompts) -> dict[str, np.ndarray]:
    return {task: np.array(prompts["task"]) == task for task in sorted(set(prompts["task"]))}
