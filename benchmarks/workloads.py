"""Each public `Model` call, beside the same work for a peer, on freshly drawn inputs."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
import torch

from benchmarks.peers import Peer, Tap
from pytest_claims.models import Ablate, Head, Model, Patch, Project, Resid, Steer
from pytest_claims.prompts import Prompts

PROMPT_SETS = Path(__file__).parents[1] / "fixtures" / "prompts"
RIGHT, WRONG = 300, 301
LENGTH = 15


@dataclass(frozen=True)
class Size:
    prompts: int  # of a plain call
    swept_prompts: int
    variants: int  # at most, evenly spaced


SIZES = {"small": Size(24, 8, 12), "large": Size(200, 16, 1000)}


@dataclass(frozen=True)
class Workload:
    name: str
    ours: Callable[[], Any]  # gives one result for each setting
    peer: Callable[[Peer, Any], Any]  # gives the result of one setting
    settings: Sequence[Any] = (None,)


class Inputs:
    def __init__(self, model: Model, size: Size, seed: int) -> None:
        self.rng = rng = np.random.default_rng(seed)
        self.size = size
        few_shot = Prompts.load(PROMPT_SETS / "few_shot.toml")
        self.shared = model.tokens(few_shot[rng.choice(len(few_shot), size.prompts, replace=False)])
        self.unshared = [self._tokens(rng.integers(6, 25)) for _ in range(size.prompts)]
        self.swept = [self._tokens(LENGTH) for _ in range(size.swept_prompts)]
        self.sources = [self._tokens(LENGTH) for _ in range(size.swept_prompts)]
        self.vector = rng.normal(size=model.d_model).astype(np.float32)

    def thinned(self, settings: Sequence[Any]) -> list[Any]:
        return [settings[i] for i in evenly_spaced(len(settings), self.size.variants)]

    def _tokens(self, length: Any) -> list[int]:
        return self.rng.integers(1000, 30_000, length).tolist()


def evenly_spaced(count: int, most: int) -> list[int]:
    kept = min(count, most)
    return [int((i + 0.5) * count / kept) for i in range(kept)]


def workloads(model: Model, inputs: Inputs) -> list[Workload]:
    return [
        *_readings(model, inputs),
        *_scores(model, inputs),
        *_ablations(model, inputs),
        _patching(model, inputs),
        *_generations(model, inputs),
    ]


def _readings(model: Model, inputs: Inputs) -> list[Workload]:
    def residuals(name: str, prompts: list[list[int]]) -> Workload:
        taps = [Tap("resid", layer, _last) for layer in range(model.n_layers)]
        return Workload(
            name, lambda: [model.residuals(prompts)], lambda p, _: p.read(prompts, taps)
        )

    head, swept = Head(model.n_layers // 2, 0), inputs.swept
    z = Tap("z", head.layer, lambda z, _: z[:, -1, : model.d_model // model.n_heads])
    pattern = Tap("pattern", head.layer, lambda pattern, _: pattern[:, 0, -1])
    return [
        residuals("residuals, shared prefixes", inputs.shared),
        residuals("residuals, nothing shared", inputs.unshared),
        Workload(
            "activations, a middle head",
            lambda: [model.activations(swept, head)[head]],
            lambda peer, _: peer.read(swept, [z])[:, 0],
        ),
        Workload(
            "attention, a middle head",
            lambda: [model.attention(swept, head)],
            lambda peer, _: peer.read(swept, [pattern]),
        ),
    ]


def _scores(model: Model, inputs: Inputs) -> list[Workload]:
    swept, short = inputs.swept, [inputs.swept[0][:5]]
    right, wrong = _answers(swept)

    def plain(name: str, ours: Callable[[], Any], reduce: Any, prompts: Any = swept) -> Workload:
        return Workload(name, lambda: [ours()], lambda peer, _: peer.score(prompts, [], reduce))

    return [
        plain(
            "next_token, one short prompt", lambda: model.next_token(short, 5).logprobs, _top, short
        ),
        plain("next_token", lambda: model.next_token(swept, 5).logprobs, _top),
        plain("logit_diffs", lambda: model.logit_diffs(swept, right, wrong), _difference),
        plain("answer_logprobs", lambda: model.answer_logprobs(swept, right), _logprob),
        plain("token_logprobs", lambda: model.token_logprobs(swept, [RIGHT])[:, 0], _logprob),
        plain(
            "answer_accuracy",
            lambda: model.answer_accuracy(swept, right),
            lambda logits: (logits.argmax(-1) == RIGHT).float(),
        ),
    ]


def _ablations(model: Model, inputs: Inputs) -> list[Workload]:
    swept, heads, layers = (
        inputs.swept,
        inputs.thinned(model.heads),
        inputs.thinned(range(model.n_layers)),
    )
    right, wrong = _answers(swept)
    d_head, unit = model.d_model // model.n_heads, torch.tensor(inputs.vector)
    unit /= unit.norm()

    def sweep(name: str, at: str, reduce: Any) -> Workload:
        variants = [[Ablate(head, at=at)] for head in heads]
        positions = slice(-1 if at == "last" else 0, None)

        def peer(peer: Peer, head: Head) -> np.ndarray:
            columns = slice(head.head * d_head, (head.head + 1) * d_head)
            tap = Tap("z", head.layer, lambda z, _: z[:, positions, columns].zero_())
            return peer.score(swept, [tap], reduce)

        def ours() -> np.ndarray:
            if reduce is _logprob:
                return model.answer_logprobs(swept, right, variants=variants)
            return model.logit_diffs(swept, right, wrong, variants=variants)

        return Workload(name, ours, peer, heads)

    def project(resid: torch.Tensor, _rows: np.ndarray) -> torch.Tensor:
        return resid.sub_((resid @ unit)[..., None] * unit)

    projections = [[Project(layer, inputs.vector)] for layer in layers]
    return [
        sweep("heads ablated at the last token, logit differences", "last", _difference),
        sweep("heads ablated at the last token, log-probabilities", "last", _logprob),
        sweep("heads ablated at all positions", "all", _difference),
        Workload(
            "a direction removed at each layer",
            lambda: model.logit_diffs(swept, right, wrong, variants=projections),
            lambda peer, layer: peer.score(swept, [Tap("resid", layer, project)], _difference),
            layers,
        ),
    ]


def _patching(model: Model, inputs: Inputs) -> Workload:
    swept, sources = inputs.swept, inputs.sources
    cells = inputs.thinned(list(product(range(model.n_layers), range(LENGTH))))
    variants = [[Patch(Resid(layer), sources, at=position)] for layer, position in cells]

    @cache  # once for the whole sweep, and left out of the peers' time
    def donors(peer: Peer) -> torch.Tensor:
        taps = [Tap("resid", layer, lambda x, _: x.clone()) for layer in range(model.n_layers)]
        return torch.from_numpy(peer.read(sources, taps))

    def peer(peer: Peer, cell: tuple[int, int]) -> np.ndarray:
        (layer, position), copied = cell, donors(peer)
        tap = Tap(
            "resid", layer, lambda x, rows: x[:, position].copy_(copied[rows, layer, position])
        )
        return peer.score(swept, [tap], _difference)

    return Workload(
        "residual patching, layers × positions",
        lambda: model.logit_diffs(swept, *_answers(swept), variants=variants),
        peer,
        cells,
    )


def _generations(model: Model, inputs: Inputs) -> list[Workload]:
    swept = inputs.swept
    settings = inputs.thinned(list(product(evenly_spaced(model.n_layers, 12), (0.5, 1.5, 3.0))))
    variants = [[Steer(layer, strength * inputs.vector)] for layer, strength in settings]

    def texts(peer: Peer, taps: list[Tap]) -> list[str]:
        rows = peer.generate(swept, taps, 10)
        return [model.decode(row).split("<|endoftext|>")[0] for row in rows]

    def steered(peer: Peer, setting: tuple[int, float]) -> list[str]:
        vector = torch.tensor(setting[1] * inputs.vector)
        return texts(peer, [Tap("resid", setting[0], lambda x, _: x[:, -1].add_(vector))])

    return [
        Workload("generate", lambda: [model.generate(swept, 10)], lambda peer, _: texts(peer, [])),
        Workload(
            "steering, layers × strengths, 10 tokens",
            lambda: model.generate(swept, 10, variants=variants),
            steered,
            settings,
        ),
    ]


def _answers(prompts: list[list[int]]) -> tuple[list[list[int]], list[list[int]]]:
    return [[RIGHT]] * len(prompts), [[WRONG]] * len(prompts)


def _last(resid: torch.Tensor, _rows: np.ndarray) -> torch.Tensor:
    return resid[:, -1].clone()


def _top(logits: torch.Tensor) -> torch.Tensor:
    return logits.log_softmax(-1).topk(5).values


def _difference(logits: torch.Tensor) -> torch.Tensor:
    return logits[:, RIGHT] - logits[:, WRONG]


def _logprob(logits: torch.Tensor) -> torch.Tensor:
    return logits.log_softmax(-1)[:, RIGHT]
