"""Warm sandboxes, and small labs made on the spot."""

import textwrap

import pytest

from blocklab.catalog import load_lab
from blocklab.grading import Grader
from blocklab.kit import kit_files, write_missing
from blocklab.sandbox import choose_launcher

C_HEADER = "int attempt(void);\nint other(void);\n"
C_GLUE = """
#include "driver.h"
static double call(void *function, Argument *arguments) { return ((int (*)(void))function)(); }
const Glue GLUE[] = {{"attempt", call}, {"other", call}, {0}};
"""
TWO_CHECKS = """
from blocklab.lab import check, same

@check(trials=1)
def first(learner):
    same(learner.attempt(), 1)

@check(trials=1)
def second(learner):
    same(learner.other(), 2)
"""
OTHER = {"python": "\n\ndef other():\n    return 2\n", "c": "\nint other(void) { return 2; }\n"}
SOLUTION = {"python": "def attempt():\n    return 1\n", "c": "int attempt(void) { return 1; }\n"}


@pytest.fixture(scope="session")
def docker_grader():
    with Grader(choose_launcher("docker")) as grader:
        yield grader


@pytest.fixture(scope="session")
def bubblewrap_grader():
    with Grader(choose_launcher("bubblewrap")) as grader:
        yield grader


@pytest.fixture(params=["docker", "bubblewrap"])
def grader(request):
    return request.getfixturevalue(f"{request.param}_grader")


def write_lab(folder, checks=TWO_CHECKS, solution=None, language="python", functions=("attempt", "other"), **more):
    """A lab in `folder`. `more` may hold `manifest` (further lines), `mistakes`, `starter` and `variant`."""
    suffix = "py" if language == "python" else "c"
    files = {
        "lab.toml": f'language = "{language}"\nchapter = 1\ntitle.en = "A"\ntitle.zh = "甲"\n'
        f"functions = {list(functions)}\n{more.get('manifest', '')}",
        "checks.py": checks,
        f"solution.{suffix}": solution or SOLUTION[language] + OTHER[language],
        f"starter.{suffix}": more.get("starter", "\n"),
        "task.md": "# Task\n",
        "mistakes.toml": more.get("mistakes", ""),
    }
    if "variant" in more:
        files[f"variants/other.{suffix}"] = more["variant"]
    if language == "c":
        files |= {"framework/student.h": C_HEADER, "glue.c": C_GLUE}
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(textwrap.dedent(text), "utf-8")
    return load_lab(folder)


def attempt(grader, lab, source):
    """The report on a file whose `attempt` is this source and whose `other` is right."""
    return grader.grade(lab, textwrap.dedent(source).lstrip("\n") + OTHER[lab.manifest.language], seed=1)


def messages(report):
    return "\n".join(check.message.en for check in report.checks if check.message)


def write_kit(lab, folder):
    write_missing({name: text.encode() for name, text in kit_files(lab, "en").items()}, folder)
