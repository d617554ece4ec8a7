"""The `claim` fixture: what a claim's body talks to."""

import ast
import sys
from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import cache
from types import CodeType
from typing import Any, NoReturn

import pytest

from pytest_claims.errors import ClaimsError
from pytest_claims.plans.bounds import Bound
from pytest_claims.plugin.plain import plain
from pytest_claims.results import Result, Verdict


class Untestable(BaseException):
    """Stops a body whose precondition failed. `except Exception` must not swallow it."""


class Held:
    """True if the claim survived. It notes where it is tested, to tell its `assert` from others."""

    def __init__(self, verdict: Verdict) -> None:
        self.verdict = verdict
        self.consulted: set[tuple[CodeType, int]] = set()

    def note_caller(self) -> None:
        frame = sys._getframe(2)
        self.consulted.add((frame.f_code, frame.f_lineno))

    def __bool__(self) -> bool:
        self.note_caller()
        return self.verdict == Verdict.SURVIVED

    def __repr__(self) -> str:
        return str(self.verdict)


class Trial:
    """One case of a claim, while it runs."""

    def __init__(
        self,
        result: Result,
        expect: Bound,
        alpha: float,
        n: int | None,
        is_one_of_two: bool = False,
        may_look_again: bool = False,
    ) -> None:
        self.result = result
        self.mistake = ""  # kept, in case the body swallows the exception
        self.prompts_drawn: int | None = None
        self._expect, self._alpha, self._n = expect, alpha, n
        self._is_one_of_two, self.may_look_again = is_one_of_two, may_look_again
        self._null_needs: list[tuple[Any, Any]] = []
        self._held: Held | None = None
        self._asked = False

    @property
    def draft(self) -> bool:
        """Whether the claim runs as a draft, and should keep to pilot data."""
        return self.result.draft

    @property
    def n(self) -> int | None:
        """How many observations this look takes."""
        return self._n if self.prompts_drawn is None else self.prompts_drawn

    def holds(self, evidence: Any) -> Held:
        """Judge the evidence against the plan, once."""
        from pytest_claims.stats.stored import with_judgement
        from pytest_claims.stats.verdicts import decide, judge

        if self._asked or self.result.verdict:
            self._refuse("`claim.holds` takes evidence once. Make the second test its own claim.")
        self._asked = True
        if self._is_one_of_two and getattr(evidence, "fixed_n", False):
            self._refuse(
                "A value that belongs to its own n (fixed_n) cannot have a second look. Give the "
                "plan one n, or take the measure at a fixed size."
            )
        try:
            # If a first look is undecided, its advice on clusters is never shown.
            rule = decide if self.may_look_again else judge
            judgement = rule(evidence, self._expect, self._alpha)
        except ClaimsError as error:
            self._refuse(str(error))
        # A draft has as many prompts as the pilot allows.
        wanted = {self._n, self.prompts_drawn} if self.draft else {self._n}
        if None not in {*wanted, judgement.n} and judgement.n not in wanted:
            given = (
                f"It was given {self.prompts_drawn} prompts"
                if self.draft
                else f"The plan says n = {self._n}"
            )
            self._refuse(f"{given}, but the evidence has {judgement.n} observations.")
        if judgement.verdict == Verdict.FALSIFIED:
            for condition, reason in self._null_needs:
                self._require(condition() if callable(condition) else condition, reason)
        self.result = replace(with_judgement(self.result, judgement), evidence=evidence.to_json())
        self._held = Held(judgement.verdict)
        self._held.note_caller()
        return self._held

    def requires(self, condition: Any, reason: str) -> None:
        """End the claim as untestable, for `reason`, unless a precondition is met."""
        if self._asked:
            self._refuse("`claim.requires` must come before `claim.holds`.")
        self._require(condition, reason)

    def null_requires(self, condition: Any, reason: str) -> None:
        """A precondition of a loss alone. If it is a function, only a loss calls it."""
        if self._asked:
            self._refuse("`claim.null_requires` must come before `claim.holds`.")
        self._null_needs.append((condition, reason))

    def _require(self, condition: Any, reason: str) -> None:
        if getattr(condition, "ndim", 0) or not isinstance(plain(condition), int):
            self._refuse(
                f"`claim.requires` needs True or False, but got a {type(condition).__name__}. "
                "For a judgement, compare its .verdict with Verdict.SURVIVED."
            )
        if not condition:
            self.give_up(str(reason))
            raise Untestable

    def give_up(self, reason: str) -> None:
        self.result = replace(self.result, verdict=Verdict.UNTESTABLE, reason=reason)

    def figure(self, spec: Any, caption: str = "") -> None:
        """Attach a figure: a spec from `pytest_claims.figures`, or a matplotlib figure."""
        from pytest_claims.figures import figure_to_json

        self.result.figures.append(figure_to_json(spec, caption))

    def note(self, text: str) -> None:
        """Attach a remark."""
        self.result.notes.append(str(text))

    def examples(self, rows: Iterable[Any], caption: str = "") -> None:
        """Attach a table of prompts or generations. Each row is a string or a dict."""
        table = [
            row if isinstance(row, Mapping) else {"text": row}
            for row in ([rows] if isinstance(rows, str | Mapping) else rows)
        ]
        cells = [
            {
                str(name): str(each) if isinstance(each, str) else plain(each)
                for name, each in row.items()
            }
            for row in table
        ]
        self.result.examples.append({"caption": str(caption), "rows": cells})

    def is_own_assertion(self, error: AssertionError) -> bool:
        """Whether the statement that failed is the one that tested `holds`."""
        if self._held is None:
            return False
        entry = pytest.ExceptionInfo.from_exception(error).traceback[-1]
        source, line = entry.frame.code.fullsource, entry.lineno
        start, end = _statement_at(str(source), line) if source else (line, line + 1)
        consulted = self._held.consulted
        return any(code is entry.frame.code.raw and start < at <= end for code, at in consulted)

    def _refuse(self, message: str) -> NoReturn:
        self.mistake = self.mistake or message
        raise ClaimsError(message) from None


def _statement_at(source: str, line: int) -> tuple[int, int]:
    """The lines of the innermost statement there, counted from 0, and without the end."""
    around = [(start, end) for start, end in _statements(source) if start <= line < end]
    return min(around, key=lambda span: span[1] - span[0], default=(line, line + 1))


@cache
def _statements(source: str) -> list[tuple[int, int]]:
    """Pytest can find them too, but parses the whole file for each."""
    nodes = (node for node in ast.walk(ast.parse(source)) if isinstance(node, ast.stmt))
    return [(node.lineno - 1, node.end_lineno or node.lineno) for node in nodes]
