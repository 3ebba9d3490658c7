"""One lab's checks under otter-grader and nbgrader, which run them with no sandbox, queue or HTTP.

Each gets the lab's own checks.py as one test, called in the notebook's kernel. They are installed once, from PyPI, in
an environment of their own in Blocklab's cache.
"""

import json
import os
import shutil
import sqlite3
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import closing
from importlib.metadata import version
from pathlib import Path
from statistics import median

import nbformat
import platformdirs
from nbformat.v4 import new_code_cell, new_notebook
from sides import PAUSE_SECONDS, answers, ms, through_server, warm_server

from blocklab.catalog import Lab, load_labs

LAB = "attention"
ROUNDS = 3
RIVALS = {"otter-grader": "7.0.0", "nbgrader": "0.9.6"}
ENVIRONMENT = platformdirs.user_cache_path("blocklab") / "rivals"
KERNEL = {"kernelspec": {"name": "python3", "display_name": "Python 3", "language": "python"}}
TEST = """
def run_checks(answer):
    from pathlib import Path
    from blocklab.catalog import load_lab
    from blocklab.engine.trials import Check
    from blocklab.engine.trusted import Trusted, Widened
    from blocklab.lab.heavy import Run

    lab, checks = load_lab(Path({folder!r})), {{}}
    exec(lab.files["checks.py"], checks)
    learner, reference = Trusted(""), Widened(lab.solution)
    vars(learner.module).update(answer)
    for info in lab.checks:
        check = Check(info, checks[info.id], 1, lambda: reference, Run("cpu", {{}}))
        assert not any(check.run(number, learner).failure for number in range(info.trials))
"""

Grade = Callable[[str], bool]  # says whether a source got full marks


def install() -> None:
    shared = [f"{name}=={version(name).partition('+')[0]}" for name in ("torch", "numpy", "msgspec", "psutil")]
    wanted = [*shared, "ipykernel", *(f"{name}=={release}" for name, release in RIVALS.items())]
    if not (ENVIRONMENT / "bin/pip").exists():
        subprocess.run([sys.executable, "-m", "venv", ENVIRONMENT], check=True)
    subprocess.run([ENVIRONMENT / "bin/pip", "install", "-qq", *wanted], check=True)


def run(folder: Path, *command: str) -> None:
    paths = {
        "PATH": f"{ENVIRONMENT / 'bin'}:{os.defpath}",
        "PYTHONPATH": str(Path(__file__).resolve().parents[1] / "grader"),
    }
    done = subprocess.run(command, cwd=folder, env=paths | {"HOME": str(folder)}, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


def save(path: Path, *cells: nbformat.NotebookNode) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    nbformat.write(new_notebook(cells=list(cells), metadata=KERNEL), path)


def otter(folder: Path, lab: Lab) -> Grade:
    (folder / "tests").mkdir(parents=True)
    (folder / "tests/q1.py").write_text(
        "from otter.test_files import test_case\nOK_FORMAT = False\nname = 'q1'\n"
        + TEST.format(folder=str(lab.folder))
        + "@test_case(points=1)\ndef test_all(env):\n    run_checks(env)\n"
    )
    run(folder, "otter", "generate")

    def grade(source: str) -> bool:
        save(folder / "answer.ipynb", new_code_cell(source))
        run(folder, "otter", "run", "--no-logo", "-a", "autograder.zip", "answer.ipynb")
        return sum(test.get("score", 0) for test in json.loads((folder / "results.json").read_text())["tests"]) == 1

    return grade


def nbgrader(folder: Path, lab: Lab) -> Grade:
    def cells(source: str) -> list[nbformat.NotebookNode]:
        common = {"schema_version": 3, "task": False}
        answer = {**common, "grade_id": "answer", "solution": True, "grade": False, "locked": False}
        test = {**common, "grade_id": "test", "solution": False, "grade": True, "locked": True, "points": 1}
        code = TEST.format(folder=str(lab.folder)) + "run_checks(globals())"
        return [new_code_cell(source, metadata={"nbgrader": answer}), new_code_cell(code, metadata={"nbgrader": test})]

    save(folder / "source/lab/lab.ipynb", *cells(lab.starter))
    run(folder, "nbgrader", "generate_assignment", "lab")

    def grade(source: str) -> bool:
        shutil.rmtree(folder / "autograded", ignore_errors=True)
        save(folder / "submitted/learner/lab/lab.ipynb", *cells(source))
        run(folder, "nbgrader", "autograde", "lab")
        with closing(sqlite3.connect(folder / "gradebook.db")) as db:
            return bool(db.execute("SELECT sum(auto_score) FROM grade").fetchone() == (1,))

    return grade


def measure() -> list[tuple[str, str]]:
    install()
    lab, rows = load_labs()[LAB], []
    with (
        tempfile.TemporaryDirectory() as folder,
        warm_server() as (server, _),
        server.client(server.add_user("benchmark").token) as client,
    ):
        for (name, release), prepare in zip(RIVALS.items(), (otter, nbgrader), strict=True):
            grade, files = prepare(Path(folder, name), lab), answers(lab, right=True)
            assert not grade(next(answers(lab, right=False))), f"{name} is not running the checks"
            theirs, ours = [], []
            for _ in range(ROUNDS):
                source, began = next(files), time.perf_counter()
                assert grade(source), f"{name} failed a right answer"
                theirs.append(time.perf_counter() - began)
                time.sleep(PAUSE_SECONDS)
                ours.append(through_server(client, lab, source, right=True))
            figure = f"{ms(median(ours))} ms, beside {median(theirs):.1f} s: {median(theirs) / median(ours):.0f}x"
            rows.append((f"The checks of `{LAB}`, beside {name} {release}", figure))
    return rows
