"""One folder of claims, with its lock and its record."""

from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pytest_claims.errors import ClaimsError
from pytest_claims.plans.fingerprint import Fingerprinter
from pytest_claims.plans.lock import Entry, read_lock
from pytest_claims.plans.record import Key, Recorded, read_record
from pytest_claims.plans.syntax import mark_name
from pytest_claims.project import project_root
from pytest_claims.session import git

if TYPE_CHECKING:
    from pytest_claims.prompts import Prompts


def claim_id(function_name: str) -> str:
    return function_name.removeprefix("test_")


class Suite:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.root = project_root(folder)
        self.fingerprinter = Fingerprinter(folder, self.root)
        self._prompt_sets: dict[Path, tuple[Prompts, str]] = {}

    @cached_property
    def lock(self) -> dict[str, Entry]:
        return read_lock(self.folder)

    @cached_property
    def record(self) -> dict[Key, Recorded]:
        return read_record(self.folder)

    @cached_property
    def deleted(self) -> dict[str, Entry]:
        """Registered claims that no file defines any more, whatever was collected."""
        tests = sorted({*self.folder.glob("test_*.py"), *self.folder.glob("*_test.py")})
        return {
            name: entry
            for name, entry in self.lock.items()
            if not entry.retired
            and not any(self.defines(path, name) for path in [self.folder / entry.file, *tests])
        }

    def defines(self, path: Path, name: str) -> bool:
        if not path.is_file():
            return False
        try:
            tests = self.fingerprinter.source(path).tests()
        except ClaimsError:  # a file that cannot be parsed proves no deletion
            return True
        # A decorator that is not spelt as a mark may be the user's own name for `claim`.
        return any(
            function.startswith("test")
            and claim_id(function) == name
            and (decorators is None or {"claim", None} & set(map(mark_name, decorators)))
            for function, decorators in tests
        )

    def prompt_set(self, source: Any, claim_file: Path) -> tuple["Prompts", str]:
        """The set that a plan names, and its hash."""
        from pytest_claims.prompts import Prompts, find_prompt_set

        if isinstance(source, Prompts):
            return source, source.digest()
        path = find_prompt_set(source, claim_file)
        if path not in self._prompt_sets:
            self._prompt_sets[path] = self.prompt_set(Prompts.load(path), claim_file)
        return self._prompt_sets[path]

    @cached_property
    def _registrations(self) -> tuple[dict[str, str], str]:
        return git.registrations(self.folder)

    def registration(self, entry: Entry) -> str:
        commits, otherwise = self._registrations
        return commits.get(entry.plan_hash, otherwise)

    def shown(self, path: Path) -> str:
        return path.relative_to(self.root).as_posix()
