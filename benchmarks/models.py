"""`Model` against TransformerLens and nnsight, and its growth with the size of a job."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from benchmarks.peers import Nnsight, TransformerLens
from benchmarks.timing import in_fresh_process, peak_gb, print_table, seconds, timed
from benchmarks.workloads import SIZES, Inputs, Size, evenly_spaced, workloads
from pytest_claims.models import Ablate, Model

PEERS = {"TransformerLens": TransformerLens, "nnsight": Nnsight}
# A peer's cost is the same for each variant, so a few are timed and the mean is scaled up.
PEER_VARIANTS = 3

Timings = dict[str, tuple[float, list[Any]]]


def compare(name: str, size: str, seed: int) -> None:
    ours, our_peak = in_fresh_process(_time_ours, name, SIZES[size], seed)
    peers = [in_fresh_process(_time_peer, peer, name, SIZES[size], seed) for peer in PEERS]
    rows = []
    for work, (time, results) in ours.items():
        theirs = [timings[work] for timings, _ in peers]
        gap = max(_disagreement(work, results, other) for _, other in theirs)
        ratio = min(other for other, _ in theirs) / time
        times = [seconds(time), *(seconds(other) for other, _ in theirs)]
        rows.append([work, *times, f"{ratio:.1f}×", f"{gap:.0e}" if gap else "0"])
    peaks = [f"{peak:.1f} GB" for peak in (our_peak, *(peak for _, peak in peers))]
    header = ["Work", "Ours", *PEERS, "Ratio", "Difference"]
    print_table(f"{name}, {size}", header, [*rows, ["peak memory", *peaks, "", ""]])


def growth(name: str, seed: int) -> None:
    sizes = {"residuals": [(100, 0), (1000, 0)], "logit_diffs": [(32, 96), (320, 96), (32, 960)]}
    rows = [
        [work, str(prompts), str(variants), *in_fresh_process(_grow, name, prompts, variants, seed)]
        for work, listed in sizes.items()
        for prompts, variants in listed
    ]
    header = ["Call", "Prompts", "Variants", "Time", "Peak memory", "Result"]
    print_table(f"Growth on {name}", header, rows)


def _time_ours(name: str, size: Size, seed: int) -> tuple[Timings, float]:
    model = Model.load(name, device="cpu")
    model.next_token("Load the weights")
    timings = {}
    for work in workloads(model, Inputs(model, size, seed)):
        time, results = timed(work.ours)
        timings[work.name] = time, [results[i] for i in evenly_spaced(len(results), PEER_VARIANTS)]
    model.untrained().next_token("The peak includes the twin")
    return timings, peak_gb()


def _time_peer(kind: str, name: str, size: Size, seed: int) -> tuple[Timings, float]:
    model, peer = Model.load(name, device="cpu"), PEERS[kind](name)
    peer.score([[1, 2, 3]], [], lambda logits: logits)
    timings = {}
    for work in workloads(model, Inputs(model, size, seed)):
        sample = [work.settings[i] for i in evenly_spaced(len(work.settings), PEER_VARIANTS)]
        if "patching" in work.name:
            work.peer(peer, sample[0])  # runs the sources
        times, results = zip(*(timed(partial(work.peer, peer, s)) for s in sample), strict=True)
        timings[work.name] = float(np.mean(times)) * len(work.settings), list(results)
    return timings, peak_gb()


def _disagreement(work: str, ours: list[Any], theirs: list[Any]) -> float:
    """For texts, the part that differ. For numbers, the largest gap, relative where they pass 1."""
    a, b = np.array(ours), np.array(theirs)
    if a.dtype.kind == "U":
        gap, allowed = np.mean(a != b), 0.03  # a near tie can turn one greedy text
    else:
        gap, allowed = np.max(np.abs(a - b) / np.maximum(1, np.abs(b))), 1e-3
    if not gap <= allowed:
        raise SystemExit(f"{work}: the results differ by {gap:.1e}.")
    return float(gap)


def _grow(name: str, n_prompts: int, n_variants: int, seed: int) -> list[str]:
    model = Model.load(name, device="cpu")
    prompts = Inputs(model, replace(SIZES["small"], swept_prompts=n_prompts), seed).swept
    model.next_token("Load the weights")
    rng, answers = np.random.default_rng(seed), ([[1]] * n_prompts, [[2]] * n_prompts)
    width = model.d_model // model.n_heads
    heads = [model.heads[i * len(model.heads) // n_variants] for i in range(n_variants)]
    variants = [[Ablate(head, to=rng.normal(size=width), at="last")] for head in heads]
    if variants:
        time, result = timed(lambda: model.logit_diffs(prompts, *answers, variants=variants))
    else:
        time, result = timed(lambda: model.residuals(prompts))
    return [seconds(time), f"{peak_gb():.2f} GB", f"{result.nbytes / 1e6:.2g} MB"]
