"""The hooks that run a case."""

from collections.abc import Generator
from contextlib import suppress
from typing import Any

import pytest

from pytest_claims.session.fixtures import CASE
from pytest_claims.session.progress import Progress
from pytest_claims.session.trial import Untestable


class Runner:
    def __init__(self, handles: Any, progress: Progress) -> None:
        self._handles, self._progress = handles, progress

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_setup(self, item: pytest.Item) -> None:
        if case := item.stash.get(CASE, None):
            self._progress.begin(case.result.label)
            case.prepare()

    @pytest.hookimpl(wrapper=True, specname="pytest_runtest_setup")
    def pytest_runtest_setup_around(self, item: pytest.Item) -> Generator[None, Any, None]:
        with suppress(Untestable):  # a fixture may state a precondition too
            yield
        if (case := item.stash.get(CASE, None)) and case.subject.names:
            case.models = self._handles(case.subject)

    @pytest.hookimpl(tryfirst=True)
    def pytest_pyfunc_call(self, pyfuncitem: pytest.Function) -> bool | None:
        case = pyfuncitem.stash.get(CASE, None)
        return True if case and case.trial and case.trial.result.verdict else None

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_call(self, item: pytest.Item) -> Generator[None, Any, None]:
        case = item.stash.get(CASE, None)
        if case is None or case.trial is None:
            return (yield)
        try:
            yield
        except Untestable:
            pass
        except AssertionError as error:
            if not case.trial.is_own_assertion(error):
                raise
        except (pytest.skip.Exception, pytest.xfail.Exception):
            if case.trial.result.verdict is None and not case.trial.mistake:
                raise
        finally:
            for model in case.models:
                model.check_untouched()
        return case.conclude()

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_makereport(
        self, item: pytest.Item, call: pytest.CallInfo[None]
    ) -> Generator[None, pytest.TestReport, pytest.TestReport]:
        report = yield
        if case := item.stash.get(CASE, None):
            self._progress.clear()
            case.settle(report, call)
        return report

    @pytest.hookimpl(wrapper=True)
    def pytest_report_teststatus(
        self, report: Any, config: pytest.Config
    ) -> Generator[None, Any, Any]:
        """Add the verdict to the word that -v shows."""
        status = yield
        facts = dict(getattr(report, "user_properties", ()))
        if report.when != "call" or "draft" not in facts or facts.get("verdict") == "not run":
            return status
        category, letter, word = status
        if not isinstance(word, str) or config.get_verbosity() <= 0:
            return status
        return category, letter, f"{word} ({'draft: ' * facts['draft']}{facts['verdict']})"
