"""These tests check which changes to a function make new calls, and which do not."""

import importlib
import subprocess
import sys
import threading

import pytest

from evalcluster.functions.revision import revision_of_name, revision_of_value
from evalcluster.items import Item
from evalcluster.keys import digest
from tests.support import ROOT, metric

APP = """
    import functools, fn_limits
    from fn_words import WORDS, UNUSED

    LENGTH = 10
    WEIGHTS = {"a": 1}
    WEIGHTS["b"] = 2

    class Counter:
        step = 1

    def helper(text):
        return Counter.step + fn_limits.most

    @functools.cache
    def judge(response):
        return helper(response) > LENGTH + len(WORDS) + len(WEIGHTS)

    def unrelated():
        return "unrelated"
"""
SOURCES = {"": APP, "fn_words": "WORDS = ['x']\nUNUSED = 0", "fn_limits": "most = 5\nleast = 3"}


def revision(project, old="", new=""):
    for module, source in SOURCES.items():
        project.write(source.replace(old, new), module)
    return revision_of_name(importlib.import_module(project.module), "judge")


def test_a_revision_follows_the_source_that_the_function_uses_and_no_other(project):
    first = revision(project)
    for used in ("LENGTH = 10", '["b"] = 2', "step = 1", "most = 5", "len(WEIGHTS)", "['x']"):
        assert revision(project, used, f"{used} * 2") != first, used
    for unused in ('"unrelated"', "UNUSED = 0", "least = 3"):
        assert revision(project, unused, f"{unused} * 2") == first, unused
    assert revision(project, ", UNUSED", "") == first


def test_running_code_that_is_not_its_file_shares_no_calls_with_that_file(project):
    edit = ("Counter.step +", "Counter.step -")
    edited, original = revision(project, *edit), revision(project)
    for is_known in (True, False):
        project.write(APP)
        module = importlib.import_module(project.module)
        if is_known:
            revision_of_name(module, "judge")
        file = project.folder / f"{project.module}.py"
        file.write_text(file.read_text().replace(*edit))
        assert revision_of_name(module, "judge") != edited
    revision(project)
    module = sys.modules[project.module]
    module.LENGTH = 11
    assert revision_of_name(module, "judge") != original


NOTEBOOK = """
import dataclasses, functools, re
import numpy as np, pydantic
LIMIT, WORDS, WEIGHTS, PATTERN = 3, {"a", "b", "c"}, np.array([1, 2]), re.compile("x")

class Verdict(pydantic.BaseModel):
    reason: str = "none"

@functools.cache
def helper(text):
    return len(text) + 100

@dataclasses.dataclass
class Scorer:
    bias: int
    def __call__(self, response):
        return self.bias + 200

def make(depth):
    def inner(response):
        return depth and inner(response)
    return inner

parts = [Scorer(7), functools.partial(max, 8), make(9), Scorer(10).__call__]
judge = lambda response, k=11: (LIMIT, WORDS, WEIGHTS, PATTERN, Verdict, helper, parts)
"""


def in_notebook(source):
    cells = {"__name__": "__main__"}
    exec(source, cells)
    return revision_of_value(cells["judge"])


@pytest.mark.parametrize(
    "change",
    ["= 3>= 4", '"c">"d"', "1, 2>1, 3", '"x">"y"', '"none">"some"', "100>101", "200>201"]
    + [f"{n}>{n}0" for n in ("(7", ", 8", "(9", "(10", "=11")],
)
def test_a_function_without_a_module_is_known_by_all_that_it_holds(change):
    assert in_notebook(NOTEBOOK.replace(*change.split(">"))) != in_notebook(NOTEBOOK)


def test_a_script_has_the_same_revision_in_every_process():
    show = "from evalcluster.functions.revision import *\nprint(revision_of_value(judge))"
    [printed] = {
        subprocess.check_output(
            [sys.executable, "-c", NOTEBOOK + show],
            env={"PYTHONHASHSEED": seed, "PYTHONPATH": str(ROOT)},
        )
        for seed in "12"
    }
    assert printed.startswith(b"value-")


def test_two_closures_under_one_name_share_no_calls(project, capsys):
    def make(word, lock=None):
        return lambda response: word in response or bool(lock and lock.locked())

    assert metric(project.run(make("good")), "accuracy").value == 1
    assert metric(project.run(make("poor", threading.Lock())), "accuracy").value == 0
    assert "will not be reused after this process" in " ".join(capsys.readouterr().out.split())
    locked = [make("x", threading.Lock()) for _ in range(2)]
    assert len({revision_of_value(function) for function in locked * 2}) == 2


def test_an_item_without_further_columns_keeps_the_hash_that_identifies_its_runs():
    item, later = Item(id="1", prompt="p"), ("columns", "draw_chance", "textless")
    assert digest(item) == digest({k: v for k, v in vars(item).items() if k not in later})
    assert digest(item) != digest(Item(id="1", prompt="p", columns={"a": "1"}))
