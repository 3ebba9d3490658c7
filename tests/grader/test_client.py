"""The learner's side with no server: notebooks as they are handed out and as they are run, addresses, and watching."""

import ast
import json
import re
import signal
import subprocess
import sys

import nbformat
import pytest
from hypothesis import given
from hypothesis import strategies as st

from blocklab import handouts
from blocklab.catalog import load_labs
from blocklab.client import Trouble, logins, session
from blocklab.intake import read_submission
from blocklab.text import LANGUAGES, locale_language

LABS = load_labs()
ORIGIN = handouts.Origin("https://course.example.edu", "https://course.example.edu/blocklab.whl")


@pytest.mark.parametrize("lab", [lab for lab in LABS.values() if lab.manifest.language == "python"], ids=lambda x: x.id)
def test_a_notebook_holds_the_task_and_exactly_the_starters_code(lab):
    for language, origin in zip(LANGUAGES, (ORIGIN, None), strict=True):
        text = handouts.notebook(lab, language, origin)
        nbformat.validate(notebook := nbformat.reads(text, as_version=4))
        assert not re.search(r"(?m)\{ #|^\?\?\? |\]\((?!http)[^)]*(\.md|#)", notebook.cells[0].source)
        assert "<details>" in notebook.cells[0].source
        assert re.findall(r"pip install.*", "\n".join(cell.source for cell in notebook.cells[1:])) == (
            [f'pip install -q "{ORIGIN.package}"'] if origin else []
        )
        code = [cell.source for cell in notebook.cells if cell.cell_type == "code"]
        for source in (read_submission(lab, "lab.ipynb", text.encode()), session.program(code)):
            assert definitions(source) == definitions(lab.starter)
            assert "open_lab" not in ast.unparse(ast.parse(source))


def definitions(source):
    return [ast.dump(node) for node in ast.parse(source).body if isinstance(node, ast.FunctionDef | ast.ClassDef)]


@pytest.mark.parametrize(
    ("history", "kept"),
    [
        (["def f(): return 1", "def f(): return 2"], [1]),
        (["def f(): return 1", "def f(): return 2", "def f(): return 1"], [0]),
        (["import math", "import pandas", "def f(x): return math.pi", "x = train()", "f(x)"], [0, 2]),
        (["def f(): return N", "N = 1", "N = 2", "N += 1"], [0, 2, 3]),
        (["N = 1", "def f(n=N): return n", "N = 2"], [0, 1]),
        (["class A: pass", "A.size = 3", "T = []", "T.append(1)", "def f(): return T"], [0, 1, 2, 3, 4]),
        (["from math import *", "def f(): return pi", "def f(:"], [0, 1]),
        (["def f(): raise NotImplementedError", "f = lambda: 1"], [1]),
        (["def old(): pass\nwhile True: old()", "def f(): pass\nx = f()\nprint(x)"], [0, 1]),
        (["T = {}", "for i in (1, 2): T[i] = i", "a = 1; b = 2", "def f(): return T, b"], [0, 1, 2, 3]),
        (["import os.path", "import os.errno", "def f(): return os"], [0, 1, 2]),
        (["import torch", "x = 1"], []),
    ],
)
def test_what_is_graded_is_what_the_kernel_holds(history, kept):
    assert list(filter(None, session.program(history).split("\n"))) == [history[n].split("\n")[0] for n in kept]


NAME = st.sampled_from("abc")
STATEMENT = st.one_of(
    st.builds("{} = {}".format, NAME, st.integers(0, 9)),
    st.builds("{} = {} + 1".format, NAME, NAME),
    st.builds("{} += {}".format, NAME, NAME),
    st.builds("if {} % 2: {} = 7".format, NAME, NAME),
    st.builds("def {}(n={}): return n, {}".format, st.sampled_from("fg"), NAME, NAME),
)


@given(st.lists(st.lists(STATEMENT, min_size=1, max_size=3).map("\n".join), max_size=8))
def test_the_program_answers_as_the_kernel_does(cells):
    history, kernel, graded = ["a = b = c = 0", *cells], {}, {}
    for cell in history:
        exec(cell, kernel)
    exec(session.program(history), graded)
    assert {name: graded[name]() for name in "fg" if name in graded} == {n: kernel[n]() for n in "fg" if n in kernel}


@pytest.mark.parametrize(
    ("typed", "server"),
    [
        (" HTTPS://Course.Example.edu:443/en/labs/gpt/?x=1#y\n", "https://course.example.edu"),
        ("course.example.edu", "https://course.example.edu"),
        ("localhost:8000", "http://localhost:8000"),
        ("http://[::1]:8000/", "http://[::1]:8000"),
    ],
)
def test_an_address_as_it_is_pasted(typed, server):
    assert logins.origin(typed) == server


@pytest.mark.parametrize("typed", ["", "ftp://a", "http://a:b", "https://a@b", 'http://a";x', "http://[", "a b"])
def test_what_is_no_address_is_refused(typed):
    with pytest.raises(Trouble, match="not a server's address"):
        logins.origin(typed)


@pytest.mark.parametrize(
    ("variables", "language"),
    [
        ({"LANG": "zh_CN.UTF-8"}, "zh"),
        ({"LANG": "en_GB.UTF-8", "LC_MESSAGES": "zh_TW"}, "zh"),
        ({"LANG": "zh_CN.UTF-8", "LC_ALL": "C"}, "en"),
    ],
)
def test_the_language_follows_the_locale(monkeypatch, variables, language):
    for name in ("LC_ALL", "LC_MESSAGES", "LANG"):
        monkeypatch.setenv(name, variables.get(name, ""))
    assert locale_language() == language


def test_watch_checks_each_save_however_the_editor_makes_it(tmp_path):
    lab, file = LABS["residual-stream"], tmp_path / "solution.py"
    file.write_text(lab.starter)
    command = [sys.executable, "-m", "blocklab", "check", lab.id, "--watch", "--json", "--lang", "en"]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    # A job that a shell put in the background would hand on its deafness to Ctrl-C.
    with subprocess.Popen(
        command, cwd=tmp_path, **pipes, preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)
    ) as watch:

        def until(words):
            return next(line for line in watch.stdout if words in line)

        try:
            assert json.loads(until('"score"'))["score"] == 0
            file.rename(tmp_path / "solution.py~")
            (tmp_path / ".new").write_text(lab.solution)
            (tmp_path / ".new").replace(file)
            assert json.loads(until('"score"'))["score"] == lab.max_score
            file.write_text("")
            until("The file is empty")
            file.write_text(lab.mistakes["stale_residual"].apply(lab.solution))
            assert "stale_residual" in until('"score"')
        finally:
            watch.send_signal(signal.SIGINT)
        assert "Traceback" not in watch.stdout.read()
