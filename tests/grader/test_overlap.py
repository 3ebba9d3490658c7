"""Overlapping a stateless lab's trials makes its report come sooner, and changes nothing in it."""

import dataclasses
import random

import pytest
from msgspec import structs
from sandboxes import write_lab

from blocklab.catalog import LabError, load_labs
from blocklab.grading import Grader
from blocklab.sandbox.plain import Plain

STATELESS = [lab for lab in load_labs().values() if lab.manifest.stateless]
MANIFEST = "stateless = true\nlimits = { check_seconds = 1, memory_mb = 200 }\n"
CHECKS = """
import torch
from blocklab.lab import check, pick, randn, same

@check(trials=3)
def before(learner):
    for x in (1, 2):
        same(learner.other(x), x)

@check(trials=3)
def middle(learner):
    x = randn("T")
    same(learner.other(x), x)
    same(learner.attempt(x, torch.sin)[:], x.sin())

@check(trials=20)
def after(learner):
    same(learner.other(3), 3)

@check(trials=1, needs=["middle"])
def last(learner):
    same(learner.other(4), 4)
"""
SOURCE = """import os, time, torch
def attempt(x, f):
    {}
    return f(x)
def other(x):
    return x
"""
SOLUTION = SOURCE.format("pass")
# What `attempt` does first, and whether it passes.
CONDUCT = {
    "nothing": ("pass", True),
    "prints": ("print(len(x))", True),
    "is slow, but within the limit": ("time.sleep(0.15)", True),
    "is too slow in all": ("time.sleep(0.6)", False),
    "loops": ("while True: pass", False),
    "exits": ("os._exit(3)", False),
    "crashes": ("os.abort()", False),
    "raises": ("raise KeyError(7)", False),
    "is wrong, and prints": ("print(x := x + 1)", False),
    "takes too much memory": ("torch.ones(10**9)", False),
    "trips the check up": ("return 5", False),
}


def in_turn(lab):
    return dataclasses.replace(lab, manifest=structs.replace(lab.manifest, stateless=False))


@pytest.fixture
def lab(tmp_path):
    return write_lab(tmp_path, CHECKS, SOLUTION, manifest=MANIFEST)


@pytest.mark.parametrize("conduct", CONDUCT)
def test_whatever_one_function_does_stays_with_its_own_check(bubblewrap_grader, lab, conduct):
    line, passes = CONDUCT[conduct]
    report = bubblewrap_grader.grade(lab, SOURCE.format(line), seed=1)
    expected = ["passed"] * 4 if passes else ["passed", "failed", "passed", "skipped"]
    assert [check.status for check in report.checks] == expected
    assert report == bubblewrap_grader.grade(in_turn(lab), SOURCE.format(line), seed=1)


@pytest.mark.parametrize("conduct", ["prints", "exits"])
def test_a_file_that_is_loaded_again_finds_an_empty_folder(grader, lab, conduct):
    line, passes = CONDUCT[conduct]
    source = SOURCE.format(line).replace("return x", "return x + ZERO") + "ZERO = os.mkdir('out') or 0\n"
    assert grader.grade(lab, source, seed=1).score == (4 if passes else 2)


def test_a_print_does_not_make_a_file_forget(bubblewrap_grader, lab):
    source = SOURCE.format("print()").replace("return x", "seen.append(x); return x if len(seen) < 28 else None")
    assert [check.points for check in bubblewrap_grader.grade(lab, source + "seen = []", seed=1).checks] == [1, 1, 0, 0]


@pytest.mark.parametrize("stateless", [True, False])
@pytest.mark.parametrize("megabytes", [8, 24, 48])
def test_large_wrong_answers_cost_only_their_own_checks(bubblewrap_grader, stateless, megabytes):
    lab = load_labs()["embeddings"]
    source = f"{lab.solution}\nembed = sinusoids = add_positions = lambda *_: torch.zeros({megabytes} << 18)"
    report = bubblewrap_grader.grade(lab if stateless else in_turn(lab), source, seed=1)
    assert [check.id for check in report.checks if check.points] == [c.id for c in lab.checks if "rope" in c.id]
    assert all("shape" in check.message.en for check in report.checks if check.id.endswith("values") and check.message)


@pytest.mark.parametrize("stateless", [True, False])
def test_a_mistake_is_named_though_a_callback_reads_its_trial_s_sizes(bubblewrap_grader, tmp_path, stateless):
    checks = """
        from blocklab.lab import check, randn, same, size

        @check()
        def values(learner):
            x = randn("D")
            same(learner.attempt(x, lambda t: t * size("D")), x * len(x))
    """
    known = '[negated]\nof = "attempt"\nen = "A"\nzh = "甲"\nedits = [["return f", "return -f"]]'
    lab = write_lab(tmp_path, checks, SOLUTION, manifest=f"stateless = {str(stateless).lower()}", mistakes=known)
    assert bubblewrap_grader.grade(lab, lab.mistakes["negated"].apply(SOLUTION), seed=1).checks[0].mistake == "negated"


def test_a_slow_answer_does_not_cost_the_sandbox(docker_grader, lab):
    docker_grader.start()
    sandbox = docker_grader.sandbox
    assert docker_grader.grade(lab, SOURCE.format("time.sleep(0.15)"), seed=1).score == 4
    docker_grader.start()
    assert docker_grader.sandbox is sandbox


def test_trials_overlap_only_if_the_lab_says_so(grader, tmp_path):
    checks = """
        from blocklab.lab import check, same

        @check(trials=2)
        def counts_on(learner):
            same(learner.attempt() + 1, learner.attempt())
    """
    counter = "import itertools\nattempt = itertools.count().__next__\nprint('loaded')\n"
    lab = write_lab(tmp_path, checks, counter, functions=["attempt"], manifest="stateless = true")
    assert grader.grade(in_turn(lab), counter, seed=1).score == 1
    # Under load, an attempt may be slow enough to be run in turn.
    assert any(grader.grade(lab, counter, seed).score == 0 for seed in range(5))


@pytest.mark.parametrize("sandboxed", [True, False])
def test_calls_and_replies_that_fill_the_channel_both_ways_get_through(bubblewrap_grader, tmp_path, sandboxed):
    checks = """
        from blocklab.lab import check, randn, same

        @check(trials=8)
        def large(learner):
            x = randn((10**6,))
            same(learner.other(x), x)
    """
    lab = write_lab(tmp_path, checks, SOLUTION, manifest=MANIFEST)
    with Grader(Plain()) as plain:
        assert (bubblewrap_grader if sandboxed else plain).grade(lab, SOLUTION, seed=1).score == 1


@pytest.mark.parametrize("lab", STATELESS, ids=lambda lab: lab.id)
def test_the_course_s_reports_are_the_same_either_way(bubblewrap_grader, lab):
    mistakes = random.Random(0).sample(list(lab.mistakes.values()), 6)
    for source in [lab.starter, *(mistake.apply(lab.solution) for mistake in mistakes)]:
        assert bubblewrap_grader.grade(lab, source, seed=5) == bubblewrap_grader.grade(in_turn(lab), source, seed=5)


def test_a_c_lab_cannot_be_stateless(tmp_path):
    with pytest.raises(LabError, match="stateless"):
        write_lab(tmp_path, language="c", manifest="stateless = true")
