"""From marked functions to cases, in the order that loads each model once."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pytest

from pytest_claims.errors import ClaimsError
from pytest_claims.plans.lock import LOCK_NAME
from pytest_claims.plans.plan import plan_from_marker
from pytest_claims.results import ClaimInfo, Result
from pytest_claims.session import fixtures
from pytest_claims.session.case import Case
from pytest_claims.session.claim import Claim
from pytest_claims.session.fixtures import CASE, SIZES
from pytest_claims.session.subjects import Models, Subject, case_labels
from pytest_claims.session.suite import Suite, claim_id
from pytest_claims.session.values import plain

_RAW_IDS = "disable_test_id_escaping_and_forfeit_all_rights_to_community_support"


def parametrize(metafunc: pytest.Metafunc, suite: Suite, models: Models) -> tuple[Claim, Any]:
    """Read a claim's marker and give it its models. Returns it with each subject's label."""
    node = metafunc.definition
    classes = [each.name for each in node.listchain() if isinstance(each, pytest.Class)]
    claim = Claim(claim_id(node.name), suite, suite.folder / node.path.name, (*classes, node.name))
    try:
        marks = list(node.iter_markers("claim"))
        if len(marks) > 1 or marks[0] not in node.own_markers:
            raise ClaimsError("A claim needs exactly one `claim` marker, on its own function.")
        claim.plan = plan_from_marker(marks[0].args, marks[0].kwargs)
        # pytest has no public way to see which definitions stand behind a test's fixtures.
        definitions = metafunc._arg2fixturedefs
        claim.fixtures = [each.func for name in definitions for each in definitions[name]]
        _refuse_shadows(
            claim, {name: found[-1].func for name, found in definitions.items() if found}
        )
        asked = [name for name in SIZES if name in metafunc.fixturenames]
        if len(asked) > 1:
            raise ClaimsError("It asks for both `model` and `model_pair`. Use one of them.")
        if not asked:
            if claim.plan.models or claim.plan.twin:
                raise ClaimsError("Its plan has `models` or `twin`, but it takes no `model`.")
            return claim, {}
        subjects = models.subjects(claim.plan, claim.listed_models(), SIZES[asked[0]])
    except ClaimsError as error:
        claim.fault = str(error)
        return claim, {}
    labels = case_labels(subjects)
    metafunc.parametrize(asked[0], subjects, indirect=True, ids=labels, scope="session")
    return claim, dict(zip(subjects, labels, strict=True))


def _refuse_shadows(claim: Claim, functions: dict[str, Any]) -> None:
    reserved = {"claim", "rng", *SIZES} | ({"prompts"} if claim.valid_plan.prompts else set())
    for name in sorted(reserved & functions.keys()):
        if functions[name].__module__ != fixtures.__name__:
            raise ClaimsError(
                f"Its `{name}` is shadowed by a fixture or parameter of that name, so the plan "
                f"would not control it. Rename yours, for example to `own_{name}`."
            )


def make_cases(claim: Claim, labels: dict[Subject, str], items: list[Any]) -> list[pytest.Item]:
    """Attach a case to each of a claim's items, and drop the twins that it does not need."""
    kept = []
    for item in items:
        callspec = getattr(item, "callspec", None)
        params, case = (dict(callspec.params), callspec.id) if callspec else ({}, "")
        subject = Subject()
        if labels:
            subject = params.pop("model", None) or params.pop("model_pair")
            case = case.removesuffix(labels[subject]).removesuffix("-")
        if not item.config.getini(_RAW_IDS):
            case = case.encode().decode("unicode_escape")
        claim.params[case] = plain(params)
        if subject.twin and not claim.valid_plan.has_twin(case):
            continue
        item.stash[CASE] = Case(item, claim, case, subject)
        if subject.names and item.config.pluginmanager.hasplugin("xdist"):
            item.add_marker(pytest.mark.xdist_group(case_labels([Subject(subject.names)])[0]))
        kept.append(item)
    return kept


def sort_cases(items: list[pytest.Item], collected: list[Case]) -> None:
    """Claims with no model, then each model followed by its twin, then pairs. Others stay put."""
    groups = list(dict.fromkeys(case.subject.names for case in collected))
    rank = {
        case.item: (len(names), groups.index(names), case.subject.twin, index)
        for index, case in enumerate(collected)
        for names in [case.subject.names]
    }
    ordered = iter(sorted((item for item in items if item in rank), key=rank.__getitem__))
    items[:] = [next(ordered) if item in rank else item for item in items]


class DeletedClaim(pytest.Item):
    """Stands in for a registered claim that is gone, so that its going is an error."""

    suite: Suite

    @property
    def claim_id(self) -> str:
        return claim_id(self.name)

    @property
    def result(self) -> Result:
        file = self.suite.lock[self.claim_id].file
        error = (
            f"It is registered, but no longer in {file}. Restore it, or "
            f"retire it: pytest {self.suite.shown(self.suite.folder)} -k {self.name} "
            '--claims-amend "why"'
        )
        return Result(self.claim_id, None, error=error)

    def info(self) -> ClaimInfo:
        entry = self.suite.lock[self.claim_id]
        file = self.suite.shown(self.suite.folder / entry.file)
        registration = self.suite.registration(entry)
        return ClaimInfo(entry.plan, entry.plan_hash, file, "", registration, entry.amendments)

    def setup(self) -> None:
        pytest.fail(f"{self.claim_id}: {self.result.error}", pytrace=False)

    def runtest(self) -> None:
        """Never reached: setting up fails."""

    def reportinfo(self) -> tuple[Path, int, str]:
        return self.path, 0, self.name


class DeletedClaims(pytest.File):
    """The claims that one file has lost. For the lock itself, those whose file is gone."""

    suite: Suite

    def names(self) -> Iterator[str]:
        for name, entry in self.suite.deleted.items():
            home = entry.file if (self.suite.folder / entry.file).exists() else LOCK_NAME
            if home == self.path.name:
                yield name

    def collect(self) -> Iterator[DeletedClaim]:
        try:
            names = list(self.names())
        except ClaimsError as error:
            raise self.CollectError(str(error)) from None
        for name in names:
            item = DeletedClaim.from_parent(self, name=f"test_{name}")
            item.suite = self.suite
            item.add_marker("claim")
            yield item
