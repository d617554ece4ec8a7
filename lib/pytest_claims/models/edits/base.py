"""What every edit is."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from pytest_claims.errors import ClaimsError
from pytest_claims.models.jobs.donors import Request
from pytest_claims.models.jobs.job import Write
from pytest_claims.models.jobs.scope import Scope
from pytest_claims.models.tokens import At

Requests = list[tuple[Request, Sequence[int]]]  # each with the indices of its prompts


class Edit:
    def requests(self, scope: Scope) -> Requests:
        """The activations of other prompts that it needs."""
        return []

    def resolve(self, scope: Scope) -> list[Write]:
        raise NotImplementedError


Variant = Sequence[Edit]


@dataclass(frozen=True, eq=False)
class PerPrompt(Edit):
    """One edit, or one list of edits, for each prompt: how a random control is drawn afresh."""

    edits: Sequence[Edit | Sequence[Edit]]

    def requests(self, scope: Scope) -> Requests:
        return [each for edit, own in self._unfolded(scope) for each in edit.requests(own)]

    def resolve(self, scope: Scope) -> list[Write]:
        return [each for edit, own in self._unfolded(scope) for each in edit.resolve(own)]

    def _unfolded(self, scope: Scope) -> Iterator[tuple[Edit, Scope]]:
        if len(self.edits) != len(scope.all_prompts):
            raise ClaimsError(
                f"PerPrompt has {len(self.edits)} entries for {len(scope.all_prompts)} prompts."
            )
        # Prompts with the same edits get the same writes, and so still share their prefixes.
        groups: dict[tuple[Edit, ...], list[int]] = defaultdict(list)
        for place, prompt in scope.prompts.items():
            groups[_listed(self.edits[prompt.index])].append(place)
        for edits, places in groups.items():
            own = scope.part(tuple(places))
            yield from ((edit, own) for edit in edits)


def _listed(entry: Edit | Sequence[Edit]) -> tuple[Edit, ...]:
    edits = tuple(entry) if isinstance(entry, Sequence) else (entry,)
    for edit in edits:
        if not isinstance(edit, Edit):
            raise ClaimsError(f"PerPrompt holds {edit!r}, which is not an edit.")
    return edits


def indices(scope: Scope) -> list[int]:
    return scope.once("indices", lambda: [prompt.index for prompt in scope.prompts.values()])


def reaches_the_end(at: At) -> bool:
    """Such an edit also holds for an answer's tokens, and for generated ones."""
    return isinstance(at, str) and at in ("last", "all")
