"""Splitting a call into blocks of prompts, each served by the cache or by an engine."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import takewhile
from operator import eq
from typing import TYPE_CHECKING, Any

import numpy as np

from pytest_claims.models.arrays import Arrays, check_fits, padded
from pytest_claims.models.cache import Cache, content_key
from pytest_claims.models.dependencies import FILES, Dependencies
from pytest_claims.models.edits import Variant
from pytest_claims.models.hooks import PATTERN
from pytest_claims.models.jobs.donors import ByChannel, Donors, Wanted
from pytest_claims.models.jobs.job import Job, Reading
from pytest_claims.models.jobs.questions import Question, question_at
from pytest_claims.models.jobs.resolve import Writer
from pytest_claims.models.jobs.scope import Scope
from pytest_claims.models.loading.identity import WeightsId
from pytest_claims.models.loading.slot import SLOT
from pytest_claims.models.places import Place
from pytest_claims.models.readouts import AttentionPaid, Readout, Rows
from pytest_claims.models.tokens import Encoded, Encoder

if TYPE_CHECKING:
    from pytest_claims.models.loading.weights import Weights

Progress = Callable[[str, int, int], None]
MAX_BLOCK_PROMPTS = 512
COMPARED_BYTES = 128 * 2**20


@dataclass(frozen=True)
class Measurer:
    weights_id: WeightsId
    bos: bool | None  # None for what the tokenizer does
    chat: bool
    cache: Cache | None
    progress: Progress | None

    @property
    def encoder(self) -> Encoder:
        return Encoder(self.weights_id.checkpoint, self.bos, self.chat)

    def weights(self) -> "Weights":
        if not SLOT.holds(self.weights_id):
            self._report("loading", 0, 1)
        return SLOT.get(self.weights_id)

    def weights_with(self, *parts: str) -> "Weights":
        """The weights, if these parts of the model are what they are taken to be."""
        from pytest_claims.models.checks import require

        weights = self.weights()
        for part in parts:
            require(weights, part)
        return weights

    def remember(
        self,
        key: Sequence[Any],
        compute: Callable[[], Arrays],
        dependencies: Dependencies | None = None,
    ) -> Arrays:
        """What `key` holds of a user's own, such as a function, counts among the dependencies."""
        SLOT.check_untouched()
        if self.cache is None:
            return compute()
        foreign: list[Any] = []
        name = content_key(self.weights_id.key, self.bos, self.chat, *key, foreign=foreign)
        if foreign or dependencies:
            dependencies = dependencies or Dependencies.of_objects(foreign)
            if dependencies is None or dependencies.key is None:
                return compute()
            name = content_key(name, dependencies.key)
            exempt = [self.cache.folder, *self.weights_id.checkpoint.folders]
            compute = partial(dependencies.watched, compute, exempt)
        arrays = self.cache.get(name)
        if arrays is None or (dependencies and not dependencies.are_unchanged(arrays)):
            arrays = compute()
            SLOT.check_untouched()
            self.cache.put(name, arrays)
        return {key: array for key, array in arrays.items() if key != FILES}

    def asking(self, questions: list[Question], /, **readouts: Readout) -> Job:
        architecture = self.weights_id.checkpoint.architecture
        readings = {n: Reading(each.place(architecture), each) for n, each in readouts.items()}
        return Job(questions, readings=readings)

    def run(
        self, prompts: list[Encoded], asked: Job, variants: Sequence[Variant] | None = None
    ) -> Arrays:
        """`asked` has a question for each prompt. Arrays of `[variant, prompt, read, ...]`."""
        reads, longest = asked.n_reads, max(len(prompt.ids) for prompt in prompts)
        check_fits(1 if variants is None else len(variants), len(prompts), asked.size(longest))
        results: Arrays = {}
        for places, arrays in self._blocks(prompts, asked, variants):
            for name, array in arrays.items():
                if name not in results:
                    tail = array.shape[3:]
                    if isinstance(getattr(asked.readings.get(name), "readout", 0), AttentionPaid):
                        tail = tail[0], longest  # a block has only its own keys
                    results[name] = padded((len(array), len(prompts), reads, *tail), array.dtype)
                cells: Any = (slice(None), places, *map(slice, array.shape[2:]))
                results[name][cells] = array
        return results

    def read_under(
        self,
        prompts: list[Encoded],
        positions: Sequence[Sequence[int]],
        wanted: Wanted,
        variants: Sequence[Variant] | None,
    ) -> ByChannel:
        channels, asked = self._reading(prompts, positions, wanted)
        arrays = self.run(prompts, asked, variants)
        return {channel: arrays[name] for name, channel in channels.items()}

    def read(
        self, prompts: list[Encoded], positions: Sequence[Sequence[int]], wanted: Wanted
    ) -> ByChannel:
        """`[prompt, position, width]` in the unedited model."""
        return {c: each[0] for c, each in self.read_under(prompts, positions, wanted, None).items()}

    def means(
        self, prompts: list[Encoded], positions: Sequence[Sequence[int]], wanted: Wanted
    ) -> ByChannel:
        """`[2, width]`: the mean at position 0, and the mean at all later positions."""
        channels, asked = self._reading(prompts, positions, wanted)

        def compute() -> Arrays:
            sums: dict[str, Any] = dict.fromkeys(channels, 0.0)
            counts = np.zeros((2, 1))
            for places, arrays in replace(self, cache=None)._blocks(prompts, asked):
                cells = [(row, *c) for row, p in enumerate(places) for c in enumerate(positions[p])]
                rows, columns, named = np.transpose(cells)
                groups = np.stack([named == 0, named > 0]).astype(np.float64)
                counts += groups.sum(1, keepdims=True)
                for name, array in arrays.items():
                    sums[name] += groups @ array[0, rows, columns]
            filled = [int(counts[0, 0] == 0), int(counts[1, 0] > 0)]  # an empty one takes the other
            return {name: (s[filled] / counts[filled]).astype("f4") for name, s in sums.items()}

        means = self.remember(["means", asked], compute)
        return {channel: means[name] for name, channel in channels.items()}

    def _reading(
        self, prompts: list[Encoded], positions: Sequence[Sequence[int]], wanted: Wanted
    ) -> tuple[dict[str, Any], Job]:
        n_heads = self.weights_id.checkpoint.architecture.n_heads
        ordered = sorted(wanted, key=lambda channel: channel.hook)
        channels = {str(number): channel for number, channel in enumerate(ordered)}
        readings = {
            name: Reading(
                Place(channel, wanted[channel]),
                AttentionPaid(n_heads) if channel.hook.point == PATTERN else Rows(),
            )
            for name, channel in channels.items()
        }
        questions = [question_at(p.ids, reads) for p, reads in zip(prompts, positions, strict=True)]
        return channels, Job(questions, readings=readings)

    def _blocks(
        self, prompts: list[Encoded], asked: Job, variants: Sequence[Variant] | None = None
    ) -> Iterator[tuple[list[int], Arrays]]:
        architecture = self.weights_id.checkpoint.architecture
        variants = [[]] if variants is None else variants
        writer = Writer(variants, Scope(architecture, prompts, Donors(self, prompts)))
        compared = sum(r.place.width for r in asked.readings.values() if r.readout.compares)
        max_reads = COMPARED_BYTES // (4 * compared or 1)
        done, total = 0, len(prompts) * len(variants)
        for places in _split(asked.questions, architecture.workspace_nodes // 2, max_reads):
            job = asked.part(places, writer.writes([prompts[place] for place in places]))
            yield places, self.remember([job], partial(self._run_job, job, done, total))
            done += len(places) * len(variants)

    def _run_job(self, job: Job, done: int, total: int) -> Arrays:
        from pytest_claims.models.engines.choice import engine_for

        engine = engine_for(job, self.weights())
        arrays = engine.run(job, lambda more: self._report("measuring", done + more, total))
        SLOT.tidy_if_grown()
        return arrays

    def _report(self, doing: str, done: int, total: int) -> None:
        if self.progress:
            self.progress(f"{doing} {self.weights_id}", done, total)


def _split(questions: list[Question], max_nodes: int, max_reads: int) -> Iterator[list[int]]:
    """Sorted, so that prompts with a common prefix fall in one block and share it."""
    block: list[int] = []
    nodes = reads = 0
    previous: list[int] = []
    for place in sorted(range(len(questions)), key=lambda p: questions[p].paths[0].tokens):
        is_full = len(block) == MAX_BLOCK_PROMPTS or nodes >= max_nodes or reads >= max_reads
        if block and is_full:
            yield block
            block, nodes, reads, previous = [], 0, 0, []
        block.append(place)
        for path in questions[place].paths:
            is_shared = map(eq, previous, path.tokens, strict=False)
            nodes += len(path.tokens) - sum(takewhile(bool, is_shared))
            reads, previous = reads + len(path.reads), path.tokens
    yield block
