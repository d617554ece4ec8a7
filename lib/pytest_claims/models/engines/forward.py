"""One call of the model's own forward, with a job's edits and reads hooked in."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from contextlib import ExitStack, suppress
from copy import copy
from functools import partial
from itertools import accumulate
from typing import Any

import numpy as np
import torch

from pytest_claims.errors import ClaimsError, Unsupported
from pytest_claims.models import hooks
from pytest_claims.models.engines.editing import Edits, edited
from pytest_claims.models.engines.kernels import Forwards, replaced, shadowed
from pytest_claims.models.engines.marks import Mark, Marks
from pytest_claims.models.engines.parts import Parts
from pytest_claims.models.engines.recorder import Recorder
from pytest_claims.models.engines.rows import PassState, Reads, TokenRows
from pytest_claims.models.hooks import Hook
from pytest_claims.models.jobs.job import Job
from pytest_claims.models.loading.weights import Weights
from pytest_claims.models.sites import Key, Value

PASS_TOKENS = {"cpu": 512}
ACCELERATOR_PASS_TOKENS = 4096
HELD_BYTES = 256 * 2**20

# A step takes a hook's `[token, width]`. It returns new rows, or None if it only reads.
Step = Callable[[torch.Tensor], torch.Tensor | None]
Steps = dict[Hook, list[Step]]
Order = tuple[int, ...]  # the blocks as they run; empty for the usual order


class _NothingMoreToRead(Exception):
    pass


class Forward:
    """What both engines need to know of a job, and the passes that they make."""

    def __init__(self, weights: Weights, job: Job, unedited: dict[Hook, torch.Tensor]) -> None:
        self.weights, self.job, self.parts = weights, job, Parts(weights)
        self.recorder = Recorder(job, self.parts, unedited)
        self.writes = [write for variant in job.variants for write in variant]
        self.taps = job.taps()
        architecture, read = weights.architecture, list(self.recorder.readings)
        self.reads_logits = any(hook.point in hooks.AFTER_THE_BLOCKS for hook in read)
        self.swaps_blocks = any(write.swaps for write in self.writes)
        is_whole = self.reads_logits or self.swaps_blocks
        self.depth = architecture.n_layers if is_whole else 1 + max(hook.layer for hook in read)
        self.first_read_block = min(self.depth, *(hook.first_block for hook in read))
        self.usual_pass_tokens = PASS_TOKENS.get(weights.device.type, ACCELERATOR_PASS_TOKENS)
        self._ends = [0, *accumulate(map(len, job.variants))]
        self._varies = [_varies(t.operation.tables for t in w.targets) for w in self.writes]
        is_grouped = architecture.n_kv_heads < architecture.n_heads
        used = {channel.hook for channel in job.channels()} if is_grouped else ()
        self._ungrouped = {hook.layer for hook in used if hook.point in hooks.BY_KEY_HEAD}

    def pass_tokens(self, streams_held: int = 0) -> int:
        held = max([1, streams_held, *(t.operation.streams_held for t in self.job.targets())])
        fit = HELD_BYTES // (4 * held * self.weights.architecture.d_model)
        return max(1, min(self.usual_pass_tokens, fit))

    def writes_of(self, variant: int) -> range:
        return range(self._ends[variant], self._ends[variant + 1])

    def marks(self, variant: int, prompt: int) -> tuple[dict[int, Marks], Marks]:
        """A variant's marks at each position of a prompt, and those of the tokens after it."""
        marks: dict[int, Marks] = defaultdict(tuple)
        onward: Marks = ()
        for index in self.writes_of(variant):
            write, (by_prompt, by_position) = self.writes[index], self._varies[index]
            if prompt not in write.positions.by_prompt:
                continue
            # Equal marks make equal tokens, so a mark names only what its values depend on.
            named = {at: order for order, at in enumerate(write.positions.by_prompt[prompt])}
            row = write.positions.rows[prompt] * by_prompt
            mark = Mark(index, row, 0)
            for position, order in named.items():
                mark = Mark(index, row, order * by_position)
                marks[position] += (mark,)
            if write.onward:
                onward += (mark,)
        return marks, onward

    def order(self, variant: int, prompt: int) -> Order:
        if not self.swaps_blocks:
            return ()
        writes = [self.writes[index] for index in self.writes_of(variant)]
        writes = [write for write in writes if prompt in write.positions.by_prompt]
        swaps = [write.swaps for write in writes if write.swaps]
        if swaps and any(t.operation.streams_held for write in writes for t in write.targets):
            raise ClaimsError("A variant cannot both swap blocks and edit edges: drop one of them.")
        order = list(range(self.depth))
        for first, second in swaps:
            at, to = order.index(first), order.index(second)
            order[at], order[to] = second, first
        return tuple(order) if swaps else ()

    def steps(
        self, state: PassState, marks: Sequence[Marks], reads: Reads | None, first_block: int = 0
    ) -> Steps:
        """At a hook, edits come first. `marks` are by row."""
        last_layer = self.depth - (not (reads and self.reads_logits))
        steps: Steps = defaultdict(list)
        for layer in self._ungrouped:
            for site in (Key(layer, 0), Value(layer, 0)) if layer >= first_block else ():
                steps[site.resolve(self.weights.architecture).channel.hook].append(self._ungroup)
        for hook, edits in self._edits(state, marks).items():
            steps[hook].append(partial(edited, edits))
        for hook in self.taps:
            if hook.first_block >= first_block:
                steps[hook].append(partial(state.seen.__setitem__, hook))
        return defaultdict(list, {h: each for h, each in steps.items() if h.layer <= last_layer})

    def run(
        self,
        inputs: dict[str, Any],
        steps: Steps,
        reads: Reads | None,
        order: Order = (),
        forwards: Forwards | None = None,
        records: bool = True,
    ) -> None:
        if reads and records:
            for hook in self.recorder.readings:
                steps[hook].append(partial(self.recorder.record, hook, reads))
        last_block = Hook(order[-1] if order else self.depth - 1, hooks.OUTPUT)
        final = Hook(self.weights.architecture.n_layers, hooks.FINAL)
        steps[final if reads and self.reads_logits else last_block].append(_stop)
        blocks = self.weights.blocks
        swapped = {blocks[at]: blocks[own].forward for at, own in enumerate(order) if at != own}
        with ExitStack() as stack, suppress(_NothingMoreToRead):
            stack.enter_context(replaced(swapped | (forwards or {})))
            stack.enter_context(shadowed(self._ungrouped_settings()))
            self._install(steps, inputs["input_ids"].numel(), stack)
            self.weights.bridge.original_model(**inputs)
        if steps:
            raise Unsupported(self._lacks(next(iter(steps))))

    def _edits(self, state: PassState, marks: Sequence[Marks]) -> dict[Hook, Edits]:
        marked = defaultdict(list)
        for row, own in enumerate(marks):
            for index, prompt, position in own:
                marked[index].append((row, prompt, position))
        edits = defaultdict(list)
        for index in sorted(marked):
            rows, prompts, orders = np.array(marked[index]).T
            tokens = TokenRows(state, torch.as_tensor(rows), prompts, orders)
            for target in self.writes[index].targets:
                edits[target.channel.hook].append((target, tokens))
        return edits

    def _ungroup(self, rows: torch.Tensor) -> torch.Tensor:
        """Each query head gets its own copy of the keys or values that it shares."""
        sizes = self.weights.architecture
        by_head = rows.unflatten(1, (sizes.n_kv_heads, -1))
        return by_head.repeat_interleave(sizes.n_heads // sizes.n_kv_heads, 1).flatten(1)

    def _ungrouped_settings(self) -> list[tuple[Any, str, Any]]:
        settings = []
        for attention in (self.weights.blocks[layer].attn for layer in self._ungrouped):
            config = copy(attention.config)
            config.n_key_value_heads = self.weights.architecture.n_heads
            settings += [
                (attention, "config", config),
                (attention.original_component, "num_key_value_groups", 1),
            ]
        return settings

    def _install(self, steps: Steps, n_rows: int, stack: ExitStack) -> None:
        """Each hook removes itself from `steps` as it fires."""

        def fire(hook: Hook, _module: Any, _inputs: Any, value: torch.Tensor) -> Any:
            if hook not in steps:
                return None
            is_attention = hook.point in (hooks.SCORES, hooks.PATTERN)
            by_token = value.transpose(1, 2) if is_attention else value
            rows = given = by_token.reshape(n_rows, -1)
            for step in steps.pop(hook):
                changed = step(rows)
                rows = rows if changed is None else changed
            if rows is given:
                return None
            by_token = rows.view(*by_token.shape[:-1], -1)
            return by_token.transpose(1, 2) if is_attention else by_token

        for hook in steps:
            if hook.name not in self.weights.hook_points:
                raise Unsupported(self._lacks(hook))
            point = self.weights.hook_points[hook.name]
            stack.enter_context(point.register_forward_hook(partial(fire, hook)))

    def _lacks(self, hook: Hook) -> str:
        return f"TransformerLens cannot reach {hook.name} in {self.weights.id}, to read or edit it."


def _varies(tables: Iterable[list[Any]]) -> tuple[bool, bool]:
    """Whether a write's values differ by prompt, and by position."""
    shapes = [table.array.shape for each in tables for table in each]
    return any(shape[0] > 1 for shape in shapes), any(shape[1] > 1 for shape in shapes)


def _stop(_rows: torch.Tensor) -> None:
    raise _NothingMoreToRead
