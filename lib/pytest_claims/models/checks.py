"""Whether our numbers are the model's: a short prompt beside the plain transformers forward."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np
import torch

from pytest_claims.errors import ClaimsError, Unsupported, first_line
from pytest_claims.models import graph, hooks, matrices
from pytest_claims.models.arrays import Arrays
from pytest_claims.models.edits import Ablate, CutAttention, Edit, Steer
from pytest_claims.models.engines.packed.runner import PackedEngine
from pytest_claims.models.engines.parts import PLAIN_HEAD
from pytest_claims.models.engines.plain import PlainEngine
from pytest_claims.models.jobs.job import NEXT_TOKEN, Continuing, Job, Reading
from pytest_claims.models.jobs.questions import Path, Question, question_at
from pytest_claims.models.jobs.scope import Scope
from pytest_claims.models.loading.weights import Weights
from pytest_claims.models.readouts import Activation, ChosenLogits, NextToken, Readout
from pytest_claims.models.sites import (
    Attn,
    Edge,
    Embed,
    Head,
    Heads,
    Key,
    Mlp,
    Neurons,
    Query,
    Resid,
    Site,
    Value,
)
from pytest_claims.models.tokens import Encoded

KEYS = "keys"

_LOGITS_COMPARED = 64
_ROUNDING = {torch.float32: 1e-4, torch.float16: 0.02, torch.bfloat16: 0.1}  # of the largest value
_NEEDED_AT = {
    **dict.fromkeys([hooks.ATTN, hooks.MLP], "components"),
    **dict.fromkeys([hooks.Q, hooks.NORMED_Q, *hooks.BY_KEY_HEAD], "qkv"),
    hooks.NEURONS: "neurons",
}


def check_logits(weights: Weights) -> None:
    """Refuse a model on which our engine and transformers disagree."""
    tokens = np.linspace(0, weights.architecture.d_vocab - 1, _LOGITS_COMPARED).astype(np.int64)
    chosen = np.tile(tokens, (len(weights.probe), 1))
    for has_plain_head in [True] if weights.architecture.packed else [True, False]:
        weights.sound_parts[PLAIN_HEAD] = has_plain_head
        try:
            [ours] = _run(weights, [ChosenLogits()], chosen=chosen)
        except ClaimsError:
            raise
        except Exception as error:  # an architecture may break the bridge in any way
            why = f"it fails under TransformerLens ({first_line(error)})"
            raise weights.refusal(why) from error
        if not (gap := _gap(weights, ours, weights.plain_logits[:, tokens])):
            return
    raise weights.refusal(
        f"under TransformerLens its logits differ from those of transformers by {gap:.2g}"
    )


def require_for(job: Job, weights: Weights) -> None:
    channels = job.channels()
    users: list[Any] = [*(t.operation for t in job.targets()), *(c.view for c in channels)]
    users.append(job.differentiating and job.differentiating.derivative)
    needed = {part for user in users if user for part in user.needs}
    needed |= {_NEEDED_AT.get(channel.hook.point, "") for channel in channels}
    for part in (part for part in _PARTS if part in needed):
        require(weights, part)


def require(weights: Weights, part: str) -> None:
    """Raise `Unsupported` unless a part of the model is what our measurements take it to be."""
    if not is_sound(weights, part):
        raise Unsupported(f"In {weights.id}, {_PARTS[part][1]}.")


def is_sound(weights: Weights, part: str) -> bool:
    if part not in weights.sound_parts:
        try:
            weights.sound_parts[part] = _PARTS[part][0](weights)
        except (
            Unsupported,
            ClaimsError,
            AttributeError,
            LookupError,
            TypeError,
            ValueError,
            RuntimeError,
        ):
            weights.sound_parts[part] = False
    return weights.sound_parts[part]


def _components_add_up(weights: Weights) -> bool:
    """With an edit too, since a hook that fires may still have its result ignored."""
    layers = range(weights.architecture.n_layers)
    sites = [Embed(), *(kind(at) for at in layers for kind in (Attn, Mlp, Resid))]
    read = _read(weights, sites, [Ablate([Attn(0), Mlp(0)], at=-1)])
    stream = [read[Embed()], *(read[Resid(at)] for at in layers)]
    added = [read[Attn(at)] + read[Mlp(at)] for at in layers]
    return not any(_gap(weights, stream[at] + added[at], stream[at + 1]) for at in layers)


def _heads_add_up(weights: Weights) -> bool:
    matrix = matrices.read_matrix("W_O", 0, weights)["W_O"]
    # Differences between positions leave the bias out.
    z, added = (np.diff(each, axis=0) for each in _read(weights, [Heads(0), Attn(0)]).values())
    return not _gap(weights, z @ matrix.reshape(-1, matrix.shape[-1]), added)


def _neurons_make_the_mlp(weights: Weights) -> bool:
    [left] = _read(weights, [Mlp(0)], [Ablate(Neurons(0))]).values()
    return not _gap(weights, left, left[:1])


def _heads_have_their_own_inputs(weights: Weights) -> bool:
    """No queries are the same as no keys, no values give no z, and other heads go on as before."""
    sites, last = [Head(0, 0), Value(0, 0), Head(0, -1)], weights.architecture.n_heads > 1
    plain = _read(weights, sites)
    emptied = _read(weights, sites, [Ablate(Value(0, 0))])
    blind = [_read(weights, sites, [Ablate(kind(0, 0))]) for kind in (Query, Key)]
    return (
        not emptied[sites[0]].any()
        and not _gap(weights, blind[0][sites[0]], blind[1][sites[0]])
        and not _gap(weights, blind[0][sites[0]][0], plain[sites[1]][0])
        and not any(last and _gap(weights, e[sites[2]], plain[sites[2]]) for e in [emptied, *blind])
    )


def _attention_can_be_edited(weights: Weights) -> bool:
    others = list(range(1, len(weights.probe)))
    [z] = _read(weights, [Head(0, 0)], [CutAttention(Head(0, 0), to=others, at=[1, 2])]).values()
    return not _gap(weights, z[1:3], z[:1])


def _edges_add_up(weights: Weights) -> bool:
    """An edit of a sender is the same edit on each of its edges."""
    architecture = weights.architecture
    [plain] = _read(weights, [Embed()]).values()
    first = graph.senders(architecture)[: architecture.n_heads + 2]
    edges = [
        Edge(sender, receiver)
        for each in graph.readers(architecture)
        if each.inlet.hook.layer < 2
        for receiver in each.sites
        for sender in first[: each.n_senders]
    ]
    shift, layer = plain[0, ::-1].copy(), min(1, architecture.n_layers - 1)
    sites = [Heads(layer), Mlp(layer)]
    at_senders = _read(weights, sites, [Steer(Embed(), shift, at="all"), Ablate(first[1:-1])])
    from_heads = [edge for edge in edges if isinstance(edge.sender, Head)]
    from_embed = [edge for edge in edges if edge.sender == Embed()]
    on_edges = _read(weights, sites, [Steer(from_embed, shift, at="all"), Ablate(from_heads)])
    return not any(_gap(weights, on_edges[site], at_senders[site]) for site in sites)


def _readout_gives_the_logits(weights: Weights) -> bool:
    [last] = _read(weights, [Resid(-1)]).values()
    head = matrices.read_unembedding(weights, slice(_LOGITS_COMPARED))
    logits = matrices.as_norm(matrices.read_norm(weights))(last) @ head["rows"].T + head["bias"]
    if cap := weights.architecture.logit_cap:
        logits = cap * np.tanh(logits / cap)
    return not _gap(weights, logits, weights.plain_logits[:, :_LOGITS_COMPARED])


def _cached_keys_change_nothing(weights: Weights) -> bool:
    questions = [question_at(ids, [len(ids) - 1]) for ids in (weights.probe, weights.probe[:3])]
    readings = _readings(weights, {NEXT_TOKEN: NextToken(), "last": Activation(Resid(-1))})
    job = Job(questions, readings=readings, continuing=Continuing(3, 1, []))
    cached, again = (PlainEngine(weights, each).run(job)["last"] for each in (True, False))
    return weights.architecture.pads and not _gap(weights, cached, again)


_PARTS: dict[str, tuple[Callable[[Weights], bool], str]] = {
    "components": (
        _components_add_up,
        "TransformerLens gives no outputs of attention and MLP that add up to a block's, so Attn "
        "and Mlp cannot be read or edited",
    ),
    "heads": (
        _heads_add_up,
        "attention's output is normalised or rescaled, so it cannot be split among the heads",
    ),
    "neurons": (_neurons_make_the_mlp, "the MLP's output does not come from one layer of neurons"),
    "qkv": (_heads_have_their_own_inputs, "a head's query, key and value cannot be reached alone"),
    "attention": (_attention_can_be_edited, "TransformerLens can read attention, but not edit it"),
    "edges": (_edges_add_up, "parts do not read the residual stream as the graph of edges has it"),
    "readout": (
        _readout_gives_the_logits,
        "the logits are not a final norm and one matrix applied to the last block's output",
    ),
    KEYS: (_cached_keys_change_nothing, "the model's own cache of keys gives other results"),
}


def _read(weights: Weights, sites: Sequence[Site], edits: Iterable[Edit] = ()) -> dict[Site, Any]:
    return dict(zip(sites, _run(weights, [*map(Activation, sites)], edits), strict=True))


def _run(
    weights: Weights, readouts: list[Readout], edits: Iterable[Edit] = (), chosen: Any = None
) -> list[np.ndarray]:
    probe, prompt = weights.probe, Encoded(0, weights.probe, None)
    scope = Scope(weights.architecture, [prompt], None, {0: prompt})  # type: ignore[arg-type]
    job = Job(
        [Question(len(probe), [Path(probe, range(len(probe)))], chosen)],
        [[write for edit in edits for write in edit.resolve(scope)]],
        _readings(weights, {str(number): each for number, each in enumerate(readouts)}),
    )
    arrays: Arrays = (PackedEngine if weights.architecture.packed else PlainEngine)(weights).run(
        job
    )
    return [arrays[name][0, 0] for name in job.readings]


def _readings(weights: Weights, readouts: dict[str, Readout]) -> dict[str, Reading]:
    return {n: Reading(each.place(weights.architecture), each) for n, each in readouts.items()}


def _gap(weights: Weights, ours: np.ndarray, theirs: np.ndarray) -> float:
    """The largest difference, or 0 if rounding explains it."""
    gap = float(np.abs(ours - theirs).max())
    return 0.0 if gap <= _ROUNDING[weights.dtype] * np.abs(theirs).max() else gap
