import re
from dataclasses import fields
from importlib import import_module
from pathlib import Path

import pytest_claims
from pytest_claims.models.testing import save_tiny_model
from pytest_claims.plans.plan import Plan

DOCS = Path(__file__).parents[2] / "docs"
WRITING = DOCS / "writing-claims.md"


def test_the_claims_in_the_manual_run(user):
    save_tiny_model("tiny")
    user.follow("pytest-claims init .")
    code = "\n".join(user.blocks(WRITING, "python"))
    # A random model knows no capital, and the code after the precondition must run too.
    Path("claims/test_page_code.py").write_text(code.replace("mean() > -5", "mean() < 0"))
    user.follow("pytest claims/test_page_code.py --claims-model=tiny -k 'not twin'  # fails")
    results = user.results()
    assert results["capitals"].verdict == "falsified"
    assert list(results["mlp_matters"].examples[0]["rows"][0]) == ["prompt", "said"]
    assert results["mlp_matters"].alpha == 0.005


def test_the_manual_has_each_argument_of_the_marker():
    listed = re.findall(r"^\| (`.*?) \|", WRITING.read_text("utf-8"), re.MULTILINE)
    assert {each.name for each in fields(Plan)} <= set(re.findall(r"\w+", " ".join(listed)))


def test_the_index_lists_real_names_and_all_of_the_top_level():
    page = (DOCS / "api.md").read_text("utf-8")
    rows = re.findall(r"^\| `([\w.]+)` \| (.*?) \|", page, re.MULTILINE)
    names = [(module, name) for module, listed in rows for name in re.findall(r"\w+", listed)]
    assert [pair for pair in names if not hasattr(import_module(pair[0]), pair[1])] == []
    assert {name for module, name in names if module == "pytest_claims"} == set(dir(pytest_claims))
