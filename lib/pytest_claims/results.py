"""Verdicts, results and the `claims.json` format. Standard library only."""

from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any

FORMAT = 1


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
    reason: str = ""  # why the verdict is untestable or inconclusive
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


@dataclass(frozen=True)
class ClaimInfo:
    """What a reader needs to know of a claim, whatever the model."""

    # sentence, expect, alpha, n, seed, prompts, cluster, source, found, upheld, note, control_for...
    plan: dict[str, Any]
    plan_hash: str
    file: str
    code: str
    registration: str = ""  # the commit that registered the plan, or why none can be named
    amendments: list[dict[str, Any]] = field(default_factory=list)  # kind, reason, date, changes


@dataclass(frozen=True)
class Run:
    """The content of one `claims.json`."""

    # started, versions, commit, device, dtype, complete, models: {name: revision}
    run: dict[str, Any]
    claims: dict[str, ClaimInfo]  # in the order of their files
    results: list[Result]
