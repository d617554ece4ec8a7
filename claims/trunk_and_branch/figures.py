"""What the claims about the six tasks' geometry show: each a figure, with its caption."""

from typing import Any

import numpy as np

from claims.trunk_and_branch.alignment import BAND, Pair, deconfounded, task_rows
from claims.trunk_and_branch.geometry import covariates, jackknifed_f
from claims.trunk_and_branch.probes import CHANCE, held_out_hits, surface_hits
from claims.trunk_and_branch.tasks import residuals
from pytest_claims import Prompts
from pytest_claims.figures import Bars, Curve, Curves, HeatMap, Paths, mean_curve
from pytest_claims.methods import alignment
from pytest_claims.methods.displays import first_rows
from pytest_claims.methods.geometry import shuffle_labels, shuffled_f
from pytest_claims.methods.probes import held_out_paths
from pytest_claims.models import Model, cached_measurement

SOURCE_AT_LAYER_0 = (0.43, 0.71)
SHUFFLES = 100
ERRORS_IN_A_BAND = 2.6


def jackknife_curve(label: str, values: np.ndarray, prompts: Prompts) -> Curve:
    """A `[1 + wording, layer]` jackknife, in a band that describes and decides no verdict."""
    task_of = np.array([*dict(zip(prompts.clusters, prompts["task"], strict=True)).values()])
    strata = [values[1:][task_of == task] for task in np.unique(task_of)]
    margin = ERRORS_IN_A_BAND * np.sqrt(sum((len(each) - 1) * each.var(0) for each in strata))
    return Curve(label, values[0], values[0] - margin, values[0] + margin)


def by_layer(
    prompts: Prompts, label: str, jackknives: dict[str, np.ndarray], **lines: float
) -> tuple[Curves, str]:
    curves = [jackknife_curve(name, values, prompts) for name, values in jackknives.items()]
    figure = Curves(curves, ylabel=label, lines=lines)
    return figure, f"By layer: {label}, ± {ERRORS_IN_A_BAND} standard errors."


def beside_published(f: np.ndarray, published: tuple[float, ...]) -> tuple[Curves, str]:
    figure = Curves([Curve("ours", f), Curve("published", published, null=True)], ylabel="F")
    return figure, "F by layer, on the post's own 180 prompts."


def points(values: np.ndarray, prompts: Prompts, label: str, names: list[str]) -> tuple[Bars, str]:
    """For a `[1 + wording, name]` jackknife."""
    each = jackknife_curve(label, values, prompts)
    figure = Bars(names, each.values, each.low, each.high, xlabel=label, points=True)
    return figure, f"The {label}, ± {ERRORS_IN_A_BAND} standard errors."


def f_beside_shuffles(model: Model, prompts: Prompts) -> tuple[Curves, str]:
    curves = [jackknife_curve("six tasks", jackknifed_f(model, prompts), prompts)]
    labels = ["prompts shuffled", "wordings shuffled"]
    for label, f in zip(labels, _shuffled_f(model, prompts), strict=True):
        curves.append(Curve(label, f.mean(0), f.min(0), f.max(0), null=True))
    caption = (
        f"F by layer after the source's regression, ± {ERRORS_IN_A_BAND} standard errors. "
        f"Each null's band spans {SHUFFLES} shuffles."
    )
    return Curves(curves, ylabel="F"), caption


@cached_measurement
def _shuffled_f(model: Model, prompts: Prompts) -> np.ndarray:
    rng, tasks = np.random.default_rng(0), prompts["task"]
    of_prompts = shuffle_labels(tasks, SHUFFLES, rng=rng)
    of_wordings = shuffle_labels(tasks, SHUFFLES, rng=rng, clusters=prompts.clusters)
    x, controls = residuals(model, prompts), covariates(model, prompts)
    f = shuffled_f(x, np.vstack([of_prompts, of_wordings]), covariates=controls)
    return np.stack(np.split(f, 2))


def prompt_examples(prompts: Prompts, **columns: Any) -> list[dict[str, Any]]:
    """The first two prompts of each task, with any further columns."""
    return first_rows({"task": prompts["task"], "prompt": prompts.texts, **columns}, 12)


def probe_accuracy(
    model: Model, others: Prompts, prompts: Prompts, twin: Model | None = None
) -> tuple[Curves, str]:
    probed = {"probe": model} | ({"embeddings alone": twin} if twin else {})
    curves = [
        mean_curve(name, held_out_hits(each, others, prompts), clusters=prompts.clusters)
        for name, each in probed.items()
    ]
    names = ["length only", "bag of tokens"]
    for name, hits in zip(names, surface_hits(model, others, prompts), strict=True):
        level = np.tile(hits[:, None], model.n_layers)
        curves.append(mean_curve(name, level, clusters=prompts.clusters, null=True))
    ranges = {"the source at layer 0": SOURCE_AT_LAYER_0}
    figure = Curves(curves, ylabel="accuracy", lines={"chance": CHANCE}, ranges=ranges)
    return figure, "Naming the task on unseen wordings and fillers, with 99% bands."


def pca_accuracy(hits: np.ndarray, prompts: Prompts) -> tuple[Curves, str]:
    curve = mean_curve("nearest centroid", hits, clusters=prompts.clusters)
    figure = Curves([curve], ylabel="accuracy", lines={"chance": CHANCE})
    return figure, "Naming the task from each layer's first two components, with a 99% band."


def paths(model: Model, others: Prompts, prompts: Prompts) -> tuple[Paths, str]:
    caption = (
        "Each task's centroid from the first layer (hollow) to the last, in the plane of other "
        "wordings' centroids. Layers are centred and scaled to equal spread."
    )
    by_task = zip(dict.fromkeys(prompts["task"]), _paths(model, others, prompts), strict=True)
    return Paths(dict(by_task)), caption


@cached_measurement
def _paths(model: Model, others: Prompts, prompts: Prompts) -> np.ndarray:
    x, y = residuals(model, others), residuals(model, prompts)
    return np.stack([*held_out_paths(x, others["task"], y, prompts["task"]).values()])


def onsets(found: np.ndarray, layers: int) -> tuple[Curves, str]:
    fractions = np.bincount(found.ravel(), minlength=layers) / found.size
    figure = Curves([Curve("onset", fractions)], ylabel="fraction of the redraws")
    return figure, f"Where {found.size} redraws put the onset."


def cka(pair: Pair, prompts: Prompts, *, unbiased: bool) -> tuple[HeatMap, str]:
    x, y = (deconfounded(model, prompts) for model in pair)
    by_task = [alignment.cka(x[rows], y[rows], unbiased) for rows in task_rows(prompts).values()]
    similarity = np.mean(by_task, axis=0)
    figure = HeatMap(
        similarity,
        ylabel=f"layer of {pair[0].name}",
        xlabel=f"layer of {pair[1].name}",
        label="unbiased CKA" if unbiased else "biased CKA",
        path=alignment.dtw_path(1 - similarity, band=BAND),
    )
    return figure, "CKA within a task, averaged over the six, and its cheapest path."


def costs(pair: Pair, prompts: Prompts, values: np.ndarray) -> tuple[HeatMap, str]:
    tasks = list(task_rows(prompts))
    figure = HeatMap(
        values,
        rows=tasks,
        columns=tasks,
        ylabel=pair[0].name,
        xlabel=pair[1].name,
        label="DTW cost",
    )
    return figure, "Each task against each. Only the diagonal compares a prompt with itself."
