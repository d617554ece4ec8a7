"""The session of a run that has claims: it ties collection, running and reporting together."""

import json
from collections.abc import Generator
from datetime import UTC, datetime
from functools import cache, cached_property
from pathlib import Path
from typing import Any

import pytest

from pytest_claims.errors import ClaimsError
from pytest_claims.plans.lock import LOCK_NAME
from pytest_claims.plugin import PAYLOAD
from pytest_claims.project import sole_writer
from pytest_claims.results import Run
from pytest_claims.session import collection, gathering
from pytest_claims.session.case import Case
from pytest_claims.session.claim import Claim
from pytest_claims.session.collection import DeletedClaim, DeletedClaims
from pytest_claims.session.fixtures import CASE, HANDLES
from pytest_claims.session.progress import Progress
from pytest_claims.session.registration import REFUSED, update_lock
from pytest_claims.session.running import Runner
from pytest_claims.session.subjects import Models, Subject
from pytest_claims.session.suite import Suite


class ClaimsSession:
    def __init__(self, config: pytest.Config, reports: list[Any]) -> None:
        self.manifest = ""
        self._config, self._reports = config, reports
        self._started = datetime.now(UTC).isoformat(timespec="seconds")
        self._suites: dict[Path, Suite] = {}
        self._claims: dict[str, Claim] = {}
        self._collected: list[Case] = []
        self._pending: tuple[Claim, dict[Subject, str]] | None = None
        self._manifest_sent = False
        self._run: Run | None = None
        self._messages: list[str] = []
        self._progress = Progress(config)
        handles = cache(lambda subject: self._models.handles(subject))
        config.stash[HANDLES] = handles
        config.pluginmanager.register(Runner(handles, self._progress), "claims-runner")

    def _suite(self, file: Path) -> Suite:
        folder = file.parent.resolve()
        return self._suites.setdefault(folder, Suite(folder))

    @cached_property
    def _models(self) -> Models:
        return Models(self._config, next(iter(self._suites.values())).root, self._progress)

    def deleted_claims(self, file: Path, parent: pytest.Collector) -> DeletedClaims | None:
        collector = DeletedClaims.from_parent(parent, path=file)
        collector.suite = self._suite(file)
        try:
            return collector if any(collector.names()) else None
        except ClaimsError:
            return collector if file.name == LOCK_NAME else None

    @pytest.hookimpl(wrapper=True)
    def pytest_generate_tests(self, metafunc: pytest.Metafunc) -> Generator[None, Any, Any]:
        result = yield  # the user's parameters come first, so the model ends each id
        if metafunc.definition.get_closest_marker("claim"):
            suite = self._suite(metafunc.definition.path)
            self._pending = collection.parametrize(metafunc, suite, self._models)
        return result

    def adopt(self, items: list[Any]) -> None:
        """Turn the items that pytest has just made of a marked function into cases."""
        if self._pending is None:
            return
        (claim, labels), self._pending = self._pending, None
        other = self._claims.setdefault(claim.id, claim)
        if (other.path, other.qualified_name) != (claim.path, claim.qualified_name):
            files = f"{other.path.name} and {claim.path.name}"
            other.fault = claim.fault = f"Two claims have this id, in {files}. Rename one."
        items[:] = collection.make_cases(claim, labels, items)
        self._collected += [item.stash[CASE] for item in items]

    @pytest.hookimpl(wrapper=True)
    def pytest_collection_modifyitems(self, items: list[pytest.Item]) -> Generator[None, Any, Any]:
        result = yield
        collection.sort_cases(items, self._collected)
        return result

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtestloop(self, session: pytest.Session) -> bool | None:
        option = self._config.option
        chosen = set(session.items)
        cases = [case for case in self._collected if case.item in chosen]
        deleted = [item for item in session.items if isinstance(item, DeletedClaim)]
        if option.collectonly or (session.testsfailed and not option.continue_on_collection_errors):
            return None
        if option.claims_register or option.claims_amend:
            self._update_locks(cases, deleted)
            session.testsfailed += any(line.startswith(REFUSED) for line in self._messages)
            return True
        if (cases or deleted) and not option.setuponly:
            suite = cases[0].claim.suite if cases else deleted[0].suite
            collected = list({case.item.nodeid: case for case in self._collected}.values())
            self.manifest = gathering.make_manifest(cases, deleted, collected, suite)
        return None

    def _update_locks(self, cases: list[Case], deleted: list[DeletedClaim]) -> None:
        option = self._config.option
        for suite in self._suites.values():
            claims = {id(case.claim): case.claim for case in cases if case.claim.suite is suite}
            gone = [item.claim_id for item in deleted if item.suite is suite]
            if not (claims or gone):
                continue
            try:
                self._messages += update_lock(
                    suite, list(claims.values()), gone, option.claims_register, option.claims_amend
                )
            except ClaimsError as error:
                self._messages.append(f"{REFUSED}: {error}")
        changed = any(not line.startswith(REFUSED) for line in self._messages)
        self._messages.append(
            f"Commit {LOCK_NAME}, and then run the claims." if changed else "The lock is unchanged."
        )

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_makereport(
        self, item: pytest.Item, call: pytest.CallInfo[None]
    ) -> Generator[None, pytest.TestReport, pytest.TestReport]:
        report = yield
        payload = {}
        if self.manifest and not self._manifest_sent:
            payload["manifest"], self._manifest_sent = self.manifest, True
        if (case := item.stash.get(CASE, None)) and (call.when == "call" or not report.passed):
            payload["case"] = gathering.case_payload(case)
        if payload:
            setattr(report, PAYLOAD, payload)
        return report

    def pytest_sessionfinish(self, session: pytest.Session, exitstatus: int) -> None:
        if hasattr(self._config, "workeroutput"):
            self._config.workeroutput[PAYLOAD] = self.manifest
            return
        sent = (getattr(report, PAYLOAD, {}).get("manifest") for report in self._reports)
        if manifest := self.manifest or next(filter(None, sent), ""):
            try:
                self._publish(json.loads(manifest), exitstatus)
            except ClaimsError as error:
                self._messages.append(str(error))
                session.exitstatus = session.exitstatus or pytest.ExitCode.TESTS_FAILED

    def _publish(self, manifest: dict[str, Any], exitstatus: int) -> None:
        from pytest_claims.session import publishing

        option, root = self._config.option, Path(manifest["root"])
        if any(
            not spec.rpartition("*")[2].startswith("popen") for spec in getattr(option, "tx", [])
        ):
            root = self._config.rootpath  # a remote worker's root is its own copy of the project
        facts = {"started": self._started, "dtype": option.claims_dtype}
        interrupted = exitstatus in (pytest.ExitCode.INTERRUPTED, pytest.ExitCode.INTERNAL_ERROR)
        run, results = gathering.gather(manifest, self._reports, facts, interrupted)
        if not any(result.verdict or result.error for result in run.results):
            return
        self._run = run = publishing.shareable(run, root)
        here = self._config.invocation_params.dir
        folder = here / option.claims_report if option.claims_report else root / "reports"
        cache_folder = Models(self._config, root, self._progress).cache
        with sole_writer(root):
            publishing.publish(folder, run, self._reports, results, root, cache_folder)
        page = folder / publishing.PAGE
        self._messages.append(f"Report: {page.relative_to(here) if here in page.parents else page}")

    def pytest_terminal_summary(self, terminalreporter: pytest.TerminalReporter) -> None:
        from pytest_claims.report import terminal_lines

        width = self._config.get_terminal_writer().fullwidth
        lines = [*(terminal_lines(self._run, width) if self._run else []), *self._messages]
        if lines:
            terminalreporter.section("claims")
            terminalreporter.write_line("\n".join(lines))
