"""What git knows about when plans were registered."""

import re
import subprocess
from pathlib import Path

from pytest_claims.plans.lock import LOCK_NAME

_EVENTS = re.compile(r'^commit (\w+)$|^\+\s*"plan_hash": "(\w+)"', re.MULTILINE)


def _git(folder: Path, *arguments: str) -> str | None:
    command = ["git", "--no-optional-locks", "-C", str(folder), *arguments]
    try:
        done = subprocess.run(command, capture_output=True, encoding="utf-8", errors="replace")
    except OSError:
        return None
    return None if done.returncode else done.stdout.strip()


def current_commit(folder: Path) -> str | None:
    commit = _git(folder, "rev-parse", "HEAD")
    edited = commit and _git(folder, "status", "--porcelain", "--untracked-files=no")
    return f"{commit} with uncommitted changes" if edited else commit


def registrations(folder: Path) -> tuple[dict[str, str], str]:
    """The commit that first held each plan hash, and why any other hash has none."""
    shallow = _git(folder, "rev-parse", "--is-shallow-repository")
    if shallow is None:
        return {}, "not in a git repository"
    if shallow == "true":
        return {}, "a shallow clone has no history; run git fetch --unshallow"
    options = ["--follow", "--format=commit %H", "--patch", "-U0", "--no-color", "--text"]
    commits, commit = {}, ""
    for header, added in _EVENTS.findall(_git(folder, "log", *options, "--", LOCK_NAME) or ""):
        commit = header or commit
        if added:
            commits[added] = commit  # newest first, so the oldest stays
    return commits, "the plan is not committed yet"
