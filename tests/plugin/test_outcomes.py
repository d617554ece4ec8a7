import pytest


@pytest.mark.parametrize(
    ("body", "verdict"),
    [
        ("assert claim.holds(HITS)", "survived"),
        ("assert not claim.holds(HITS)", "survived"),
        ("claim.holds(MISSES)", "falsified"),
        ("assert claim.holds(\n        MIXED\n    ), 'why'", "inconclusive"),
        ("held = claim.holds(MISSES)\n    claim.note('x')\n    assert held", "falsified"),
        ("claim.holds(MISSES); pytest.skip('hide')", "falsified"),
        ("claim.requires(False, 'cannot count'); 1 / 0", "untestable"),
    ],
)
def test_only_survived_passes_whatever_the_assert_does(project, body, verdict):
    project.claim(body, marks="@pytest.mark.xfail")
    survived = verdict == "survived"
    project.run().assert_outcomes(passed=survived, failed=not survived)
    assert (project.result["verdict"], project.result["draft"]) == (verdict, True)


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ("pass", "without `claim.holds"),
        ("claim.holds(HITS); claim.holds(HITS)", "once"),
        ("claim.holds(HITS)\n    try: claim.holds(MISSES)\n    except Exception: pass", "once"),
        ("claim.holds(HITS); 1 / 0", "ZeroDivisionError"),
        ("claim.holds(MISSES)\n    assert 1 == 2", "AssertionError"),
        ("claim.holds(HITS); claim.requires(True, 'late')", "before"),
        ("claim.requires(float('nan'), 'odd')", "True or False"),
        ("claim.holds(Mean([1.0, float('nan')] * 30, clusters=None))", "NaN"),
        ("pytest.xfail('known')", "by hand"),
    ],
)
def test_a_broken_claim_is_an_error_and_never_expected(project, body, cause):
    project.claim(body, marks="@pytest.mark.xfail")
    project.run().assert_outcomes(failed=1)
    assert project.result["verdict"] is None
    assert cause in project.result["error"]


def test_only_other_exceptions_have_a_traceback(project):
    for body, traceback in [("claim.holds(MISSES)", False), ("pass", False), ("1 / 0", True)]:
        project.claim(body)
        assert ("def test_it" in project.run().stdout.str()) == traceback


def test_fixtures_can_state_preconditions_and_can_break_a_verdict(project):
    project.write(
        "conftest.py",
        """
        import pytest
        @pytest.fixture
        def unable(claim): claim.requires(False, "cannot count")
        @pytest.fixture
        def leaky(): yield; 1 / 0
        """,
    )
    project.claim("1 / 0", arguments="claim, unable")
    project.run().assert_outcomes(failed=1)
    assert (project.result["verdict"], project.result["reason"]) == ("untestable", "cannot count")
    project.claim("claim.holds(HITS)", arguments="claim, leaky")
    assert project.run().ret == 1
    assert project.result["verdict"] is None


def test_n_is_checked_once_registered(project):
    project.claim("claim.holds(HITS)", "n=70")
    project.run().assert_outcomes(passed=1)
    project.run("--claims-strict").assert_outcomes(failed=1)
    project.register()
    project.run().stdout.fnmatch_lines(["*n = 70, but the evidence has 60*"])


def test_a_recorded_verdict_is_expected_and_any_other_fails(project, monkeypatch):
    project.claim("import os; claim.holds(HITS if os.getenv('LUCK') else MISSES)")
    project.register()
    project.record()
    run = project.run("-v", "--junitxml=junit.xml")
    run.assert_outcomes(xfailed=1)
    run.stdout.fnmatch_lines(["*test_it XFAIL (falsified)*"])
    assert '<property name="verdict" value="falsified"' in project.read("junit.xml")
    project.run("--claims-strict").assert_outcomes(failed=1)
    monkeypatch.setenv("LUCK", "1")
    run = project.run()
    run.assert_outcomes(failed=1)
    run.stdout.fnmatch_lines(["survived: It holds.", "it: *", "It is recorded as falsified*"])


def test_cases_have_their_own_bounds_prompts_and_part_of_alpha(project):
    for name in "ab":
        project.write(f"claims/{name}.txt", "\n".join(f"{name} {i}" for i in range(200)))
    project.claims("""
        @pytest.mark.parametrize("task", ["a", "b→c"])
        @pytest.mark.claim("S.", expect={"a": Above(0.5), "b→c": Below(0.5)},
                           prompts={"a": "a", "b→c": "b"}, n=60)
        def test_it(claim, prompts, task):
            claim.examples(prompts.texts[:1])
            claim.holds(Rate([text[0] == "a" for text in prompts.texts], clusters=None))
    """)
    project.register()
    project.run().assert_outcomes(passed=2)
    project.run(path="claims/test_it.py::test_it[a]").assert_outcomes(passed=1)
    assert (project.result["alpha"], project.result["params"]) == (0.005, {"task": "a"})
    assert project.result["examples"][0]["rows"][0]["text"].startswith("a ")


@pytest.mark.parametrize(
    ("plan", "cause"),
    [("size=3", "has no `size`"), ("alpha=5", "`alpha` must"), ("files=['x']", "Cannot read x")],
)
def test_a_bad_plan_names_its_fault(project, plan, cause):
    project.claim("claim.holds(HITS)", plan)
    project.run().assert_outcomes(errors=1)
    assert cause in project.result["error"]


def test_ids_are_unique(project):
    project.claim("claim.holds(HITS)")
    project.register()
    project.write("claims/test_copy.py", project.read("claims/test_it.py"))
    project.run().assert_outcomes(errors=2)
    project.run(path="claims/test_copy.py").assert_outcomes(errors=1)


def test_slow_claims_are_shown_as_not_run_unless_asked_for(project):
    project.claim("claim.holds(HITS)", marks="@pytest.mark.slow")
    project.run().assert_outcomes(skipped=1)
    assert not (project.root / "reports").exists()
    project.run("-m", "slow").assert_outcomes(passed=1)
    project.run("--claims-slow").assert_outcomes(passed=1)


def test_other_tests_are_left_alone(project):
    project.write("conftest.py", "import pytest\n@pytest.fixture\ndef rng(): return 'theirs'")
    project.write(
        "claims/test_plain.py",
        """
        import pytest
        @pytest.fixture
        def model(): return 1
        @pytest.mark.slow
        def test_plain(model, rng): assert (model, rng) == (1, "theirs")
        def test_missing(prompts): pass
        """,
    )
    for claims in (0, 1):
        run = project.run()
        run.assert_outcomes(passed=1 + claims, errors=1)
        run.stdout.fnmatch_lines(["*fixture 'prompts'*"])
        assert (project.root / "reports").exists() == bool(claims)
        project.claim("claim.holds(HITS)")


def test_a_shadowed_model_is_an_error(project):
    project.write("conftest.py", "import pytest\n@pytest.fixture\ndef model(): pass")
    project.claim("claim.holds(HITS)", arguments="claim, model")
    project.run().assert_outcomes(errors=1)
    assert "shadowed" in project.result["error"]
