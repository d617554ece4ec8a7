"""--claims-register and --claims-amend: the only writers of the lock."""

from collections.abc import Iterator
from dataclasses import replace

from pytest_claims.errors import ClaimsError
from pytest_claims.plans.lock import Entry, read_lock, write_lock
from pytest_claims.plans.record import read_record
from pytest_claims.project import sole_writer
from pytest_claims.session.claim import Claim
from pytest_claims.session.suite import Suite

REFUSED = "refused"


def update_lock(
    suite: Suite, claims: list[Claim], deleted: list[str], register: bool, reason: str | None
) -> list[str]:
    """Lock what may be locked, and return a line for each claim that was changed or refused."""
    with sole_writer(suite.root):
        suite.lock = read_lock(suite.folder)  # another run may have written since collection
        before = dict(suite.lock)
        lines = [line for claim in claims for line in _update(claim, register, reason)]
        for name in deleted:
            if reason is None:
                lines.append(f'{REFUSED} {name}: it was deleted. Retire it: --claims-amend "why"')
            elif not suite.lock[name].retired:
                suite.lock[name] = suite.lock[name].retire(reason, _verdicts(suite, name))
                lines.append(f"retired {name}")
        if suite.lock != before:
            write_lock(suite.folder, suite.lock)
    return lines


def _update(claim: Claim, register: bool, reason: str | None) -> Iterator[str]:
    lock, locked = claim.suite.lock, claim.locked
    try:
        claim.check_id()
        if locked is None:
            if register:
                _store(claim, claim.current)
                yield f"registered {claim.id}"
        elif reason and locked.changes_to(claim.current):
            _store(claim, locked.amended(claim.current, reason, _verdicts(claim.suite, claim.id)))
            amendment = lock[claim.id].amendments[-1]
            yield f"amended {claim.id} ({amendment['kind']}): {'; '.join(amendment['changes'])}"
        else:
            claim.check_lock()
            if locked.file != claim.path.name:
                lock[claim.id] = replace(locked, file=claim.path.name)
                yield f"moved {claim.id} to {claim.path.name}"
    except ClaimsError as error:
        yield f"{REFUSED} {claim.id}: {error}"


def _store(claim: Claim, entry: Entry) -> None:
    claim.check_decidable()
    claim.suite.lock[claim.id] = entry


def _verdicts(suite: Suite, name: str) -> list[dict[str, object]]:
    """What the plan that is being replaced had found."""
    plan = (name, suite.lock[name].plan_hash)
    entries = read_record(suite.folder).values()
    return [vars(each) for each in entries if (each.claim, each.plan_hash) == plan]
