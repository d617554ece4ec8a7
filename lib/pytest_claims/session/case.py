"""One pytest item of a claim, from its lock check to its outcome."""

import json
import shlex
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import pytest

from pytest_claims.errors import ClaimsError
from pytest_claims.plans.bounds import bound_to_json
from pytest_claims.plans.record import Recorded, record_key
from pytest_claims.results import Result
from pytest_claims.session import outcomes
from pytest_claims.session.claim import Claim
from pytest_claims.session.subjects import Subject
from pytest_claims.session.trial import Trial

if TYPE_CHECKING:
    from pytest_claims.prompts import Prompts

_PROMPTS_SHOWN = 5


class Case:
    def __init__(self, item: pytest.Item, claim: Claim, case: str, subject: Subject) -> None:
        self.item, self.claim, self.id, self.subject = item, claim, case, subject
        self.trial: Trial | None = None
        self.models: tuple[Any, ...] = ()
        self.prompts: Prompts | None = None
        self.result = Result(claim.id, subject.name, case, claim.params[case], subject.twin)
        self._option = item.config.option
        self._recorded: Recorded | None = None

    def prepare(self) -> None:
        """Check the claim against the lock and the record, before anything is measured."""
        claim = self.claim
        self.result = replace(self.result, draft=claim.draft, rerun=self._rerun())
        claim.check_lock()
        expect = claim.for_each_case("expect")[self.id]
        self.result = replace(self.result, expect=bound_to_json(expect), alpha=claim.alpha)
        recorded = claim.suite.record.get(record_key(self.result, self._option.claims_dtype))
        if recorded and not claim.draft and recorded.plan_hash == claim.current.plan_hash:
            self._recorded = recorded
        if self.left_out:
            raise pytest.skip.Exception(self.left_out, _use_item_location=True)
        self.trial = Trial(self.result, expect, claim.alpha, claim.valid_plan.n)

    @property
    def left_out(self) -> str:
        wanted = self._option.claims_slow or "slow" in self._option.markexpr
        if self.item.get_closest_marker("slow") and not wanted:
            return "it is slow: add --claims-slow to run it"
        return self.subject.left_out

    def conclude(self) -> None:
        """Take the verdict of a body that ended without an error."""
        assert self.trial
        if self.trial.mistake or self.trial.result.verdict is None:
            raise ClaimsError(self.trial.mistake or "It ended without `claim.holds(evidence)`.")
        self.result = replace(
            self.trial.result,
            recorded=self._recorded.verdict if self._recorded else None,
            revision=" + ".join(model.revision for model in self.models) or None,
        )
        if self.result.recorded != self.result.verdict and not outcomes.differs_from_record(
            self.result
        ):
            self.result = replace(self.result, recorded=None)
        if self.prompts and not (self.result.examples or self.result.twin):
            self.trial.examples(_first_rows(self.prompts), "The first of its prompts")
        try:
            json.dumps(vars(self.result), allow_nan=False)
        except (TypeError, ValueError) as error:
            raise ClaimsError(f"What it attached cannot be stored as JSON: {error}.") from None

    def settle(self, report: pytest.TestReport, call: pytest.CallInfo[None]) -> None:
        """Give a phase's report its outcome, whatever xfail marks made of it."""
        vars(report).pop("wasxfail", None)
        error = call.excinfo.value if call.excinfo else None
        if isinstance(error, pytest.skip.Exception | pytest.xfail.Exception):
            self._settle_skip(report, error)
        elif error is not None:
            self._settle_error(report, error)
        elif report.when == "call":
            self._settle_verdict(report)
        status = self.result.verdict or ("error" if self.result.error else "not run")
        report.user_properties += [("verdict", str(status)), ("draft", self.result.draft)]

    def _settle_skip(self, report: pytest.TestReport, skip: Any) -> None:
        if report.when == "teardown":
            report.outcome, report.longrepr = "passed", None
        elif isinstance(skip, pytest.xfail.Exception):
            advice = "A claim cannot be xfailed by hand. Run it, and record its verdict."
            self._settle_error(report, ClaimsError(advice))
        else:
            self.result = replace(self.result, reason=skip.msg or "skipped")
            if self._option.claims_strict and not self.left_out:
                report.outcome = "failed"
                report.longrepr = f"With --claims-strict, a skipped claim fails: {skip.msg}"

    def _settle_error(self, report: pytest.TestReport, error: BaseException) -> None:
        report.outcome = "failed"
        message = f"{type(error).__name__}: {error}"
        if isinstance(error, ClaimsError):
            message = str(error)
            report.longrepr = f"{self.result.label}: {message}"
        self.result = without_verdict(self.result, self.result.error or message)

    def _settle_verdict(self, report: pytest.TestReport) -> None:
        revision = self._recorded.revision if self._recorded else None
        outcome, advice = outcomes.outcome(self.result, revision, self._option.claims_strict)
        report.outcome, report.longrepr = "passed", None
        if outcome != outcomes.PASSED:
            sentence = self.claim.valid_plan.sentence
            report.outcome = "failed"
            report.longrepr = outcomes.three_lines(self.result, sentence, advice)
        if outcome == outcomes.EXPECTED and not self._option.runxfail:
            report.outcome, report.wasxfail = "skipped", advice

    def _rerun(self) -> str:
        node = self.item.nodeid.partition("::")[2]
        words = ["pytest", f"{self.claim.suite.shown(self.claim.path)}::{node}"]
        words += [f"--claims-model={name}" for name in self.subject.names]
        if self.subject.names and self._option.claims_dtype != "float32":
            words.append(f"--claims-dtype={self._option.claims_dtype}")
        if self.item.get_closest_marker("slow"):
            words.append("--claims-slow")
        return shlex.join(words)


def _first_rows(prompts: "Prompts") -> list[dict[str, Any]]:
    shown = prompts[:_PROMPTS_SHOWN]
    columns = {"prompt": shown.texts} | ({"answer": shown.answers} if shown.answers else {})
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]


def without_verdict(result: Result, error: str) -> Result:
    kept = ("claim", "model", "case", "params", "twin", "draft", "expect", "alpha", "rerun")
    return Result(**{name: getattr(result, name) for name in kept}, error=error)
