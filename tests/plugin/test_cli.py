import json
import shutil

import pytest

from pytest_claims.cli import main

RUN = "reports/claims.json"
TWO = """
    @pytest.mark.claim("First.", expect=Above(0.5), n=60)
    def test_first(claim): claim.holds(HITS)

    @pytest.mark.claim("Second.", expect=Above(0.5), n=60)
    def test_second(claim): claim.holds(MISSES)
"""


@pytest.fixture
def suite(project):
    project.claims(TWO)
    project.register()
    return project


def recorded(root):
    entries = json.loads((root / "claims/verdicts.json").read_text())["verdicts"]
    return {entry["claim"]: entry["verdict"] for entry in entries}


def test_record_merges_and_follows_a_moved_project(suite, tmp_path):
    suite.record("-k", "first")
    suite.run("-k", "second")
    shutil.copytree(suite.root, tmp_path / "moved")
    assert main(["record", str(tmp_path / "moved" / RUN)]) == 0
    assert recorded(tmp_path / "moved") == {"first": "survived", "second": "falsified"}
    assert recorded(suite.root) == {"first": "survived"}


def test_record_refuses_drafts_errors_and_old_plans(suite, capsys):
    extra = '@pytest.mark.claim("S.", expect=Above(0.5))\ndef test_{}(claim): {}\n'
    suite.claims(extra.format("new", "claim.holds(HITS)") + extra.format("bad", "1/0"), "test_x.py")
    suite.run()
    suite.edit("holds(MISSES)", "holds(MIXED)")
    suite.run("--claims-amend", "other data")
    capsys.readouterr()
    assert main(["record", RUN]) == 1
    assert recorded(suite.root) == {"first": "survived"}
    refusals = capsys.readouterr().err
    assert all(why in refusals for why in ("is a draft", "an error", "not the lock's"))


def test_a_damaged_record_is_reported_and_kept(suite):
    suite.record()
    suite.write("claims/verdicts.json", "{")
    assert main(["record", RUN]) == 2
    suite.run().assert_outcomes(errors=2)
    assert suite.read("claims/verdicts.json") == "{"


def test_verify_catches_each_edit(suite):
    suite.run()
    honest = suite.read(RUN)
    assert main(["verify", RUN]) == 0
    forged = suite.report
    forged["results"][1]["evidence"] = forged["results"][0]["evidence"]
    edits = [("Second.", "Other."), ('"low": 0.5', '"low": 0.4'), ('"falsified"', '"survived"')]
    for text in [json.dumps(forged), *(honest.replace(*edit) for edit in edits)]:
        (suite.root / RUN).write_text(text)
        assert main(["verify", RUN]) == 1


def test_verify_catches_a_hidden_loss(suite):
    suite.run()
    honest = suite.report
    won, lost = honest["results"]
    for results in ([won], [won, lost | {"verdict": None}], [won, lost | {"draft": True}]):
        suite.write(RUN, json.dumps(honest | {"results": results}))
        assert main(["verify", RUN]) == 1


def test_summary_merges_jobs_and_diff_compares_them(suite, capsys):
    for name in ("first", "second"):
        suite.run("-k", name, f"--claims-report={name}")
    for command in ("summary", "diff"):
        capsys.readouterr()
        assert main([command, "first/claims.json", "second/claims.json"]) == 0
        text = capsys.readouterr().out
        assert "survived" in text
        assert "falsified" in text


@pytest.mark.parametrize("text", [None, "", "[]", '{"format": 1}', '{"format": 99}'])
def test_a_bad_file_is_named(tmp_path, capsys, text):
    if text is not None:
        (tmp_path / "run.json").write_text(text)
    assert main(["summary", str(tmp_path / "run.json")]) == 2
    assert "run.json" in capsys.readouterr().err
