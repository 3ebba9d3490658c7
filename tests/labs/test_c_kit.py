"""Each C kit's local test, run as a learner runs it: with make, a compiler and nothing else."""

import re
import runpy
import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path

import pytest
from sandboxes import write_kit

from blocklab.catalog import Lab, load_labs

LABS = {name: lab for name, lab in load_labs().items() if lab.manifest.language == "c"}
BLOCK, ATTENTION = LABS["c-block"], LABS["c-attention"]
TOOLS = ["make", "cc", "as", "ld", "rm"]
CHECKS = {
    "c-block": {
        *("layernorm_mean", "layernorm_variance", "residual_repeated", "block_non_zero", "block_finite"),
        *(f"{f}_{check}" for f in ("layernorm", "residual", "block") for check in ("shape", "values", "keeps_input")),
    },
    "c-attention": {
        *(f"softmax_{check}" for check in ("values", "extremes", "minus_infinity", "shapes")),
        *(f"scores_{check}" for check in ("values", "fewer_queries", "shapes")),
        *(f"attention_{c}" for c in ("one_head", "heads", "fewer_queries", "value_width", "large_scores", "shapes")),
    },
}
every_lab = pytest.mark.parametrize("lab", LABS.values(), ids=LABS)


@dataclass
class Run:
    status: int
    out: str
    err: str

    def named(self, verdict: str) -> set[str]:
        return set(re.findall(rf"(?m)^{verdict} (\w+)", self.out))


def make(lab: Lab, folder: Path, source: str | None, target: str = "test", tools: list[str] = TOOLS, **env: str) -> Run:
    """Runs `make clean && make TARGET` in a new kit, with `source` in place of the starter."""
    kit, path = folder / "kit", folder / "bin"
    write_kit(lab, kit)
    if source is not None:
        (kit / "framework/student.c").write_text(source, "utf-8")
    path.mkdir()
    for tool in tools:
        found = shutil.which(tool)
        assert found, f"{tool} is not installed"
        (path / tool).symlink_to(found)
    done = subprocess.run(
        f"make clean && make {target}",
        shell=True,
        cwd=kit,
        env={"PATH": str(path), **env},
        capture_output=True,
        encoding="utf-8",
        timeout=120,
    )
    return Run(done.returncode, done.stdout, done.stderr)


def edited(lab: Lab, old: str, new: str) -> str:
    assert lab.solution.count(old) == 1
    return lab.solution.replace(old, new)


@every_lab
def test_the_starter_compiles_cleanly_and_passes_nothing(tmp_path, lab):
    run = make(lab, tmp_path, None)
    assert run.status != 0
    assert (run.named("PASS"), run.named("FAIL")) == (set(), CHECKS[lab.id])
    assert "warning" not in run.err


@pytest.mark.parametrize(
    ("lab", "source"),
    [
        pytest.param(lab, source, id=f"{lab.id} {name}")
        for lab in LABS.values()
        for name, source in {"solution": lab.solution, **lab.variants}.items()
    ],
)
def test_valid_code_passes_everything(tmp_path, lab, source):
    run = make(lab, tmp_path, source)
    assert run.status == 0, run.out + run.err
    assert run.named("PASS") == CHECKS[lab.id]
    assert "warning" not in run.err


def test_a_block_of_ones_fails_only_on_values(tmp_path):
    fill = "for (int i = 0; i < output->rows * output->cols; i++) output->data[i] = 1.0f; return 0;"
    run = make(BLOCK, tmp_path, edited(BLOCK, "float eps = block_eps(block);", f"{fill} float eps = 0;"))
    assert run.status != 0
    assert run.named("PASS") == CHECKS["c-block"] - {"block_values"}
    assert "is 1.000000; PyTorch gives" in run.out


@every_lab
def test_claiming_success_without_writing_is_noticed(tmp_path, lab):
    run = make(lab, tmp_path, lab.starter.replace("return -1;", "return 0;"))
    assert run.named("PASS") == {name for name in CHECKS[lab.id] if name.endswith("keeps_input")}
    assert "outputs start as NaN" in run.out


@pytest.mark.parametrize(
    ("old", "new", "failures"),
    [
        ("sqrt(variance + eps)", "(sqrt(variance) + eps)", {"layernorm_values", "block_values"}),
        ("block_eps(block)", "1e-5f", {"block_values"}),
        ("a->rows != b->rows || a->cols != b->cols", "a->rows * a->cols != b->rows * b->cols", {"residual_shape"}),
        ("if (input->rows != output->rows", "output->data[0] = 0; if (input->rows != output->rows", {"block_shape"}),
        ("tensor_free(normed);", "input->data[0] = 9; tensor_free(normed);", {"block_keeps_input"}),
    ],
    ids=["eps outside the root", "fixed eps", "counts compared", "early write", "input changed"],
)
def test_a_block_mistake_fails_just_the_checks_that_it_concerns(tmp_path, old, new, failures):
    run = make(BLOCK, tmp_path, edited(BLOCK, old, new))
    assert (run.named("PASS"), run.named("FAIL")) == (CHECKS["c-block"] - failures, failures)


@pytest.mark.parametrize(
    ("old", "new", "failures"),
    [
        ("max = -INFINITY", "max = 0", {"softmax_extremes", "softmax_minus_infinity", "attention_large_scores"}),
        ("position = L - T + t", "position = t", {"scores_fewer_queries"}),
        ("seen = L - T + t", "seen = t", {"attention_fewer_queries"}),
        ("sqrtf(Dk)", "sqrtf(Dv)", {"attention_value_width"}),
        (" || v->cols % heads", "", {"attention_shapes"}),
        ("size || T > L", "size", {"scores_shapes"}),
        ("int cols = x->cols;", "int cols = x->cols; if (x->rows == 4) x->data[0] = 0;", {"softmax_values"}),
    ],
    ids=["maximum from 0", "scores offset", "attention offset", "scale", "uneven heads", "T > L", "input changed"],
)
def test_an_attention_mistake_fails_just_the_checks_that_it_concerns(tmp_path, old, new, failures):
    run = make(ATTENTION, tmp_path, edited(ATTENTION, old, new))
    assert (run.named("PASS"), run.named("FAIL")) == (CHECKS["c-attention"] - failures, failures)


@pytest.mark.parametrize(
    ("call", "reason"),
    [
        ("block_ffn(block, normed, normed)", "block_ffn: in and out are the same tensor"),
        ("block_ffn(block, normed, tensor_new(1, 2))", "block_ffn: in is [5, 6], but out is [1, 2]"),
        (
            "block_attention(block, tensor_new(5, 2), update)",
            "block_attention: in is [5, 2], but the block's width is 6",
        ),
    ],
)
def test_a_misused_branch_stops_the_test_and_says_why(tmp_path, call, reason):
    run = make(BLOCK, tmp_path, edited(BLOCK, "block_ffn(block, normed, update)", call))
    assert run.status != 0
    assert reason in run.err
    assert "FAIL block_shape: crashed" in run.out


@every_lab
@pytest.mark.parametrize(
    ("symptom", "report"),
    [(None, None), ("heap-buffer-overflow", "heap-buffer-overflow"), ("leak", "detected memory leaks")],
    ids=["solution", "overrun", "leak"],
)
def test_make_sanitize_reports_memory_errors(tmp_path, lab, symptom, report):
    faulty = {known.symptom: known.apply(lab.solution) for known in lab.mistakes.values()}
    run = make(lab, tmp_path, faulty[symptom] if symptom else lab.solution, "sanitize", [*TOOLS, "uname"])
    assert (run.status == 0) == (report is None), run.out + run.err
    if report:
        assert report in run.err
        assert "student.c:" in run.err


@pytest.mark.parametrize(("language", "locale"), [("en", "en_GB.UTF-8"), ("zh", "zh_CN.UTF-8")])
def test_the_chapter_quotes_what_the_starter_prints_in_its_language(tmp_path, language, locale):
    first = re.search(r"(?m)^FAIL .*", make(BLOCK, tmp_path, None, LANG=locale).out)
    assert first
    assert first[0] in (BLOCK.folder.parents[1] / f"docs/{language}/chapters/07-block-in-c.md").read_text("utf-8")


@every_lab
def test_every_failure_is_explained_in_chinese_where_the_locale_is(tmp_path, lab):
    failures = re.findall(r"(?m)^FAIL .*", make(lab, tmp_path, None, LANG="zh_CN.UTF-8").out)
    assert len(failures) == len(CHECKS[lab.id])
    assert all("应返回 0" in line for line in failures)


@every_lab
def test_the_expected_values_are_what_pytorch_gives_today(lab):
    decimal = re.compile(r"-?\d+\.\d+")
    generated = runpy.run_path(str(lab.folder / "make_expected.py"))["header"]()
    committed = lab.files["framework/expected.h"]
    assert decimal.sub("#", committed).split() == decimal.sub("#", generated).split()
    numbers = [[float(number) for number in decimal.findall(text)] for text in (committed, generated)]
    assert numbers[0] == pytest.approx(numbers[1], abs=2e-6)
