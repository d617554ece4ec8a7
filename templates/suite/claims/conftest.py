"""Lets the suite live in another project: it runs only when asked for, and finds `fixtures`."""

import sys
from pathlib import Path

CLAIMS = Path(__file__).resolve().parent


def pytest_configure(config):
    if _asked_for(config):
        sys.path.insert(0, str(CLAIMS.parent))


def pytest_ignore_collect(config):
    return None if _asked_for(config) else True


def _asked_for(config):
    named = [config.invocation_params.dir / each.partition("::")[0] for each in config.args]
    listed = [config.rootpath / each for each in config.getini("testpaths")]
    return any(path.resolve().is_relative_to(CLAIMS) for path in named + listed)
