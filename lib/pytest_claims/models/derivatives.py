"""What to keep of a metric's gradients."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import groupby
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple

from jaxtyping import Float
lazy import torch
lazy from torch import Tensor

from pytest_claims.models import graph
from pytest_claims.models.hooks import Z
from pytest_claims.models.loading.architectures import Architecture
from pytest_claims.models.places import Channel, Columns, Inlet, as_index
from pytest_claims.models.streams import write_changes

if TYPE_CHECKING:
    from pytest_claims.models.engines.parts import Parts

ByChannel = dict[Channel, "Float[Tensor, 'sequence position width']"]
CHANGES_BYTES = 31 * 2**20  # more would be fetched from the system each time


class Backward(NamedTuple):
    """One pass, forwards and back."""

    values: ByChannel
    gradients: ByChannel


class Derivative:
    needs: ClassVar[tuple[str, ...]] = ()

    @property
    def probed(self) -> list[Channel]:
        """Where gradients are taken."""
        raise NotImplementedError

    @property
    def watched(self) -> list[Channel]:
        """Whose values it needs at each step."""
        return []

    @property
    def compared(self) -> list[Channel]:
        """Whose change from the prompt to its corrupt one it needs."""
        return []

    def streams_held(self, steps: int) -> int:
        return 0

    def size(self, n_positions: int) -> int:
        """How many numbers a prompt gives."""
        raise NotImplementedError

    def reduce(self, steps: Iterable[Backward], changes: ByChannel, parts: "Parts") -> "Tensor":
        """`[sequence, position or 1, ...]`, summed over the steps. `changes` fills at the first."""
        raise NotImplementedError


@dataclass(frozen=True, eq=False)
class AtSites(Derivative):
    """The gradient itself, with the sites side by side."""

    sites: list[tuple[Channel, Columns]]

    @property
    def probed(self) -> list[Channel]:
        return list(dict.fromkeys(channel for channel, _ in self.sites))

    def size(self, n_positions: int) -> int:
        return n_positions * sum(len(columns) for _, columns in self.sites)

    def reduce(self, steps: Iterable[Backward], changes: ByChannel, parts: "Parts") -> "Tensor":
        return self._side_by_side(self._summed(steps), lambda part: part)

    def _summed(self, steps: Iterable[Backward]) -> ByChannel:
        total: dict[Channel, Any] = defaultdict(float)
        for step in steps:
            for channel, gradient in step.gradients.items():
                total[channel] = total[channel] + gradient
        return total

    def _side_by_side(self, arrays: ByChannel, reduce: Any) -> "Tensor":
        on_cpu = {channel: array.cpu() for channel, array in arrays.items()}
        return torch.cat([reduce(on_cpu[c][..., as_index(part)]) for c, part in self.sites], 2)


class ToNodes(AtSites):
    """For each site, its change times its gradient."""

    @property
    def compared(self) -> list[Channel]:
        return self.probed

    def size(self, n_positions: int) -> int:
        return len(self.sites)

    def reduce(self, steps: Iterable[Backward], changes: ByChannel, parts: "Parts") -> "Tensor":
        total = self._summed(steps)
        products = {c: (total[c] * changes[c]).sum(1, keepdim=True) for c in total}
        return self._side_by_side(products, lambda part: part.sum(2, keepdim=True))


@dataclass(frozen=True, eq=False)
class ToEdges(Derivative):
    """For each edge, its sender's change times the gradient at its receiver's copy of the stream.

    No copy is made. The gradient at a head's q, k or v is carried back through that head's slice of
    the weights and through the norm, and one product a layer then gives all the scores.
    """

    architecture: Architecture
    needs = ("components", "heads", "qkv", "edges")

    @property
    def probed(self) -> list[Channel]:
        return [Channel(each.inlet.hook) for each in graph.readers(self.architecture)]

    @property
    def watched(self) -> list[Channel]:
        inlets = [each.inlet for each in graph.readers(self.architecture)]
        streams = [Channel(inlet.stream) for inlet in inlets if inlet.norm]
        return [*streams, *(Channel(inlet.hook) for inlet in inlets if inlet.matrix)]

    @property
    def compared(self) -> list[Channel]:
        sites = graph.senders(self.architecture)
        return list(dict.fromkeys(site.resolve(self.architecture).channel for site in sites))

    def streams_held(self, steps: int) -> int:
        return (self.architecture.n_heads + 2 * steps) * self.architecture.n_layers

    def size(self, n_positions: int) -> int:
        return graph.count_edges(self.architecture)

    def reduce(self, steps: Iterable[Backward], changes: ByChannel, parts: "Parts") -> "Tensor":
        carried = {
            each.inlet: _Carried(each.inlet, parts) for each in graph.readers(self.architecture)
        }
        for step in steps:
            normed: dict[Channel, Any] = {}
            for each in carried.values():
                each.add(step, normed)
        n_sequences, length, width = changes[self.compared[0]].shape
        n_senders = len(graph.senders(self.architecture))
        at_once = max(1, CHANGES_BYTES // (4 * n_sequences * n_senders * width))
        total: Any = 0
        for start in range(0, length, at_once):
            positions = slice(start, start + at_once)
            sent = self._sent(changes, positions, n_senders, parts)
            total = total + torch.cat(list(self._scores(sent, carried, positions)), 1)
        return total[:, None]

    def _sent(
        self, changes: ByChannel, positions: slice, n_senders: int, parts: "Parts"
    ) -> "Float[Tensor, 'sender sequence position d_model']":
        first = changes[self.compared[0]][:, positions]
        sent, done = first.new_empty(n_senders, *first.shape), 0
        for channel in self.compared:
            count = self.architecture.n_heads if channel.hook.point == Z else 1
            change, own = changes[channel][:, positions], sent[done : done + count]
            write_changes(parts, channel.hook, slice(None), change.flatten(0, 1), own.flatten(1, 2))
            done += count
        return sent

    def _scores(
        self, sent: "Tensor", carried: dict[Inlet, "_Carried"], positions: slice
    ) -> Iterator["Float[Tensor, 'sequence edge']"]:
        received = sent.new_empty(3 * self.architecture.n_heads + 1, *sent.shape[1:])
        for _, grouped in groupby(graph.readers(self.architecture), lambda r: r.inlet.hook.layer):
            layer = list(grouped)
            counts = [len(each.sites) for each in layer]
            own = received[: sum(counts)]
            for each, out in zip(layer, own.split(counts), strict=True):
                carried[each.inlet].at_the_stream(positions, out.flatten(1, 2))
            earlier = sent[: layer[-1].n_senders].flatten(2).permute(1, 2, 0)
            scores = own.flatten(2).transpose(0, 1).bmm(earlier)
            for each, part in zip(layer, scores.split(counts, 1), strict=True):
                yield part[..., : each.n_senders].flatten(1)


class _Carried:
    """One inlet's gradients, on their way back to the stream.

    With u the normalised stream and W the matrix with the norm's gain and centring folded in, a
    gradient g becomes (g Wᵀ − u (g · u W) / d_model) / scale.
    """

    def __init__(self, inlet: Inlet, parts: "Parts") -> None:
        self._inlet, self._parts = inlet, parts
        self._scaled: Any = 0  # g / scale, summed over the steps: [reader, sequence, position, ·]
        self._radial: list[tuple[Tensor, Tensor]] = []  # for each step: u, and its factor
        self._norm: Any = parts.norm(inlet.hook.layer, inlet.norm) if inlet.norm else None
        self._matrix: Any = inlet.matrix and parts.into_heads(inlet.hook.layer, inlet.matrix)

    def add(self, step: Backward, normed: dict[Channel, Any]) -> None:
        gradient, norm = step.gradients[Channel(self._inlet.hook)], self._norm
        if norm is None:
            self._scaled = self._scaled + gradient[None]
            return
        stream = Channel(self._inlet.stream)
        if stream not in normed:
            scale = norm.scale(step.values[stream])
            normed[stream] = norm.centre(step.values[stream]) / scale, scale
        unit, scale = normed[stream]
        if self._inlet.matrix is None:
            scaled, image = norm.centre(gradient * norm.gain)[None] / scale, unit
        else:
            by_head = (len(self._matrix), -1)
            scaled = (gradient / scale).unflatten(2, by_head).permute(2, 0, 1, 3)
            # The hook's own value is u W, plus what the biases add.
            constant = self._parts.head_constants(self._inlet.hook.layer, self._inlet.matrix)
            image = step.values[Channel(self._inlet.hook)].unflatten(2, by_head) - constant
            image = image.permute(2, 0, 1, 3)
        self._scaled = self._scaled + scaled
        self._radial.append((unit, (scaled * image).sum(3, keepdim=True) / unit.shape[2]))

    def at_the_stream(self, positions: slice, out: "Float[Tensor, 'reader token d_model']") -> None:
        scaled = self._scaled[:, :, positions].flatten(1, 2).to(out.device)
        if self._matrix is None:
            out.copy_(scaled)
        else:
            folded = self._norm.centre(self._matrix.transpose(1, 2) * self._norm.gain)
            torch.bmm(scaled, folded.to(out.device), out=out)
        for unit, factor in self._radial:
            unit, factor = unit[:, positions].flatten(0, 1), factor[:, :, positions].flatten(1, 2)
            out.addcmul_(factor.to(out.device), unit.to(out.device), value=-1)
