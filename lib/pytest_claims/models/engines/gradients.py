"""The plain engine's passes, run backwards too."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import torch

from pytest_claims.models.arrays import padded
from pytest_claims.models.derivatives import Backward, ByChannel
from pytest_claims.models.engines.engine import Done, Engine
from pytest_claims.models.engines.forward import Forward
from pytest_claims.models.engines.plain import Strand, batches, strands_of, whole_pass
from pytest_claims.models.engines.rows import PassState, Reads, TokenRows
from pytest_claims.models.hooks import INPUT, Hook
from pytest_claims.models.jobs.job import DERIVATIVE, Differentiating
from pytest_claims.models.places import Channel

# Autograd holds about this many vectors of `d_model` for each token in each block.
_HELD_BY_A_BLOCK = 16
_EMBEDDINGS = Channel(Hook(0, INPUT))


class GradientEngine(Engine):
    def _mode(self) -> AbstractContextManager[object]:
        return torch.inference_mode(False)

    def _run(self, forward: Forward, progress: Done) -> None:
        plan, strands, done = forward.job.differentiating, strands_of(forward), 0
        assert plan
        self.weights.drop_store()  # autograd needs its memory
        held = _HELD_BY_A_BLOCK * self.weights.architecture.n_layers
        most = forward.pass_tokens(max(held, plan.derivative.streams_held(plan.steps)))
        for batch in batches(forward, strands, most):
            with torch.no_grad(), _without_gradients(self.weights.bridge.original_model):
                _Batch(forward, plan, batch).record()
            done += len(batch)
            progress(done * len(forward.job.variants) * len(forward.job.questions) // len(strands))


class _Batch:
    def __init__(self, forward: Forward, plan: Differentiating, strands: list[Strand]) -> None:
        self._forward, self._plan, self._strands = forward, plan, strands
        self._shape = len(strands), max(len(each.tokens) for each in strands)
        self._named = [list(plan.positions.by_prompt[each.prompt]) for each in strands]
        self._changes: ByChannel = {}

    def record(self) -> None:
        forward, plan, job = self._forward, self._plan, self._forward.job
        result = plan.derivative.reduce(self._steps(), self._changes, forward.parts) / plan.steps
        forward.parts.check_finite("its gradients", result)
        arrays, by_position = forward.recorder.arrays, not plan.corrupt
        if DERIVATIVE not in arrays:
            shape = len(job.variants), len(job.questions), plan.n_reads, result.shape[2]
            arrays[DERIVATIVE] = padded(shape, np.dtype("f4"))
        for each, named, rows in zip(self._strands, self._named, result.cpu().numpy(), strict=True):
            own = rows[named] if by_position else rows
            cells = arrays[DERIVATIVE][each.variant, each.prompt, : len(own)]
            # A prompt with two answers runs as two sequences, whose gradients add up.
            cells[:] = own if np.isnan(cells[0, 0]) else cells + own

    def _steps(self) -> Iterator[Backward]:
        plan = self._plan
        compared = list({*plan.derivative.compared, _EMBEDDINGS}) if plan.corrupt else []
        corrupt = self._corrupt(compared) if plan.corrupt else {}
        first = self._backward([*plan.derivative.watched, *compared])
        is_named = torch.zeros(*self._shape, 1)
        for row, named in enumerate(self._named):
            is_named[row, named] = 1
        for channel in compared:
            change = corrupt.pop(channel) - first.values[channel]
            self._changes[channel] = change * is_named.to(change)
        yield first
        for step in range(1, plan.steps):
            shift = self._changes[_EMBEDDINGS].flatten(0, 1) * (step / plan.steps)
            yield self._backward(plan.derivative.watched, shift)

    def _corrupt(self, channels: list[Channel]) -> ByChannel:
        sources = self._plan.corrupt or []
        strands = [
            replace(each, tokens=sources[each.prompt] + each.tokens[len(sources[each.prompt]) :])
            for each in self._strands
        ]
        inputs, steps, reads = whole_pass(self._forward, strands)
        values: ByChannel = {}
        for channel in channels:
            steps[channel.hook].append(partial(self._watch, channel, reads.state, values))
        self._forward.run(inputs, steps, reads, strands[0].order, records=False)
        return values

    def _backward(self, watched: list[Channel], shift: torch.Tensor | None = None) -> Backward:
        forward, derivative = self._forward, self._plan.derivative
        inputs, steps, reads = whole_pass(forward, self._strands)
        values: ByChannel = {}
        probes: ByChannel = {}
        metrics: list[torch.Tensor] = []
        if shift is not None:
            steps[_EMBEDDINGS.hook].append(lambda rows: rows + shift.to(rows))
        for channel in dict.fromkeys(watched):
            steps[channel.hook].append(partial(self._watch, channel, reads.state, values))
        for channel in derivative.probed:
            steps[channel.hook].append(partial(self._probe, channel, reads.state, probes))
        [hook] = forward.recorder.readings
        steps[hook].append(partial(self._score, reads, metrics))
        with torch.enable_grad():
            forward.run(inputs, steps, reads, self._strands[0].order, records=False)
        found = torch.autograd.grad(metrics, list(probes.values()), materialize_grads=True)
        return Backward(values, dict(zip(probes, map(self._unflat, found), strict=True)))

    def _watch(self, channel: Channel, state: PassState, into: ByChannel, rows: Any) -> None:
        view = channel.view
        values = view.read(rows.detach(), _every_token(state, rows)) if view else rows
        into[channel] = self._unflat(values.detach())

    def _probe(self, channel: Channel, state: PassState, into: ByChannel, rows: Any) -> Any:
        """The gradient at a zero that is added is the site's own, whatever else reads the rows."""

        def add_zero(values: torch.Tensor) -> torch.Tensor:
            into[channel] = values.new_zeros(()).expand_as(values).requires_grad_()
            return values + into[channel]

        if channel.view is None:
            return add_zero(rows)
        return channel.view.change(rows, _every_token(state, rows), add_zero).to(rows.dtype)

    def _score(self, reads: Reads, into: list[torch.Tensor], rows: torch.Tensor) -> None:
        recorder = self._forward.recorder
        [reading] = self._forward.job.readings.values()
        values = recorder.viewed(reading.place.channel.view, reads, rows, "its logits")
        result = recorder.reduced(reading, reads, values)
        scores = result["logprobs"] if isinstance(result, dict) else result
        cells = zip(reads.prompts, reads.orders, strict=True)
        signs = scores.new_tensor(np.array([self._plan.signs[p][read] for p, read in cells]))
        into.append((scores.view_as(signs) * signs).sum())

    def _unflat(self, rows: torch.Tensor) -> torch.Tensor:
        return rows.float().unflatten(0, self._shape)


def _every_token(state: PassState, rows: torch.Tensor) -> TokenRows:
    return TokenRows(state, torch.arange(len(rows)), np.empty(0), np.empty(0))


@contextmanager
def _without_gradients(model: torch.nn.Module) -> Iterator[None]:
    learning = [parameter for parameter in model.parameters() if parameter.requires_grad]
    for parameter in learning:
        parameter.requires_grad_(False)
    try:
        yield
    finally:
        for parameter in learning:
            parameter.requires_grad_(True)
