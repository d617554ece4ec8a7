"""What differs between two versions of a claim, in words."""

import json
from dataclasses import dataclass
from typing import Any

from pytest_claims.plans.bounds import bound_from_json

WORDING, CODE, RULE = "wording only", "code only", "rule changed"
PROMPT_SET, FILE = "prompt set", "file"  # how the labels of data hashes begin

# `prompts` is only the set's name: its content has a hash of its own.
_WORDING_FIELDS = {
    "sentence",
    "cluster",
    "source",
    "found",
    "upheld",
    "note",
    "control_for",
    "prompts",
}


@dataclass(frozen=True)
class Change:
    kind: str
    text: str


def gravest(changes: list[Change]) -> str:
    return max((change.kind for change in changes), key=[WORDING, CODE, RULE].index)


def plan_changes(old: dict[str, Any], new: dict[str, Any]) -> list[Change]:
    return [
        Change(
            WORDING if name in _WORDING_FIELDS else RULE,
            f"{name} changed from {_show(name, old.get(name))} to {_show(name, new.get(name))}",
        )
        for name in sorted(old.keys() | new.keys())
        if old.get(name) != new.get(name)
    ]


def hash_changes(old: dict[str, str], new: dict[str, str]) -> list[Change]:
    changes = []
    for label in sorted(old.keys() | new.keys()):
        if old.get(label) != new.get(label):
            event = "changed" if label in old else "is newly used"
            kind = RULE if label.startswith((PROMPT_SET, f"{FILE} ")) else CODE
            text = f"the {label} {event if label in new else 'is no longer used'}"
            changes.append(Change(kind, text))
    return changes


def _show(name: str, value: Any) -> str:
    if name != "expect" or not value:
        return json.dumps(value, ensure_ascii=False, sort_keys=True)
    bounds = {case: bound_from_json(bound) for case, bound in sorted(value.items())}
    return ", ".join(f"{bound} [{case}]" if case else str(bound) for case, bound in bounds.items())
