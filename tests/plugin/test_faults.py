"""Faults that need real processes: a kill, two runs at once, a dead hub, a remote worker."""

import signal
import socket
import subprocess
import sys

import pytest

from pytest_claims.cli import main
from tests.plugin.conftest import PLUGINS

REPORTS = ("claims.json", "claims.md", "claims.html")


def start(project, *arguments):
    command = [sys.executable, "-m", "pytest", project.root / "claims", *PLUGINS, *arguments]
    return subprocess.Popen(
        command, cwd=project.root, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
    )


def finish(process):
    output, _ = process.communicate(timeout=120)
    return process.returncode, output


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def two_claims(project):
    project.claims("""
        @pytest.mark.claim("It wins.", expect=Above(0.5), n=60)
        def test_wins(claim):
            assert claim.holds(HITS)

        @pytest.mark.claim("It loses.", expect=Above(0.5), n=60)
        def test_loses(claim):
            assert claim.holds(MISSES)
    """)


def verdicts(project):
    return {result["claim"]: result["verdict"] for result in project.report["results"]}


def test_a_killed_run_loses_nothing(project, monkeypatch):
    project.claim("import os; os.kill(os.getpid(), int(os.getenv('SIGNAL', 0))); claim.holds(HITS)")
    project.register()
    project.record()
    kept = ["claims/claims.lock", "claims/verdicts.json", *(f"reports/{name}" for name in REPORTS)]
    before = [project.read(name) for name in kept]
    with monkeypatch.context() as patch:
        patch.setenv("SIGNAL", str(int(signal.SIGKILL)))
        assert finish(start(project))[0] == -signal.SIGKILL
    assert [project.read(name) for name in kept] == before
    assert project.run().ret == 0


def test_two_runs_at_once_lose_nothing(project):
    two_claims(project)
    registering = [start(project, "--claims-register", "-k", name) for name in ("wins", "loses")]
    assert [finish(each)[0] for each in registering] == [0, 0]
    assert set(project.lock) == {"wins", "loses"}
    running = [start(project) for _ in range(2)]
    assert [finish(each)[0] for each in running] == [1, 1]
    assert verdicts(project) == {"wins": "survived", "loses": "falsified"}
    assert main(["verify", "reports/claims.json"]) == 0


def test_with_the_hub_cut_off_a_fetched_model_works_and_another_is_an_error(project, monkeypatch):
    from huggingface_hub import constants

    from pytest_claims.models import Model

    Model.load("openai-community/gpt2").next_token("Fetch it")
    monkeypatch.setenv("HF_HUB_CACHE", constants.HF_HUB_CACHE)  # pytester has moved HOME
    monkeypatch.setenv("HF_ENDPOINT", f"http://127.0.0.1:{free_port()}")
    project.claim("model.next_token('Hi'); claim.holds(HITS)", "twin=False", "claim, model")
    models = ["--claims-model=openai-community/gpt2", "--claims-model=never/fetched"]
    status, output = finish(start(project, *models))
    fetched, missing = project.report["results"]
    assert (status, fetched["verdict"], missing["verdict"]) == (1, "survived", None)
    assert "Model never/fetched is missing" in output
    assert "Traceback" not in output


@pytest.fixture
def socket_worker(project, tmp_path):
    address = f"127.0.0.1:{free_port()}"
    command = [sys.executable, "-um", "execnet.script.socketserver", address]
    with subprocess.Popen(command, cwd=tmp_path, stdout=subprocess.PIPE) as server:
        server.stdout.readline()  # it is listening
        yield f"socket={address}//chdir={tmp_path}"
        server.kill()


def test_a_worker_behind_a_socket_gives_the_same_verdicts(project, socket_worker):
    two_claims(project)
    project.register()
    status, output = finish(
        start(project, "--dist=loadgroup", "--rsyncdir=.", "--tx", socket_worker)
    )
    assert status == 1, output
    assert verdicts(project) == {"wins": "survived", "loses": "falsified"}
    assert project.report["run"]["complete"]
    assert main(["verify", "reports/claims.json"]) == 0
