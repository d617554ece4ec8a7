"""`claims.lock`: the registered plans, and every amendment to them."""

import json
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from pytest_claims.plans.bounds import bound_from_json
from pytest_claims.plans.changes import CODE, RULE, Change, gravest, hash_changes, plan_changes
from pytest_claims.plans.fingerprint import digest
from pytest_claims.storage import known_fields, read_versioned, write_atomically

LOCK_NAME = "claims.lock"
FORMAT = 1
RETIRED = "retired"


@dataclass(frozen=True)
class Entry:
    """One claim, as it is locked or as it now stands."""

    file: str  # its name, in the lock's folder
    plan: dict[str, Any]
    hashes: dict[str, str]
    amendments: list[dict[str, Any]] = field(default_factory=list)

    @property
    def rule_changes(self) -> int:
        return sum(amendment["kind"] == RULE for amendment in self.amendments)

    @property
    def retired(self) -> bool:
        return bool(self.amendments) and self.amendments[-1]["kind"] == RETIRED

    @property
    def plan_hash(self) -> str:
        """Names all that a verdict depends on, the draw of prompts included."""
        return digest([self.plan, self.hashes, self.rule_changes])

    def changes_to(self, current: "Entry") -> list[Change]:
        return [
            *([Change(CODE, "it was retired, and is back")] if self.retired else []),
            *plan_changes(self.plan, current.plan),
            *hash_changes(self.hashes, current.hashes),
        ]

    def amended(self, current: "Entry", reason: str, verdicts: list[dict[str, Any]]) -> "Entry":
        changes = self.changes_to(current)
        history = self._history(gravest(changes), [each.text for each in changes], reason, verdicts)
        return replace(current, amendments=history)

    def retire(self, reason: str, verdicts: list[dict[str, Any]]) -> "Entry":
        return replace(self, amendments=self._history(RETIRED, ["deleted"], reason, verdicts))

    def _history(
        self, kind: str, changes: list[str], reason: str, verdicts: list[dict[str, Any]]
    ) -> list[dict[str, Any]]:
        previous = {"plan": self.plan, "hashes": self.hashes, "verdicts": verdicts}
        date = datetime.now(UTC).date().isoformat()
        amendment = {"kind": kind, "reason": reason, "date": date, "changes": changes}
        return [*self.amendments, amendment | {"previous": previous}]


def read_lock(folder: Path) -> dict[str, Entry]:
    path = folder / LOCK_NAME
    repair = "Restore it from version control. Only --claims-register and --claims-amend edit it."
    return read_versioned(path, FORMAT, _entries, repair) if path.exists() else {}


def _entries(stored: dict[str, Any]) -> dict[str, Entry]:
    entries = {}
    for claim, content in stored["claims"].items():
        entries[claim] = entry = Entry(**known_fields(Entry, content))
        for bound in entry.plan["expect"].values():
            bound_from_json(bound)
        if entry.plan_hash != content["plan_hash"]:
            raise ValueError(f"the entry for {claim} does not match its own plan_hash")
    return entries


def write_lock(folder: Path, entries: dict[str, Entry]) -> None:
    claims = {name: vars(entry) | {"plan_hash": entry.plan_hash} for name, entry in entries.items()}
    stored = {"format": FORMAT, "claims": claims}
    text = json.dumps(stored, indent=2, sort_keys=True, ensure_ascii=False)
    write_atomically({folder / LOCK_NAME: text + "\n"})
