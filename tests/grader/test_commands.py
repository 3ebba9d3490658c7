"""The learner's and the author's commands, run as they would run them."""

import json
import os
import subprocess
import sys

import pytest
from sandboxes import write_lab

from blocklab.catalog import load_labs
from blocklab.kit import work_file

LABS = load_labs()


def blocklab(*arguments, cwd=None, **environment):
    command = [sys.executable, "-m", "blocklab", *map(str, arguments)]
    usual = {"LC_ALL": "C.UTF-8", "BLOCKLAB_SANDBOX": "bubblewrap", "BLOCKLAB_LOGINS": f"{os.devnull}/nobody"}
    environment = os.environ | usual | environment
    return subprocess.run(command, cwd=cwd, env=environment, capture_output=True, text=True, timeout=300)


def test_labs_lists_ids():
    assert [row["id"] for row in json.loads(blocklab("labs", "--json").stdout)] == list(LABS)


def test_a_terminal_without_chinese_still_gets_an_answer():
    assert "residual-stream   python  \\u6b8b" in blocklab("labs", "--lang", "zh", PYTHONIOENCODING="ascii").stdout


@pytest.mark.parametrize(("id", "mistake"), [("residual-stream", "stale_residual"), ("c-block", "overrun")])
def test_start_then_check(tmp_path, id, mistake):
    lab, kit = LABS[id], tmp_path / "我的 实验"
    assert blocklab("start", id, kit).returncode == 0
    (kit / work_file(lab)).write_text(lab.mistakes[mistake].apply(lab.solution))
    wrong = blocklab("check", cwd=kit, LC_ALL="", LANG="zh_CN.UTF-8")
    assert wrong.returncode == 1
    assert lab.mistakes[mistake].zh in wrong.stdout

    (kit / work_file(lab)).write_text(lab.solution)
    assert "is unchanged" in blocklab("start", id, kit).stdout
    right = blocklab("check", cwd=kit)
    assert right.returncode == 0
    assert f"Score: {lab.max_score}/{lab.max_score}" in right.stdout


def test_check_stops_an_endless_loop_and_runs_the_other_checks(tmp_path):
    lab = LABS["residual-stream"]
    (file := tmp_path / "mine.py").write_text(lab.solution + "def root_mean_square(t):\n    while True: pass\n")
    result = blocklab("check", lab.id, file)
    assert "while True: pass" in result.stdout
    assert f"Score: {lab.max_score - 3}/" in result.stdout


def test_grade_prints_a_report_a_line_in_order(tmp_path):
    lab = LABS["residual-stream"]
    files = [lab.folder / "starter.py", lab.folder / "solution.py"]
    result = blocklab("grade", lab.id, *files, "--json")
    reports = [json.loads(line) for line in result.stdout.splitlines()]
    assert result.returncode == 0
    assert [(r["file"], r["status"], r["score"]) for r in reports] == [
        (str(files[0]), "graded", 0),
        (str(files[1]), "graded", lab.max_score),
    ]
    assert {"id", "title", "status", "points", "max_points", "message", "mistake"} <= set(reports[0]["checks"][0])

    result = blocklab("grade", lab.id, tmp_path / "absent.py", files[1], "--json")
    assert result.returncode == 1
    assert [json.loads(line)["status"] for line in result.stdout.splitlines()] == ["refused", "graded"]


def test_verify_and_mutate_say_how_it_went_in_their_exit_status(tmp_path):
    write_lab(tmp_path / "labs/sound")
    write_lab(tmp_path / "labs/faulty", variant="def attempt(): return 0")
    assert blocklab("mutate", "sound", "--course", tmp_path).returncode == 0
    result = blocklab("verify", "--course", tmp_path)
    assert result.returncode == 1
    assert "FAIL faulty: variant other" in result.stdout
    assert "sound: 2 of 2 files are as they should be" in result.stdout


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["start", "nope"], "no lab named"),
        (["check"], "not a lab's kit"),
        (["check", "c-block", "x.c"], "cannot be opened"),
    ],
)
def test_a_wrong_command_gets_a_plain_message(tmp_path, arguments, words):
    result = blocklab(*arguments, cwd=tmp_path)
    assert (result.returncode, result.stderr.count("\n")) == (2, 1)
    assert words in result.stderr
