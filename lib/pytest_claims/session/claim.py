"""One claim as it stands in its file, and how that compares with the lock."""

import inspect
import os
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, fields
from functools import cached_property
from numbers import Real
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pytest_claims.errors import ClaimsError
from pytest_claims.plans.bounds import bound_to_json
from pytest_claims.plans.changes import FILE, PROMPT_SET
from pytest_claims.plans.fingerprint import Fingerprint, Name, file_digest
from pytest_claims.plans.lock import Entry
from pytest_claims.plans.plan import Plan
from pytest_claims.results import UNREGISTERED, ClaimInfo
from pytest_claims.session.subjects import model_name
from pytest_claims.session.suite import Suite
from pytest_claims.session.values import plain

if TYPE_CHECKING:
    from pytest_claims.prompts import Prompts

_SEEDS_PER_RULE = 2**32
_HASH_DIGITS = 16


@dataclass
class Claim:
    id: str
    suite: Suite
    path: Path
    qualified_name: tuple[str, ...]
    plan: Plan | None = None  # None if the marker is wrong
    fault: str = ""  # what collection found wrong
    fixtures: list[Any] = field(default_factory=list)  # the functions of all that it uses
    params: dict[str, dict[str, Any]] = field(default_factory=dict)  # by case id

    @property
    def locked(self) -> Entry | None:
        return self.suite.lock.get(self.id)

    @property
    def draft(self) -> bool:
        return self.locked is None

    @property
    def valid_plan(self) -> Plan:
        if self.fault or self.plan is None:
            raise ClaimsError(self.fault)
        return self.plan

    @property
    def alpha(self) -> float:
        """Each parameter case's part."""
        return float(self.valid_plan.alpha) / len(self.params)

    @property
    def seed(self) -> int:
        rule_changes = self.locked.rule_changes if self.locked else 0
        return int(self.valid_plan.seed) + rule_changes * _SEEDS_PER_RULE

    def for_each_case(self, name: str) -> dict[str, Any]:
        return self.valid_plan.by_case(name, list(self.params))

    def prompts(self, case: str, draft: bool) -> "Prompts":
        plan, source = self.valid_plan, self.for_each_case("prompts")[case]
        if source is None or plan.n is None:
            raise ClaimsError("It asks for `prompts`. Add prompts= and n= to its marker.")
        prompts, _ = self.suite.prompt_set(source, self.path)
        return prompts.draw(plan.n, seed=self.seed, draft=draft, per_cluster=plan.per_cluster)

    @cached_property
    def current(self) -> Entry:
        """The entry that would lock the claim as it now is."""
        code = self._fingerprint.hashes
        history = self.locked.amendments if self.locked else []
        return Entry(self.path.name, self._plan_by_value(), code | self._data_hashes(), history)

    def check_id(self) -> None:
        home = self.suite.folder / self.locked.file if self.locked else self.path
        if home != self.path and self.suite.defines(home, self.id):
            raise ClaimsError(f"Its id is taken by a claim in {home.name}. Rename one of them.")

    def check_lock(self) -> None:
        self.check_id()
        current = self.current
        if self.locked and (changes := self.locked.changes_to(current)):
            listed = "".join(f"\n  - {change.text}" for change in changes)
            raise ClaimsError(
                f"It was edited after it was registered:{listed}\nUndo the edit, or run: "
                f'pytest {self.suite.shown(self.path)} -k test_{self.id} --claims-amend "why"'
            )

    def check_decidable(self) -> None:
        from pytest_claims.stats import check_decidable

        for case, bound in self.for_each_case("expect").items():
            clusters = self.valid_plan.n
            if self.valid_plan.prompts is not None:
                clusters = len(set(self.prompts(case, draft=False).clusters))
            check_decidable(bound, self.alpha, clusters, self._fingerprint.words)

    def info(self) -> ClaimInfo:
        file = self.suite.shown(self.path)
        try:
            entry = self.current
        except ClaimsError:  # each of its cases reports this
            sentence = self.plan.sentence if self.plan else self.id
            return ClaimInfo({"sentence": sentence, "expect": {}}, "", file, "")
        files = self.suite.fingerprinter
        code = files.source(self.path).code(files.body(self.path, self.qualified_name))
        registration = UNREGISTERED if self.draft else self.suite.registration(entry)
        return ClaimInfo(entry.plan, entry.plan_hash, file, code, registration, entry.amendments)

    @cached_property
    def _fingerprint(self) -> Fingerprint:
        fixtures = self._own_fixtures()
        return self.suite.fingerprinter.fingerprint(self.path, self.qualified_name, fixtures)

    def _own_fixtures(self) -> Iterator[Name]:
        for function in map(inspect.unwrap, self.fixtures):
            if not inspect.isroutine(function):
                continue
            path = Path(inspect.getfile(function)).resolve()
            if self.suite.fingerprinter.owns(path, function.__module__):
                yield path, function.__qualname__.partition(".")[0]

    def listed_models(self) -> list[Any] | None:
        def name(model: Any) -> Any:
            if isinstance(model, list | tuple):
                return [name(each) for each in model]
            return model_name(model, self.suite.root)

        return self.valid_plan.models and name(self.valid_plan.models)

    def _plan_by_value(self) -> dict[str, Any]:
        plan = self.valid_plan
        values = {each.name: getattr(plan, each.name) for each in fields(plan)}
        sources = self.for_each_case("prompts")
        if plan.cluster is None and plan.prompts is not None:
            names = (self.suite.prompt_set(s, self.path)[0].cluster_name for s in sources.values())
            values["cluster"] = " or ".join(sorted(set(filter(None, names)))) or None
        numbers = {name: plain(each) for name, each in values.items() if isinstance(each, Real)}
        return (
            values
            | numbers
            | {
                "expect": {c: bound_to_json(b) for c, b in self.for_each_case("expect").items()},
                "prompts": self._relative(plan.prompts),
                "files": sorted(map(self._relative, plan.files)),
                "models": self.listed_models(),
                "params": self.params,
            }
        )

    def _relative(self, source: Any) -> Any:
        """A name for a data source that does not depend on where the project lives."""
        if isinstance(source, Mapping):
            return {case: self._relative(each) for case, each in source.items()}
        if not isinstance(source, str | os.PathLike):
            return None if source is None else "given in the code"
        path = Path(source)
        if not path.is_absolute():
            return path.as_posix()
        if path.is_relative_to(self.suite.root):
            return Path(os.path.relpath(path, self.suite.folder)).as_posix()
        return path.name

    def _data_hashes(self) -> dict[str, str]:
        hashes = {}
        for case, source in self.for_each_case("prompts").items():
            if source is not None:
                by_case = isinstance(self.valid_plan.prompts, Mapping)
                label = f"{PROMPT_SET} of [{case}]" if by_case else PROMPT_SET
                hashes[label] = self.suite.prompt_set(source, self.path)[1][:_HASH_DIGITS]
        for file in self.valid_plan.files:
            label = f"{FILE} {self._relative(file)}"
            try:
                hashes[label] = hashes.get(label, "") + file_digest(self.suite.folder / file)
            except OSError as error:
                raise ClaimsError(
                    f"Cannot read {file}, which `files` lists: {error.strerror}. "
                    "Paths start from the folder of the claim's file."
                ) from None
        return hashes
