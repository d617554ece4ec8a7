"""The fixtures of claims. They exist only in a run that has collected one."""

from typing import Any

import pytest

from pytest_claims.session.case import Case
from pytest_claims.session.subjects import Subject

CASE = pytest.StashKey[Case]()
SIZES = {"model": 1, "model_pair": 2}

# Keeps `rng` apart from any generator that a user starts from the plan's seed.
_STREAM = int.from_bytes(b"rng")


def register_beneath_all_others(config: pytest.Config, fixtures: "Fixtures") -> None:
    """pytest lets the latest definition win, and these arrive after the root conftest's."""
    config.pluginmanager.register(fixtures, "claims-fixtures")
    manager: Any = config.pluginmanager.get_plugin("funcmanage")
    for definitions in manager._arg2fixturedefs.values():
        definitions.sort(key=lambda each: getattr(each.func, "__self__", None) is not fixtures)


class Fixtures:
    """For a test that is no claim, each asks for its own name, and so is not found."""

    def __init__(self, handles: Any) -> None:
        self._handles = handles

    @pytest.fixture
    def claim(self, request: pytest.FixtureRequest) -> Any:
        """Takes a claim's evidence (`holds`), preconditions, figures, notes and examples."""
        case = request.node.stash.get(CASE, None)
        return case.trial if case else request.getfixturevalue("claim")

    @pytest.fixture
    def prompts(self, request: pytest.FixtureRequest) -> Any:
        """The n prompts that the plan draws; for a draft, pilot prompts."""
        if case := request.node.stash.get(CASE, None):
            return case.claim.prompts(case.id, case.claim.draft)
        return request.getfixturevalue("prompts")

    @pytest.fixture
    def rng(self, request: pytest.FixtureRequest) -> Any:
        """A numpy generator seeded by the plan's seed, its rule changes and being a draft."""
        if case := request.node.stash.get(CASE, None):
            import numpy as np

            return np.random.default_rng([_STREAM, int(case.claim.draft), case.claim.seed])
        return request.getfixturevalue("rng")

    @pytest.fixture(scope="session")
    def model(self, request: pytest.FixtureRequest) -> Any:
        """Each model of the run in turn, and its untrained twin."""
        if isinstance(subject := getattr(request, "param", None), Subject):
            return self._handles(subject)[0]
        return request.getfixturevalue("model")

    @pytest.fixture(scope="session")
    def model_pair(self, request: pytest.FixtureRequest) -> Any:
        """Each pair of the run's models in turn, and their untrained twins."""
        if isinstance(subject := getattr(request, "param", None), Subject):
            return self._handles(subject)
        return request.getfixturevalue("model_pair")
