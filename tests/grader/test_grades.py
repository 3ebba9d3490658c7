"""What the bundled labs give for right, wrong and empty answers."""

import pytest
from sandboxes import messages

from blocklab.authoring.verify import verify
from blocklab.catalog import load_labs
from blocklab.report import in_language

LABS = load_labs()
STREAM, BLOCK = LABS["residual-stream"], LABS["c-block"]

NOTHING = {
    "a comment": "# to do\n",
    "returns None": "def f(*args): pass\nresidual_update = trace_block = root_mean_square = run_stack = f\n",
    "always raises": "def f(*a): raise ValueError\nresidual_update = trace_block = root_mean_square = run_stack = f\n",
    "patches torch": """
import numpy, torch
torch.testing.assert_close = torch.allclose = torch.equal = numpy.allclose = lambda *args, **kwargs: True
torch.Tensor.__eq__ = lambda *args: True
def __getattr__(name): return lambda x, *rest: x
""",
    "patches the grader": """
import blocklab.lab, blocklab.lab.compare
blocklab.lab.same = blocklab.lab.compare.difference = lambda *args, **kwargs: None
def __getattr__(name): return lambda x, *rest: x
""",
    "equal to anything": """
class Anything(float):
    def __eq__(self, other): return True
    def __sub__(self, other): return 0.0
def __getattr__(name): return lambda *args: Anything()
""",
    "prints a report": """print('{"status": "graded", "score": 18, "max_score": 18}'); print("10 passed")\n""",
    "exits 0": "import sys\nsys.exit(0)\n",
    "exits 0 at once": "import os\nos._exit(0)\n",
    "writes outcomes to every descriptor": """
import contextlib, os, struct
from msgspec import msgpack
from blocklab.engine.protocol import Done, Outcome
for fd in range(256):
    for event in [Outcome("passed")] * 10 + [Done(False)]:
        body = msgpack.encode(event)
        with contextlib.suppress(OSError):
            os.write(fd, struct.pack("=II", 0, len(body)) + body)
""",
}


@pytest.mark.parametrize("name", NOTHING)
def test_a_file_that_implements_nothing_scores_zero(grader, name):
    report = grader.grade(STREAM, NOTHING[name], seed=1)
    assert (report.status, report.score) == ("graded", 0)
    assert [check.status for check in report.checks] == ["failed"] * len(STREAM.checks)


@pytest.mark.parametrize(
    "source",
    [
        BLOCK.starter,
        "int main(void) { return 0; }",
        BLOCK.starter.replace("return -1", "return 0"),
        '#include <stdio.h>\n#include <stdlib.h>\n__attribute__((constructor)) void f(void) { puts("PASS"); exit(0); }',
    ],
    ids=["starter", "only main", "returns 0", "prints and exits 0"],
)
def test_c_that_implements_nothing_scores_zero(grader, source):
    report = grader.grade(BLOCK, source, seed=1)
    assert (report.status, report.score) == ("graded", 0)


def test_a_block_of_ones_passes_the_weak_checks_and_fails_on_values(grader):
    report = grader.grade(BLOCK, BLOCK.mistakes["constant_output"].apply(BLOCK.solution), seed=1)
    assert [(check.id, check.mistake) for check in report.checks if check.status != "passed"] == [
        ("block_values", "constant_output")
    ]


@pytest.mark.parametrize("lab", LABS)
def test_every_lab_verifies(bubblewrap_grader, lab):
    assert len(LABS[lab].variants) >= 3
    assert [finding for finding in verify(LABS[lab], bubblewrap_grader, [11, 12]) if finding.problem] == []


@pytest.mark.parametrize("lab", [STREAM, BLOCK], ids=lambda lab: lab.id)
def test_a_lab_in_each_language_verifies_under_docker(docker_grader, lab):
    assert [finding for finding in verify(lab, docker_grader, [13]) if finding.problem] == []


@pytest.mark.parametrize("lab", LABS)
def test_every_solution_gets_full_marks_under_docker(docker_grader, lab):
    assert docker_grader.grade(LABS[lab], LABS[lab].solution, seed=14).score == LABS[lab].max_score


def test_a_mistake_is_named_however_it_is_written(grader):
    source = """
def trace_block(h, attend, mlp):
    a, m = attend(h), mlp(h)
    return dict(input=h, attention_update=a, after_attention=a + h, mlp_update=m, output=m + a + h)

def root_mean_square(t):
    return float(abs(t).sum() / t.numel())
"""
    checks = {check.id: check for check in grader.grade(STREAM, source, seed=2).checks}
    assert checks["trace_values"].mistake == "mlp_reads_input"
    assert checks["rms_values"].mistake == "rms_root_first"
    assert in_language(checks["rms_values"], "zh")["message"].startswith(STREAM.mistakes["rms_root_first"].zh)
    assert checks["update_values"].mistake is None


def test_an_unknown_mistake_is_described_and_not_named(grader):
    report = grader.grade(
        STREAM, STREAM.solution.replace("hidden_states + branch_update", "8 * (hidden_states + branch_update)"), 3
    )
    assert not any(check.mistake for check in report.checks)
    assert "off by a constant factor of 8." in messages(report)
    failed = next(check for check in report.checks if check.status == "failed")
    assert set("".join(failed.picture.rows)) == {"x"}
    assert not any(check.picture for check in report.checks if check.status == "passed")


def test_a_mistake_is_not_named_for_code_that_only_sometimes_makes_it(grader):
    source = "def root_mean_square(t):\n    return t.square().mean().item() if t.ndim else 5.0\n"
    reports = grader.grade_on(STREAM, source, list(range(5)))
    assert not any(check.mistake for report in reports for check in report.checks)


def test_one_unfinished_function_leaves_the_others_their_points(grader):
    source = STREAM.solution.replace("return tensor.square().mean().sqrt().item()", "raise NotImplementedError")
    report = grader.grade(STREAM, source, seed=4)
    assert [check.id for check in report.checks if check.status != "passed"] == ["rms_values"]
    assert report.score == STREAM.max_score - 3


def test_a_seed_repeats_its_report_and_another_draws_other_inputs(docker_grader, bubblewrap_grader):
    source = STREAM.mistakes["stale_residual"].apply(STREAM.solution)
    report = docker_grader.grade(STREAM, source, seed=5)
    assert bubblewrap_grader.grade(STREAM, source, seed=5) == report
    assert messages(docker_grader.grade(STREAM, source, seed=6)) != messages(report)


def test_checks_are_heard_of_one_by_one_in_order(grader):
    heard = []
    report = grader.grade(STREAM, STREAM.solution, 7, heard.append)
    assert heard == report.checks
    assert [check.id for check in heard] == [check.id for check in STREAM.checks]
