"""Reducing what a pass reads, and filing it in the job's arrays."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import replace
from functools import cache, partial
from math import ceil
from typing import Any

import numpy as np
import torch

from pytest_claims.errors import ClaimsError
from pytest_claims.models.arrays import Arrays, padded
from pytest_claims.models.engines.editing import columns_of
from pytest_claims.models.engines.kernels import REUSED_BYTES
from pytest_claims.models.engines.parts import Parts
from pytest_claims.models.engines.rows import PassState, Reads, TokenRows
from pytest_claims.models.hooks import AFTER_THE_BLOCKS, Hook
from pytest_claims.models.jobs.job import Job, Reading
from pytest_claims.models.views import View

MIN_WIDE_ROWS = 128
ACCELERATOR_WIDE_BYTES = 256 * 2**20

Cell = tuple[int, int, int, int]  # a row of the pass; its variant, prompt and read


class Recorder:
    """`unedited` has the rows of each hook that a readout compares with, for all the reads."""

    def __init__(self, job: Job, parts: Parts, unedited: dict[Hook, torch.Tensor]) -> None:
        self.arrays: Arrays = {}
        self.readings: dict[Hook, dict[View | None, dict[str, Reading]]] = defaultdict(dict)
        for name, reading in job.readings.items():
            channel = reading.place.channel
            self.readings[channel.hook].setdefault(channel.view, {})[name] = reading
        self._job, self._parts = job, parts
        self._shape = (len(job.variants), len(job.questions), job.n_reads)
        self._longest = job.longest
        # Not of a method: that cycle would keep the arrays until Python next looks for garbage.
        self._compared = cache(partial(_compared, parts, unedited))

    def reads(self, state: PassState, cells: list[Cell]) -> Reads:
        """`cells` are in the order of their rows."""
        rows, variants, prompts, orders = np.array(cells).T
        continuing = self._job.continuing
        return Reads(
            state,
            torch.as_tensor(rows),
            prompts,
            orders,
            variants=variants,
            questions=self._job.questions,
            longest=self._longest,
            new_tokens=continuing.new_tokens if continuing else 1,
        )

    def record(self, hook: Hook, reads: Reads, rows: torch.Tensor) -> None:
        where = "its logits" if hook.point in AFTER_THE_BLOCKS else hook.name
        for view, readings in self.readings[hook].items():
            for part in self._in_parts(reads, rows) if view else [reads]:
                values = self.viewed(view, part, rows, where)
                for name, reading in readings.items():
                    self._keep(name, reading, part, self.reduced(reading, part, values), where)

    def viewed(self, view: View | None, reads: Reads, rows: torch.Tensor, where: str) -> Any:
        if view is None:
            return rows[reads.rows].float()
        distinct, of_read = reads.rows.unique_consecutive(return_inverse=True)
        self._parts.check_finite(where, own := rows[distinct])
        values = view.read(own, TokenRows(reads.state, distinct, reads.prompts, reads.orders))
        return values if len(distinct) == len(of_read) else values[of_read]

    def reduced(self, reading: Reading, reads: Reads, values: torch.Tensor) -> Any:
        if reading.readout.compares:
            reads = replace(reads, unedited=partial(self._compared, reading))
        return reading.readout.reduce(columns_of(values, reading.place.columns), reads)

    def _in_parts(self, reads: Reads, rows: torch.Tensor) -> list[Reads]:
        """A view may be as wide as the vocabulary."""
        room = REUSED_BYTES if rows.is_cpu else ACCELERATOR_WIDE_BYTES
        most = max(room // (4 * self._parts.weights.architecture.d_vocab), MIN_WIDE_ROWS)
        count = len(reads.rows)
        step = ceil(count / ceil(count / most))
        return [reads.where(slice(start, start + step)) for start in range(0, count, step)]

    def _keep(self, name: str, reading: Reading, reads: Reads, result: Any, where: str) -> None:
        named = {f"{name}.{n}": v for n, v in result.items()} if type(result) is dict else None
        defined = reading.readout.defined(reads)
        kept = reads if defined is None else reads.where(defined)
        for key, values in (named or {name: result}).items():
            if not isinstance(values, torch.Tensor) or values.shape[:1] != reads.rows.shape:
                found = list(values.shape) if hasattr(values, "shape") else f"{values!r:.60}"
                raise ClaimsError(
                    f"{type(reading.readout).__name__}.reduce must return a tensor with a row for "
                    f"each of its {len(reads.rows)} reads, but returned {found}."
                )
            values = values if values.dtype == torch.int64 else values.float()
            array = values.cpu().numpy()[slice(None) if defined is None else defined]
            if not np.isfinite(array).all():
                self._parts.check_finite(where, torch.from_numpy(array))
            if key not in self.arrays:
                self.arrays[key] = padded((*self._shape, *array.shape[1:]), array.dtype)
            self.arrays[key][kept.variants, kept.prompts, kept.orders] = array


def _compared(
    parts: Parts,
    unedited: dict[Hook, torch.Tensor],
    reading: Reading,
    prepare: Callable[[torch.Tensor], Any],
) -> Any:
    channel, nothing = reading.place.channel, np.empty(0)
    rows = unedited[channel.hook]
    tokens = TokenRows(PassState(parts), torch.arange(len(rows)), nothing, nothing)
    values = channel.view.read(rows, tokens) if channel.view else rows
    return prepare(columns_of(values, reading.place.columns))
