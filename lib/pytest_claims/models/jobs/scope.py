"""What an edit is resolved against: the model's shape, some prompts, and their donors."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

from pytest_claims.models.jobs.donors import Donors, key_of
from pytest_claims.models.jobs.tables import Positions
from pytest_claims.models.loading.architectures import Architecture
from pytest_claims.models.tokens import At, Encoded, positions_in


@dataclass(frozen=True)
class Scope:
    architecture: Architecture
    all_prompts: Sequence[Encoded]  # of the call
    donors: Donors
    prompts: dict[int, Encoded] = field(default_factory=dict)  # by their place in the job
    _for_the_call: dict[Any, Any] = field(default_factory=dict)
    _for_these_prompts: dict[Any, Any] = field(default_factory=dict)

    def on(self, prompts: dict[int, Encoded]) -> Self:
        return replace(self, prompts=prompts, _for_these_prompts={})

    def part(self, places: tuple[int, ...]) -> Self:
        return self.once(("part", places), lambda: self.on({n: self.prompts[n] for n in places}))

    def positions(self, at: At) -> Positions:
        def look_up() -> Positions:
            count = len(self.all_prompts)
            return Positions({n: positions_in(p, at, count) for n, p in self.prompts.items()})

        return self.once(("positions", key_of(at)), look_up)

    def once(self, key: Any, make: Callable[[], Any], *, whole_call: bool = False) -> Any:
        """A sweep's variants have much in common."""
        kept = self._for_the_call if whole_call else self._for_these_prompts
        if key not in kept:
            kept[key] = make()
        return kept[key]
