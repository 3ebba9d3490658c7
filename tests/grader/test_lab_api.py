"""What a lab's author can check, and what they are told when the lab itself is wrong."""

import pytest
from sandboxes import SOLUTION, TWO_CHECKS, attempt, messages, write_lab

from blocklab.authoring.mutants import mutants
from blocklab.authoring.mutate import mutate
from blocklab.authoring.reach import checks_reaching
from blocklab.authoring.verify import verify
from blocklab.catalog import LabError
from blocklab.text import say

MODULE = """
import torch
from torch import nn

class Scale(nn.Module):
    def __init__(self, width):
        super().__init__()
        self.linear = nn.Linear(width, width)

    def forward(self, x, branch):
        return x + branch(self.linear(x))
"""
MODULE_CHECKS = """
import torch
from blocklab.lab import check, randn, same, size

def both(learner, reference):
    weights = {"linear.weight": randn("D D"), "linear.bias": randn("D")}
    modules = learner.Scale(size("D")), reference.Scale(size("D"))
    for module in modules:
        module.load_state_dict(weights)
    same(modules[0].linear.bias.read(), weights["linear.bias"])
    return modules

@check()
def values(learner, reference):
    theirs, ours = both(learner, reference)
    x = randn("B T D")
    same(theirs(x, torch.tanh), ours(x, torch.tanh))

@check()
def gradients(learner, reference):
    theirs, ours = both(learner, reference)
    x = randn("B T D")
    same(theirs.gradients(x, torch.tanh), ours.gradients(x, torch.tanh), name="")
"""
FROZEN = """
[frozen]
of = "Scale"
en = "Frozen."
zh = "冻结。"
edits = [["width, width)", "width, width).requires_grad_(False)"]]
"""


def test_a_module_is_checked_on_values_and_on_its_parameters_gradients(grader, tmp_path):
    lab = write_lab(tmp_path, MODULE_CHECKS, MODULE, functions=["Scale"], mistakes=FROZEN)
    assert grader.grade(lab, MODULE, seed=1).score == 2
    values, gradients = grader.grade(lab, lab.mistakes["frozen"].apply(lab.solution), seed=1).checks
    assert (values.status, gradients.status, gradients.mistake) == ("passed", "failed", "frozen")
    assert "linear.weight.grad is wrong" in gradients.message.en
    assert "Scale(Tensor[" in gradients.message.en


@pytest.mark.parametrize("source", ["def Scale(width): return 3", "class Scale:\n    def __init__(self, w): pass"])
def test_something_that_is_not_a_module_fails_and_is_no_platform_error(grader, tmp_path, source):
    report = grader.grade(write_lab(tmp_path, MODULE_CHECKS, MODULE, functions=["Scale"]), source, seed=1)
    assert (report.status, report.score) == ("graded", 0)


def test_the_reference_computes_in_float64(bubblewrap_grader, tmp_path):
    checks = """
        import torch
        from blocklab.lab import check, same

        @check(trials=1)
        def exact(learner, reference):
            same(learner.attempt(torch.ones(1)), reference.attempt(torch.ones(1)))
    """
    lossy = "def attempt(x): return x + 1e9 - 1e9"
    lab = write_lab(tmp_path, checks, lossy)
    assert "it holds 0, and should hold 1" in messages(attempt(bubblewrap_grader, lab, lossy))
    assert attempt(bubblewrap_grader, lab, "def attempt(x): return x").score == 1


@pytest.mark.parametrize(
    "call", ["torch.softmax(x, 0)", "x.softmax(0)", "nn.Softmax(0)(x)", "torch.special.softmax(x, 0)"]
)
def test_a_builtin_is_refused_only_in_the_function_that_it_would_do(bubblewrap_grader, tmp_path, call):
    lab = write_lab(tmp_path, manifest='[refused]\nattempt = ["softmax"]')
    source = f"""
import torch
from torch import nn
x = torch.ones(1)
def attempt(): return int({call})
def other(): return 2 * int({call})
"""
    first, second = bubblewrap_grader.grade(lab, source, seed=1).checks
    assert (first.status, first.line, second.status) == ("failed", 5, "passed")
    assert "PyTorch's own softmax" in first.message.en


@pytest.mark.parametrize(
    "body", ["learner.attempt(); 1 / 0", "reference.absent()", "learner.attempt(object())", "import os; os._exit(0)"]
)
def test_a_broken_check_is_the_platforms_fault_and_gives_no_score(grader, tmp_path, body):
    lab = write_lab(
        tmp_path, f"from blocklab.lab import check\n@check()\ndef broken(learner, reference):\n    {body}\n"
    )
    report = attempt(grader, lab, SOLUTION["python"])
    assert (report.status, report.score, report.checks[0].status) == ("error", None, "error")
    assert "not a fault in your file" in report.message.en
    assert grader.fault


def mistake(name, old, new):
    return f'[{name}]\nof = "attempt"\nen = "Wrong."\nzh = "错。"\nedits = [["{old}", "{new}"]]\n'


def test_verify_finds_each_kind_of_faulty_lab(bubblewrap_grader, tmp_path):
    mistakes = mistake("fine", "return 1", "return 5") + mistake("unnoticed", "return 1", "return 2 - 1")
    mistakes += mistake("twin", "return 1", "return 7") + mistake("other_twin", "return 1", "return 3 + 4")
    lab = write_lab(tmp_path, mistakes=mistakes, starter=SOLUTION["python"], variant="def attempt(): return 0")
    problems = {finding.subject: finding.problem for finding in verify(lab, bubblewrap_grader, [1])}
    assert (problems["solution"], problems["mistake fine"]) == (None, None)
    assert "scored 1 for no work" in problems["starter"]
    assert "refused by first" in problems["variant other"]
    assert "got full marks" in problems["mistake unnoticed"]
    assert "caught but not named" in problems["mistake twin"]


def test_mutate_lists_survivors_until_they_are_excused(bubblewrap_grader, tmp_path):
    lab = write_lab(tmp_path, solution="def attempt(): return min(1, 3)\ndef other(): return 2\n")

    def survivors():
        return {finding.subject: finding.problem for finding in mutate(lab, bubblewrap_grader, [1]) if finding.problem}

    found = survivors()
    assert found.keys() == {
        f"attempt: {change}" for change in ["min(1, 3) -> min(3, 1)", "min(1, 3) -> 1", "3 -> 4", "3 -> 2"]
    }
    offered = [problem.splitlines()[-1] for problem in found.values()]
    (tmp_path / "equivalent.toml").write_text("\n".join([*offered, '"other: 2 -> 3" = "?"', '"gone: a -> b" = "?"']))
    assert survivors().keys() == {"other: 2 -> 3", "gone: a -> b"}


def test_mutants_cover_operators_constants_axes_arguments_and_statements():
    python = mutants("def f(a, b):\n    a = g(a, b)\n    return a.sum(-1) / 2.0\n", "python")
    changes = [
        "a.sum(-1) / 2.0 -> a.sum(-1) * 2.0",
        "2.0 -> 3.0",
        "-1 -> -2",
        "g(a, b) -> g(b, a)",
        "a = g(a, b) -> pass",
    ]
    assert {f"f: {change}" for change in changes} <= set(python)
    assert len(set(python.values())) == len(python)
    c = mutants("int f(int a) {\n    g(a, b); /* x + 1 */\n    return a + 1;\n}\n", "c")
    assert [name.partition(" -> ")[2] for name in c] == ["g(b, a);", ";", "return a - 1;", "return a + 0;", ";"]


@pytest.mark.parametrize(
    ("fault", "words"),
    [
        ({"manifest": "colour = 1"}, r"lab\.toml.*colour"),
        ({"checks": "def nothing(): pass"}, r"checks\.py.*no function is marked"),
        ({"checks": "@check\ndef bare(learner): pass"}, "with brackets"),
        ({"checks": "@check(points=0)\ndef free(learner): pass"}, "points"),
        ({"mistakes": mistake("stale", "return 9", "")}, r"mistakes\.toml: stale.*occurs 0 times"),
    ],
)
def test_a_faulty_lab_is_reported_by_file(tmp_path, fault, words):
    with pytest.raises(LabError, match=words):
        write_lab(tmp_path, **fault)


HEAVY = """
queue = "gpu"
sizes.cpu = { length = 3 }
sizes.gpu = { length = 300 }
"""
HEAVY_CHECKS = """
from blocklab.lab import check, device, record, same, sized

@check(trials=1)
def quick(learner):
    same(learner.other(), 2)

@check(trials=1, needs=["quick"], replay=False)
def slow(learner):
    curve, seconds = learner.attempt.timed(sized("length"), device())
    record("curve", curve)
    record("seconds", seconds)
"""


def test_a_heavy_lab_on_a_cpu_has_the_smaller_size_says_so_and_records_only_numbers(grader, tmp_path):
    lab = write_lab(tmp_path, HEAVY_CHECKS, manifest=HEAVY)
    source = "import time\ndef attempt(n, device):\n    time.sleep(0.1)\n    return [n, device, 1e999, len(device)]\n"
    report = attempt(grader, lab, source)
    assert (report.score, report.device) == (2, "cpu")
    assert report.note.en == "Graded on a CPU, at the smaller size: length = 3."
    assert report.checks[1].records["curve"] == [3, 3]
    assert report.checks[1].records["seconds"] >= 0.1


def test_a_check_is_skipped_while_one_that_it_needs_fails(bubblewrap_grader, tmp_path):
    report = bubblewrap_grader.grade(write_lab(tmp_path, HEAVY_CHECKS, manifest=HEAVY), "def attempt(n, d): pass", 1)
    assert ([check.status for check in report.checks], report.score) == (["failed", "skipped"], 0)


def test_a_hidden_check_that_is_skipped_says_which_check_it_needs(bubblewrap_grader, tmp_path):
    checks = TWO_CHECKS.replace("trials=1)\ndef second", 'hidden=True, needs=["first"])\ndef second')
    first, second = attempt(bubblewrap_grader, write_lab(tmp_path, checks), "def attempt(): return 0").checks
    assert (second.status, second.message) == ("skipped", say("needs-check", title=first.title))


@pytest.mark.parametrize(
    ("old", "new", "reached"),
    [
        ("return 1", "return 3", ["first"]),
        ("return 0", "return 3", ["second"]),
        ("N = 2", "N = 3", ["first", "second"]),
    ],
)
def test_a_mistake_is_verified_on_every_check_that_can_reach_its_edit(tmp_path, old, new, reached):
    solution = "N = 2\ndef attempt(): return 1\ndef helper(): return 0\ndef other(): return N + helper()\n"
    lab = write_lab(tmp_path, solution=solution)
    assert [check.id for check in checks_reaching(lab, solution.replace(old, new))] == reached
