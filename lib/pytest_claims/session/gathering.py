"""From test reports to a `Run`. All that travels on a report is JSON text, as xdist requires."""

import json
import platform
from collections.abc import Iterable
from dataclasses import replace
from importlib.metadata import distributions
from typing import Any

import pytest

from pytest_claims.errors import ClaimsError
from pytest_claims.plans.lock import Entry
from pytest_claims.plugin import PAYLOAD
from pytest_claims.results import ClaimInfo, Result, Run, result_from_json
from pytest_claims.session import git
from pytest_claims.session.case import Case, without_verdict
from pytest_claims.session.collection import DeletedClaim
from pytest_claims.session.suite import Suite

_PACKAGES = (
    "pytest-claims",
    "pytest",
    "torch",
    "transformer-lens",
    "transformers",
    "numpy",
    "scipy",
)


def make_manifest(
    selected: list[Case], deleted: list[DeletedClaim], collected: list[Case], root: Suite
) -> str:
    """What is about to run, so that a case which never reports can be missed."""
    claims = {case.claim.id: case.claim for case in selected}
    infos = {name: claim.info() for name, claim in claims.items()}
    infos |= {item.claim_id: item.info() for item in deleted}
    suites = {claim.suite for claim in claims.values()} | {item.suite for item in deleted}
    locked: dict[str, Entry] = {}
    for suite in suites:
        try:
            locked |= suite.lock
        except ClaimsError:  # each case reports this
            continue
    absent = {name for name, entry in locked.items() if not entry.retired} - infos.keys()
    absent |= {case.claim.id for case in set(collected) - set(selected)}
    cases = {c.item.nodeid: replace(c.result, draft=c.claim.id not in locked) for c in selected}
    cases |= {item.nodeid: item.result for item in deleted}
    retired = {
        name: {"sentence": entry.plan["sentence"]}
        | {key: entry.amendments[-1][key] for key in ("reason", "date")}
        for name, entry in locked.items()
        if entry.retired
    }
    versions = {name: each.version for name in _PACKAGES for each in distributions(name=name)}
    manifest = {
        "claims": {name: vars(info) for name, info in infos.items()},
        "cases": {nodeid: vars(result) for nodeid, result in cases.items()},
        "absent": len(absent),
        "root": str(root.root),
        "run": {
            "versions": {"python": platform.python_version(), **versions},
            "commit": git.current_commit(root.root),
            "retired": retired,
        },
    }
    return json.dumps(manifest)


def case_payload(case: Case) -> str:
    models = dict(zip(case.subject.names, case.models, strict=False))
    return json.dumps(
        {
            "result": vars(case.result),
            "models": {} if case.subject.twin else {n: m.revision for n, m in models.items()},
            "devices": [model.device for model in case.models],
        }
    )


def gather(
    manifest: dict[str, Any], reports: Iterable[Any], facts: dict[str, Any], interrupted: bool
) -> tuple[Run, dict[str, Result]]:
    """The run, and its results by node id."""
    results = {nodeid: result_from_json(each) for nodeid, each in manifest["cases"].items()}
    unfinished, gaps = set(results), []
    models: dict[str, str] = {}
    devices = set()
    for report in reports:
        if text := getattr(report, PAYLOAD, {}).get("case"):
            payload = json.loads(text)
            results[report.nodeid] = result_from_json(payload["result"])
            models |= payload["models"]
            devices.update(payload["devices"])
        if isinstance(report, pytest.CollectReport):
            gaps.append(f"{report.nodeid} could not be collected")
        elif report.when not in ("setup", "call", "teardown") and report.nodeid in results:
            results[report.nodeid] = without_verdict(results[report.nodeid], "Its worker crashed.")
            gaps.append("a worker crashed")
        elif report.when == "teardown":
            unfinished.discard(report.nodeid)
    for nodeid in unfinished:
        if not (results[nodeid].verdict or results[nodeid].error):
            results[nodeid] = replace(results[nodeid], reason="the run stopped before this case")
    if unfinished or interrupted:
        gaps.append("it stopped early")
    if absent := manifest["absent"]:
        gaps.append(f"the selection left out all or part of {absent} claim{'s' * (absent > 1)}")
    facts = facts | manifest["run"] | {"models": models, "device": ", ".join(sorted(devices))}
    facts |= {"complete": not gaps, "gaps": list(dict.fromkeys(gaps))}
    claims = {name: ClaimInfo(**info) for name, info in manifest["claims"].items()}
    return Run(facts, claims, list(results.values())), results
