"""Verdicts, results and the `claims.json` format. Standard library only."""

import json
from dataclasses import dataclass, field
from enum import StrEnum
from pathlib import Path
from typing import Any

from pytest_claims.storage import known_fields, read_versioned

FORMAT = 1
UNREGISTERED = "a draft"  # in place of a registering commit


class Verdict(StrEnum):
    SURVIVED = "survived"
    FALSIFIED = "falsified"
    INCONCLUSIVE = "inconclusive"
    UNTESTABLE = "untestable"
    VACUOUS = "vacuous"


@dataclass(frozen=True)
class Result:
    """One claim on one model (or its twin) for one parameter case."""

    claim: str
    model: str | None  # None for a claim with no model; "A + B" for a pair
    case: str = ""  # the id of the parameter case
    params: dict[str, Any] = field(default_factory=dict)
    twin: bool = False
    draft: bool = False
    verdict: Verdict | None = None  # None after an error, or if the case did not run
    error: str | None = None
    reason: str = ""  # why the verdict is untestable or inconclusive, or the case did not run
    expect: dict[str, Any] | None = None  # this case's bound
    alpha: float | None = None  # this case's part of the claim's alpha
    estimate: float | None = None
    interval: tuple[float | None, float | None] | None = None  # None for an unbounded end
    p_value: float | None = None
    n: int | None = None
    clusters: int | None = None
    clusters_needed: int | None = None
    evidence: dict[str, Any] | None = None  # enough to recompute the verdict
    recorded: Verdict | None = None  # what verdicts.json expects
    figures: list[dict[str, Any]] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    examples: list[dict[str, Any]] = field(default_factory=list)  # {"caption", "rows": [{...}]}
    rerun: str = ""  # the command that runs this case alone
    revision: str | None = None  # the model's resolved revision; "A + B" for a pair

    @property
    def label(self) -> str:
        """The case in words, for messages."""
        case = f"[{self.case}]" if self.case else ""
        twin = "the untrained twin of " if self.twin else ""
        return f"{self.claim}{case}" + (f" on {twin}{self.model}" if self.model else "")


@dataclass(frozen=True)
class ClaimInfo:
    """What a reader needs to know of a claim, whatever the model."""

    # the marker's arguments by value, `expect` as {case id: bound}, and `params` by case id
    plan: dict[str, Any]
    plan_hash: str
    file: str
    code: str
    registration: str = ""  # the commit that registered the plan, or why none can be named
    amendments: list[dict[str, Any]] = field(default_factory=list)  # kind, reason, date, changes


@dataclass(frozen=True)
class Run:
    """The content of one `claims.json`."""

    # started, versions, commit, device, dtype, complete, models: {name: revision},
    # gaps: [why the run is not complete], retired: {claim: {sentence, reason, date}}
    run: dict[str, Any]
    claims: dict[str, ClaimInfo]  # in the order of their files
    results: list[Result]


def result_from_json(stored: dict[str, Any]) -> Result:
    values = known_fields(Result, stored)
    for name, kind in {"verdict": Verdict, "recorded": Verdict, "interval": tuple}.items():
        if values.get(name) is not None:
            values[name] = kind(values[name])
    return Result(**values)


def run_to_text(run: Run) -> str:
    """The text of `claims.json`."""
    stored = {
        "format": FORMAT,
        "run": run.run,
        "claims": {name: vars(info) for name, info in run.claims.items()},
        "results": [vars(result) for result in run.results],
    }
    return json.dumps(stored, ensure_ascii=False, allow_nan=False) + "\n"


def read_run(path: str | Path) -> Run:
    """Read a `claims.json`."""
    repair = "Expected a claims.json as `pytest claims/` writes it."
    return read_versioned(Path(path), FORMAT, _run_from_json, repair)


def _run_from_json(stored: dict[str, Any]) -> Run:
    results = [result_from_json(result) for result in stored["results"]]
    claims = {
        name: ClaimInfo(**known_fields(ClaimInfo, info)) for name, info in stored["claims"].items()
    }
    if strays := {result.claim for result in results} - claims.keys():
        raise ValueError(f"it has results but no plan for {', '.join(sorted(strays))}")
    return Run(dict(stored["run"]), claims, results)
