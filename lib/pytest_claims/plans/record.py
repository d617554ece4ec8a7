"""`verdicts.json`: the verdicts that a rerun is expected to give."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pytest_claims.results import Result, Verdict
from pytest_claims.storage import known_fields, read_versioned, write_atomically

RECORD_NAME = "verdicts.json"
FORMAT = 1

Key = tuple[str, str, str, bool, str]


@dataclass(frozen=True)
class Recorded:
    claim: str
    case: str
    model: str | None
    twin: bool
    dtype: str | None
    verdict: Verdict
    plan_hash: str
    revision: str | None


def record_key(case: Result | Recorded, dtype: str | None) -> Key:
    """A claim with no model has no dtype, whatever the run's."""
    return case.claim, case.case, case.model or "", case.twin, (case.model and dtype) or ""


def read_record(folder: Path) -> dict[Key, Recorded]:
    path = folder / RECORD_NAME
    repair = "Restore it from version control, or delete it and run `pytest-claims record`."
    return read_versioned(path, FORMAT, _entries, repair) if path.exists() else {}


def _entries(stored: dict[str, Any]) -> dict[Key, Recorded]:
    entries: dict[Key, Recorded] = {}
    for content in stored["verdicts"]:
        values = known_fields(Recorded, content)
        values["verdict"] = Verdict(content["verdict"])
        entry = Recorded(**values)
        if entries.setdefault(record_key(entry, entry.dtype), entry) != entry:
            raise ValueError(f"a case of {entry.claim} has two different entries")
    return entries


def write_record(folder: Path, entries: dict[Key, Recorded]) -> None:
    # One verdict a line, so that diffs read well and branches merge.
    rows = (json.dumps(vars(entries[key]), ensure_ascii=False) for key in sorted(entries))
    lines = ",\n".join(f"  {row}" for row in rows)
    write_atomically({folder / RECORD_NAME: f'{{"format": {FORMAT}, "verdicts": [\n{lines}\n]}}\n'})
