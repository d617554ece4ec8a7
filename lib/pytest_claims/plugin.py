"""pytest's entry point. It adds the options, and imports the rest only on meeting a claim."""

import os
from collections.abc import Generator
from pathlib import Path
from types import FunctionType
from typing import TYPE_CHECKING, Any

import pytest

from pytest_claims.session import fixtures

if TYPE_CHECKING:
    from pytest_claims.session.hooks import ClaimsSession

# Under xdist, everything is sent to the controller under this name.
PAYLOAD = "claims_payload"

_SESSION = "claims-session"
_REPORTS = pytest.StashKey[list[Any]]()


def pytest_addoption(parser: pytest.Parser) -> None:
    add = parser.getgroup("claims", "pre-registered claims").addoption
    add(
        "--claims-model",
        action="append",
        default=[],
        metavar="ID[@REVISION]",
        help="a hub id, a local folder, or a named set from pyproject.toml (repeatable)",
    )
    add("--claims-device", metavar="DEVICE", help="default: the best device there is")
    add("--claims-dtype", default="float32", metavar="DTYPE", help="default: float32")
    add("--claims-register", action="store_true", help="lock the selected drafts; run nothing")
    add("--claims-amend", metavar="REASON", help="lock edits to the selected claims; run nothing")
    add("--claims-strict", action="store_true", help="fail all that did not survive, drafts too")
    add("--claims-slow", action="store_true", help="also run the claims marked slow")
    add("--claims-report", metavar="DIR", help="where reports go (default: reports/)")
    add("--claims-cache", metavar="DIR", help="the measurement cache (default: .claims_cache/)")
    add("--claims-no-cache", action="store_true", help="neither read nor write the cache")


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line("markers", "claim(sentence, *, expect, ...): the plan of a claim")
    config.addinivalue_line("markers", "slow: on a claim, run only with --claims-slow or -m slow")
    config.stash[_REPORTS] = []
    config.pluginmanager.register(fixtures, "claims-fixtures")
    config.pluginmanager.register(_Sentry(config), "claims-sentry")
    reason = config.option.claims_amend
    # With no reason, the test path is taken for one. (Path.exists raises on a long sentence.)
    if reason is not None and (not reason.strip() or os.path.exists(reason)):  # noqa: PTH110
        raise pytest.UsageError('--claims-amend needs a reason: --claims-amend "why it changed".')
    if config.option.claims_register or reason:
        config.option.dist, config.option.tx = "no", []  # workers never write the lock
        _session(config)


def _session(config: pytest.Config) -> "ClaimsSession":
    session = config.pluginmanager.get_plugin(_SESSION)
    if session is None:
        from pytest_claims.session.hooks import ClaimsSession

        session = ClaimsSession(config, config.stash[_REPORTS])
        config.pluginmanager.register(session, _SESSION)
    return session


class _Sentry:
    """Watches for the first sign of a claim."""

    def __init__(self, config: pytest.Config) -> None:
        self._config = config

    @pytest.hookimpl(wrapper=True)
    def pytest_pycollect_makeitem(
        self, collector: pytest.Collector, name: str, obj: object
    ) -> Generator[None, Any, Any]:
        # Other objects are not touched: mocks and lazy proxies react to any attribute.
        marks = vars(obj).get("pytestmark", []) if type(obj) is FunctionType else []
        marks = [*(marks if isinstance(marks, list) else [marks]), *collector.iter_markers()]
        if not any(mark.name == "claim" for mark in marks):
            return (yield)
        session = _session(self._config)
        made = yield
        session.adopt(made if isinstance(made, list) else [made])
        return made

    def pytest_collect_file(self, file_path: Path, parent: pytest.Collector) -> Any:
        if file_path.suffix in (".py", ".lock") and file_path.with_name("claims.lock").exists():
            return _session(self._config).deleted_claims(file_path, parent)
        return None

    def pytest_exception_interact(self, call: pytest.CallInfo[Any], report: Any) -> None:
        """A bad bound or prompt file in a marker stops the import. Its message says enough."""
        from pytest_claims.errors import ClaimsError

        if call.when == "collect" and call.excinfo and call.excinfo.errisinstance(ClaimsError):
            entries = reversed(call.excinfo.traceback)
            entry = next((each for each in entries if each.name == "<module>"), None)
            place = f"{Path(entry.path).name}, line {entry.lineno + 1}: " if entry else ""
            report.longrepr = f"{place}{call.excinfo.value}"

    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        if report.failed:
            self._config.stash[_REPORTS].append(report)

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        self._config.stash[_REPORTS].append(report)
        if hasattr(report, PAYLOAD):
            _session(self._config)

    @pytest.hookimpl(optionalhook=True)
    def pytest_configure_node(self, node: Any) -> None:
        node.workerinput["claims_shares_host"] = bool(node.gateway.spec.popen)

    @pytest.hookimpl(optionalhook=True)
    def pytest_testnodedown(self, node: Any) -> None:
        if manifest := getattr(node, "workeroutput", {}).get(PAYLOAD):
            _session(self._config).manifest = manifest
