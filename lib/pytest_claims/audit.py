"""Checking finished runs against the lock, recording them and merging them. No model is loaded."""

import math
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from pytest_claims.errors import ClaimsError
from pytest_claims.plans.bounds import bound_from_json
from pytest_claims.plans.changes import plan_changes
from pytest_claims.plans.lock import LOCK_NAME, Entry, read_lock
from pytest_claims.plans.record import Key, Recorded, read_record, record_key, write_record
from pytest_claims.project import project_root, sole_writer
from pytest_claims.results import UNREGISTERED, ClaimInfo, Result, Run, Verdict, read_run


class Audit:
    """One run's file, beside the locks of its claims."""

    def __init__(self, path: Path, claims_folder: Path | None) -> None:
        self.run = read_run(path)
        self._path, self._given = path, claims_folder
        self._locks: dict[Path, dict[str, Entry]] = {}

    def folder(self, claim: str) -> Path:
        """The claim's folder, sought upwards from the run's file and then from here."""
        inside = Path(self.run.claims[claim].file).parent
        bases = [*self._path.resolve().parents, Path.cwd(), *Path.cwd().parents]
        for folder in [self._given] if self._given else (base / inside for base in bases):
            if (folder / LOCK_NAME).is_file():
                return folder.resolve()
        raise ClaimsError(
            f"found no {(self._given or inside) / LOCK_NAME}. Run this in the project, or name "
            "the folder of the claims with --claims"
        )

    def faults(self, result: Result) -> list[str]:
        """Why a result that has a verdict cannot be trusted."""
        info = self.run.claims[result.claim]
        try:
            return [*self._lock_faults(result, info), *_verdict_faults(result, info)]
        except ClaimsError as error:
            return [str(error)]
        except (KeyError, TypeError, ValueError, AttributeError) as error:
            return [f"its stored plan or evidence is damaged ({error!r})"]

    def omissions(self) -> Iterator[str]:
        """Signs that a verdict is missing: an error, or a loss that was taken out of the file."""
        for result in self.run.results:
            if result.error:
                yield f"{result.label}: it ended in an error"
            elif result.evidence and not result.verdict:
                yield f"{result.label}: it has evidence, but no verdict"
        for claim in sorted(self.run.claims.keys() - {each.claim for each in self.run.results}):
            yield f"{claim}: it has a plan, but no result"

    def _lock_faults(self, result: Result, info: ClaimInfo) -> Iterator[str]:
        if result.draft:
            if info.registration != UNREGISTERED:
                yield "it is marked as a draft, but its claim is registered"
            return
        folder = self.folder(result.claim)
        if folder not in self._locks:
            self._locks[folder] = read_lock(folder)
        entry = self._locks[folder].get(result.claim)
        if entry is None or entry.retired:
            yield f"it is not registered in {LOCK_NAME}"
        elif changes := plan_changes(entry.plan, info.plan):
            yield f"its plan is not the lock's: {'; '.join(change.text for change in changes)}"
        elif info.plan_hash != entry.plan_hash:
            yield "its code or data is not the lock's. Run the claim again"
        elif info.amendments != entry.amendments:
            yield "its amendments are not the lock's"
        elif None not in (entry.plan["n"], result.n) and entry.plan["n"] != result.n:
            yield f"its n is {result.n}, but the plan says {entry.plan['n']}"


def _verdict_faults(result: Result, info: ClaimInfo) -> Iterator[str]:
    from pytest_claims.stats import evidence_from_json, judge

    expect, alpha = info.plan["expect"][result.case], info.plan["alpha"] / len(info.plan["expect"])
    if result.expect != expect or not _agree(result.alpha, alpha):
        yield "its bound or alpha is not its plan's"
    if result.evidence is None:
        if result.verdict != Verdict.UNTESTABLE or result.estimate is not None:
            yield f"it is {result.verdict} with no evidence"
        return
    judgement = judge(evidence_from_json(result.evidence), bound_from_json(expect), alpha)
    if result.twin and judgement.verdict == Verdict.SURVIVED:
        judgement = replace(judgement, verdict=Verdict.VACUOUS)
    for name in ("verdict", "estimate", "interval", "p_value", "n", "clusters"):
        stored, recomputed = getattr(result, name), getattr(judgement, name)
        if not _agree(stored, recomputed):
            yield f"its {name} is {stored}, but its evidence gives {recomputed}"


def _agree(stored: Any, recomputed: Any) -> bool:
    if isinstance(stored, tuple) and isinstance(recomputed, tuple):
        return len(stored) == len(recomputed) and all(map(_agree, stored, recomputed))
    if not isinstance(recomputed, float):
        return stored == recomputed
    if stored is None:
        return math.isinf(recomputed)
    return math.isclose(stored, recomputed, rel_tol=1e-7, abs_tol=1e-12)


def record(audits: list[Audit]) -> tuple[list[str], list[str]]:
    """Merge every sound verdict into its record. Returns what changed, and what was refused."""
    found: dict[Path, dict[Key, list[tuple[str, Recorded]]]] = {}
    refused, changed = [], []
    for audit in audits:
        for result in audit.run.results:
            if faults := _reasons_to_refuse(audit, result):
                refused.append(f"{result.label}: {'; '.join(faults)}")
            elif result.verdict:
                entry = _recorded(result, result.verdict, audit.run)
                entries = found.setdefault(audit.folder(result.claim), {})
                entries.setdefault(record_key(entry, entry.dtype), []).append((result.label, entry))
    for folder, entries in found.items():
        with sole_writer(project_root(folder)):
            kept = read_record(folder)
            for key, versions in entries.items():
                (label, entry), old = versions[-1], kept.get(key)
                if len({each.verdict for _, each in versions}) > 1:
                    refused.append(f"{label}: the files disagree on its verdict")
                elif entry != old:
                    kept[key] = entry
                    was = f" (was {old.verdict})" if old and old.verdict != entry.verdict else ""
                    changed.append(f"{label}: {entry.verdict}{was}")
            write_record(folder, kept)
    return changed, refused


def _reasons_to_refuse(audit: Audit, result: Result) -> list[str]:
    if result.error:
        return ["it ended in an error"]
    if result.verdict is None:
        return []
    return ["it is a draft. Register it, and run it"] if result.draft else audit.faults(result)


def _recorded(result: Result, verdict: Verdict, run: Run) -> Recorded:
    return Recorded(
        claim=result.claim,
        case=result.case,
        model=result.model,
        twin=result.twin,
        dtype=run.run.get("dtype") if result.model else None,
        verdict=verdict,
        plan_hash=run.claims[result.claim].plan_hash,
        revision=result.revision,
    )


def merge_runs(runs: list[Run]) -> Run:
    """One run from the jobs of many. It is complete only if each of them is."""
    if len(dtypes := {str(run.run.get("dtype")) for run in runs}) > 1:
        raise ClaimsError(
            f"These runs differ in dtype, {sorted(dtypes)}. Use `pytest-claims diff`."
        )
    claims: dict[str, ClaimInfo] = {}
    results: dict[Key, Result] = {}
    for run in runs:
        for name, info in run.claims.items():
            if claims.setdefault(name, info).plan_hash != info.plan_hash:
                raise ClaimsError(f"These runs have different plans for {name}. Run it again.")
        for result in run.results:
            old = results.setdefault(key := record_key(result, None), result)
            if old.verdict and result.verdict and old.verdict != result.verdict:
                raise ClaimsError(f"These runs disagree on {old.label}. Use `pytest-claims diff`.")
            if result.error or (result.verdict and not old.error):
                results[key] = result
    # A job with one model cannot run a claim on pairs. That is no gap if another job ran it.
    placed = {(each.claim, each.case) for each in results.values() if each.model}
    kept = [r for r in results.values() if r.model or r.error or (r.claim, r.case) not in placed]
    facts = runs[0].run | {
        "models": {name: at for run in runs for name, at in run.run.get("models", {}).items()},
        "complete": all(run.run.get("complete") for run in runs),
        "gaps": list(dict.fromkeys(gap for run in runs for gap in run.run.get("gaps", []))),
    }
    for name in ("commit", "device"):
        facts[name] = ", ".join(dict.fromkeys(filter(None, (run.run.get(name) for run in runs))))
    return Run(facts, claims, kept)
