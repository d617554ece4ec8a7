import html
import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from sample_runs import AWKWARD, GPT2, SMOL, awkward_run, result, run_of

from pytest_claims.errors import ClaimsError
from pytest_claims.report.page import write_page
from pytest_claims.results import Verdict

PHONE, DESKTOP = 360, 1280
SHOWN = AWKWARD.replace("\x1b", "\\x1b")
FRAMES = """
<pre id="seen"></pre>
<script>
const seen = {};
onmessage = ({data}) => {
  seen[data[0]] = data[1];
  document.getElementById("seen").textContent = JSON.stringify(seen);
};
</script>
"""


def report(nodeid, when="call", outcome="passed", log=None, **extra):
    return pytest.TestReport(nodeid, ("", 0, ""), {}, outcome, log, when, **extra)


def phases(nodeid, **call):
    return [report(nodeid, "setup"), report(nodeid, **call), report(nodeid, "teardown")]


@pytest.fixture(scope="module")
def seen(tmp_path_factory):
    """What a reader sees in Chromium, by the width of the screen."""
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    if chromium is None:
        pytest.skip("Chromium is not on PATH")
    folder = tmp_path_factory.mktemp("browser")
    run = awkward_run()
    run.results.extend(
        [
            result("dead", verdict=Verdict.FALSIFIED, rerun="long" * 100),
            result("pair", f"{GPT2} + {SMOL}"),
            result("pair", f"{GPT2} + {SMOL}", Verdict.VACUOUS, twin=True),
            result("own", None, draft=True),
        ]
    )
    extras = [{"format_type": "html", "content": "<s>extra</s>", "extension": None}]
    reports = [
        *phases("t::effect[<s>]", extras=extras),
        *phases("t::dead", outcome="skipped", log="<s>log</s>", wasxfail="recorded"),
        report("t::crashed", "???", "failed", "worker crashed"),
        report("t::interrupted"),
        pytest.CollectReport("bad.py", "failed", "SyntaxError", []),
    ]
    page = folder / "claims.html"
    verdicts = {"t::effect[<s>]": run.results[0], "t::dead": run.results[2]}
    write_page(page, run, reports, verdicts, root=folder)
    probe = Path(__file__).with_name("probe.js").read_text()
    probed = page.read_text("utf-8").replace("</head>", f"<script>{probe}</script></head>", 1)
    page.write_text(probed, "utf-8")
    frames = [f'<iframe src="claims.html" width="{width}"></iframe>' for width in (PHONE, DESKTOP)]
    (folder / "frames.html").write_text(FRAMES + "".join(frames))
    flags = [
        *("--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"),
        *("--disable-background-networking", "--disable-component-update"),
        *(["--no-sandbox"] if os.geteuid() == 0 else []),
        f"--user-data-dir={folder / 'profile'}",
        *("--virtual-time-budget=5000", "--dump-dom", (folder / "frames.html").as_uri()),
    ]
    dom = subprocess.check_output([chromium, *flags], encoding="utf-8", timeout=120)
    views = json.loads(html.unescape(re.search('id="seen">(.*?)</pre>', dom)[1]))
    return {int(width): view for width, view in views.items()}


@pytest.mark.parametrize("width", [PHONE, DESKTOP])
def test_the_page_opens_on_the_grid_and_fits_the_screen(seen, width):
    view = seen[width]
    assert view["problems"] == []
    assert view["tops"] == sorted(view["tops"])
    assert view["tops"][1] < 1000
    assert (view["cardsWhenClosed"], view["cardsWhenOpen"]) == (0, 5)
    assert view["overflow"] <= 0


def test_filters_show_the_rows_with_that_verdict(seen):
    *filtered, everything = seen[DESKTOP]["filtered"]
    assert filtered == [["claim-dead"], ["claim-pair"], ["claim-broken"]]
    assert len(everything) == 5


def test_users_text_stays_text(seen):
    view = seen[DESKTOP]
    assert view["injected"] == 0
    assert [selector for selector, texts in view["texts"].items() if SHOWN not in texts] == []
    assert SHOWN.replace("\n", "\\n") in view["environment"]


def test_the_page_needs_no_network(seen):
    assert [link for link in seen[DESKTOP]["links"] if link and not link.startswith("data:")] == []
    [width] = seen[DESKTOP]["imageWidths"]
    assert width > 0


def test_no_test_vanishes_from_the_table(seen):
    assert sorted(seen[DESKTOP]["tests"]) == [
        ["Error", "", "bad.py::collect"],
        ["Error", "", "t::crashed::teardown"],
        ["Passed", "", "t::interrupted"],
        ["Passed", "survived", "t::effect[<s>]"],
        ["XFailed", "falsified", "t::dead"],
    ]


def page_data(page):
    return json.loads(html.unescape(re.search('data-jsonblob="(.*?)"', page.read_text())[1]))


def test_no_claims_make_no_folder(tmp_path):
    write_page(tmp_path / "reports/claims.html", run_of(), phases("t::plain"), {}, root=tmp_path)
    assert list(tmp_path.iterdir()) == []


def test_a_failed_write_leaves_the_last_page(tmp_path, monkeypatch):
    def fill_the_disk(descriptor):
        raise OSError(28, "No space left on device")

    page = tmp_path / "claims.html"
    page.write_text("last")
    monkeypatch.setattr(os, "fsync", fill_the_disk)
    with pytest.raises(ClaimsError, match="No space"):
        write_page(page, run_of(result()), [], {}, root=tmp_path)
    assert [(path, path.read_text()) for path in tmp_path.iterdir()] == [(page, "last")]


def test_the_page_names_no_folder_of_the_machine_and_no_host(tmp_path):
    root, models = tmp_path / "project", [f"/mounted/runs/{name}/final" for name in "ab"]
    log = f"{root}/claims/test_a.py, {sys.prefix}/lib/x.py, {Path.home()}/.cache, /usr/lib/y.so"
    results = [result(model=model, rerun=f"--claims-model={model}") for model in models]
    results.append(result("broken", verdict=None, error=log))
    reports = phases(f"t::a[case-{models[0]}]", outcome="failed", log=log)
    page = root / "claims.html"
    write_page(page, run_of(*results, models=dict.fromkeys(models, "r")), reports, {}, root=root)
    text = page.read_text("utf-8")
    for private in (tmp_path, sys.prefix, f"{Path.home()}/.cache", "/mounted", "/usr", "://"):
        assert str(private) not in text
    assert "./claims/test_a.py" in text
    assert "<div>…/a/final</div><div>…/b/final</div>" in text


def test_a_nan_in_the_environment_leaves_valid_json(tmp_path):
    run = run_of(result(), load=float("nan"), versions={"odd": float("nan")})
    write_page(tmp_path / "claims.html", run, [], {}, root=tmp_path)
    json.dumps(page_data(tmp_path / "claims.html"), allow_nan=False)


def test_a_users_own_html_report_and_hooks_are_left_alone(tmp_path):
    (tmp_path / "conftest.py").write_text(
        """
import pytest
from pytest_claims.report.page import write_page
from pytest_claims.results import Result, Run

reports = []

def pytest_runtest_logreport(report):
    reports.append(report)

def pytest_html_report_title(report):
    report.title = "Their title"

@pytest.hookimpl(tryfirst=True)
def pytest_sessionfinish(session):
    root = session.config.rootpath
    write_page(root / "claims.html", Run({}, {}, [Result("a", None)]), reports, {}, root=root)
"""
    )
    (tmp_path / "test_it.py").write_text(
        """
def test_it(subtests):
    for index in range(2):
        with subtests.test(index=index):
            assert False
"""
    )
    command = [sys.executable, "-m", "pytest", "--disable-plugin-autoload", "--html=own.html"]
    plugins = ["-p", "pytest_html.plugin", "-p", "pytest_metadata.plugin"]
    subprocess.run([*command, *plugins], cwd=tmp_path, capture_output=True, check=False)
    own, ours = ((tmp_path / name).read_text("utf-8") for name in ("own.html", "claims.html"))
    assert ("Their title" in own, "Verdict" in own) == (True, False)
    assert ("Their title" in ours, "Verdict" in ours) == (False, True)
    assert len(page_data(tmp_path / "claims.html")["tests"]) == 3
