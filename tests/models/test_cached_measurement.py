"""A user's function is measured again when anything that it uses changes, and only then."""

import importlib
import sys

import numpy as np
import pytest

from pytest_claims.errors import ClaimsError
from pytest_claims.models import Head, Model, cached_measurement
from pytest_claims.prompts import Prompts

HEADER = """
import functools, json, os
from pathlib import Path
import numpy as np, torch
from pytest_claims.models import cached_measurement
"""
METHOD = """
@cached_measurement
def measure(model, *arguments):
    print("ran")
    return np.array([{}])
"""


def method(value, before="", decorator=""):
    return HEADER + before + METHOD.format(value).replace("def measure", decorator + "def measure")


@pytest.fixture
def model(tiny_folder, tmp_path):
    return Model.load(tiny_folder("gpt2"), cache=tmp_path / "cache")


@pytest.fixture
def imported(tmp_path, monkeypatch):
    """Write files, and import `own_method` as a new process would."""
    for folder in ("claims", "elsewhere"):
        monkeypatch.syspath_prepend(tmp_path / folder)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)

    def forget():
        for name in [name for name in sys.modules if name.startswith("own_")]:
            del sys.modules[name]

    def load(files):
        for name, text in files.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(text)
        forget()
        importlib.invalidate_caches()
        return importlib.import_module("own_method")

    yield load
    forget()


def one_file(*parts, **named):
    return {"claims/own_method.py": method(*parts, **named)}


HELPER = {"elsewhere/own_helper.py": "def value():\n    return VALUE"}
WAYS = {
    "its body": one_file("VALUE"),
    "under no_grad": one_file("VALUE", decorator="@torch.no_grad()\n"),
    "a constant": one_file("K", "K = VALUE"),
    "a default": one_file("value()", "def value(k=VALUE):\n    return k"),
    "a partial": one_file("value()", "value = functools.partial(abs, VALUE)"),
    "a method": one_file("Own().value()", "class Own:\n    def value(self):\n        return VALUE"),
    "a helper in another folder": one_file("value()", "from own_helper import value") | HELPER,
    "a helper imported by name": one_file("__import__('own_helper').value()") | HELPER,
    "a helper in a package": one_file("own_tools.deep.value()", "import own_tools.deep")
    | {"elsewhere/own_tools/deep.py": HELPER["elsewhere/own_helper.py"]},
    "a file that it opens": one_file("json.loads(Path(__file__).with_name('k.json').read_text())")
    | {"claims/k.json": "VALUE"},
    "a file that its module opens": one_file(
        "K", "K = int(Path(__file__).with_name('k.txt').read_text())"
    )
    | {"claims/k.txt": "VALUE"},
}


@pytest.mark.parametrize("way", WAYS)
def test_an_edit_is_measured_again(model, imported, capsys, way):
    for value in (1, 1, 22):
        files = {name: text.replace("VALUE", str(value)) for name, text in WAYS[way].items()}
        assert imported(files).measure(model) == [value]
    assert capsys.readouterr().out.count("ran") == 2


def test_a_value_that_changes_while_the_program_runs(model, imported, monkeypatch):
    own = imported(one_file("K['k'] + int(os.environ['OWN_K'])", "K = {'k': 1}"))
    monkeypatch.setenv("OWN_K", "10")
    assert own.measure(model) == [11]
    own.K["k"] = 2
    assert own.measure(model) == [12]
    monkeypatch.setenv("OWN_K", "20")
    assert own.measure(model) == [22]


def test_code_that_it_does_not_reach_may_change(model, imported, capsys):
    for unrelated in ("", "def other():\n    return 5"):
        imported(one_file("1", unrelated)).measure(model)
    assert capsys.readouterr().out.count("ran") == 1


def test_each_model_and_argument_has_an_entry(model, imported, capsys):
    measure = imported(one_file("1")).measure
    arguments = [1, 1.0, True, "1", [1], (1,), {Head(0, 1): 1}, {Head(1, 0): 1}, np.ones(1), abs]
    for _ in range(2):
        measure(model.untrained())
        for argument in arguments:
            measure(model, argument)
    assert capsys.readouterr().out.count("ran") == len(arguments) + 1


def test_a_second_model_is_known_by_its_weights(model, imported, capsys):
    measure = imported(one_file("arguments[0].residuals(['a']).sum()")).measure
    others = [model, model.untrained(0), model.untrained(1)]
    expected = [other.residuals(["a"]).sum() for other in others]
    assert [measure(model, other)[0] for other in others * 2] == expected * 2
    assert capsys.readouterr().out.count("ran") == len(set(expected)) == 3


def test_equal_prompts_with_other_others_are_another_argument(model, imported):
    measure = imported(one_file("len(arguments[0].others(1).texts[0])")).measure
    drawn = Prompts(["x" * length for length in range(1, 60)]).draw(5, seed=0, draft=False)
    moved = drawn._with(drawn._rows, drawn.draw(1, seed=1, draft=False)._draw)
    assert moved.texts == drawn.texts
    lengths = [len(each.others(1).texts[0]) for each in (drawn, moved)]
    assert lengths[0] != lengths[1]
    assert [measure(model, each)[0] for each in (drawn, moved)] == lengths


def test_a_generator_is_refused_since_a_hit_would_not_advance_it(model, imported):
    with pytest.raises(ClaimsError, match="Pass a seed"):
        imported(one_file("arguments[0].normal()")).measure(model, np.random.default_rng(0))


def test_a_closure_cannot_be_a_cached_measurement():
    with pytest.raises(ClaimsError, match="top level"):
        cached_measurement(lambda model: model.residuals("one"))


def test_a_model_under_its_chat_template_has_entries_of_its_own(tiny_folder, tmp_path, imported):
    measure = imported(one_file("len(model.tokens(['a'])[0])")).measure
    plain, chat = (
        Model.load(tiny_folder("gpt2"), cache=tmp_path, chat=each) for each in (False, True)
    )
    assert measure(plain) == 1 < measure(chat)
