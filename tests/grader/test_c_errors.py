"""The errors that learners really make in C, each said in plain words at the learner's own line."""

import pytest
from hypothesis import given
from hypothesis import strategies as st
from sandboxes import attempt, write_lab

from blocklab.engine.languages import c_explain

HEAD = "#include <stdlib.h>\ntypedef struct { int rows; float *data; } T;\nint attempt(void) {\n"


@pytest.fixture(scope="module")
def lab(tmp_path_factory):
    return write_lab(tmp_path_factory.mktemp("labs") / "c", language="c")


@pytest.mark.parametrize(
    ("body", "english", "chinese"),
    [
        ("int n = 1\n\n    // add up\n    for (;;) {}", "A semicolon is missing", "少了一个分号"),
        ("return 1", "A semicolon is missing", "少了一个分号"),
        ("return (1;", "bracket is opened", "括号没有闭合"),
        ("return totl;", "No variable named totl", "名为 totl 的变量"),
        ("return maximum(1);", "No function named maximum", "名为 maximum 的函数"),
        ("return sqrtf(1);", "#include <math.h>", "#include <math.h>"),
        ("return INFINITY;", "#include <math.h>", "#include <math.h>"),
        ("bool b;", "#include <stdbool.h>", "#include <stdbool.h>"),
        ("tensor t;", "tensor stands where a type should", "不是类型"),
        ("T *t = 0; return t.rows;", "with an arrow", "要用箭头"),
        ("T t; return t->rows;", "with a dot", "要用点"),
        ("T t; return t.row;", "no member named row", "名为 row 的成员"),
        ("T t; return t.data[0][0];", "one flat array", "一维数组"),
        ("T t; return t.data[0.5];", "must be an integer", "必须是整数"),
        ("return abs();", "as many arguments", "参数个数"),
        ("T t; return abs(t);", "wrong type", "类型不对"),
        ("const int n = 0; n = 1;", "read and not written", "只能读不能写"),
        ("int n = 0; int n = 1;", "defined twice", "定义了两次"),
        ("int n = 2; float a[n] = {0, 0};", "with a loop", "用循环"),
        ("float x = 1; return x ** 2;", "powf", "乘方"),
        ("float x = 1; return x ^ 2;", "powf", "乘方"),
        ("if (1 and 2) return 1;", "“and” is Python", "Python 的写法"),
        ("return True;", "“True” is Python", "Python 的写法"),
        ("# the answer", "starts with //", "以 // 开头"),
        ("#include <iostream>", "C++ headers", "C++"),
        ("} return 1;", "one closing brace too many", "多了一个右花括号"),
    ],
)
def test_a_compile_error_is_explained_and_shown_alone(bubblewrap_grader, lab, body, english, chinese):
    report = attempt(bubblewrap_grader, lab, f"{HEAD}    {body}\n}}\n")
    assert (report.score, report.line) == (0, 4)
    assert english in report.message.en
    assert chinese in report.message.zh
    assert report.output.count("error:") == 1
    assert "warning" not in report.output and "/usr/" not in report.output


def test_a_long_line_of_escaped_quotes_does_not_stall_the_judge(bubblewrap_grader, lab):
    report = attempt(bubblewrap_grader, lab, HEAD + '    return totl; char *s = "' + '\\"' * 120_000 + "\n}\n")
    assert (report.status, report.score, report.line) == ("graded", 0, 4)


def test_a_missing_brace_is_explained(bubblewrap_grader, lab):
    assert "closing brace is missing" in attempt(bubblewrap_grader, lab, f"{HEAD}    return 1;\n").message.en


@pytest.mark.parametrize(
    ("body", "line", "english", "chinese"),
    [
        ("float *p = malloc(12);\n    return p[3];", 5, "read element 3 of a block of 12 bytes", "读取了下标为 3"),
        ("float *p = malloc(12);\n    p[-1] = 0;", 5, "wrote element -1", "写入了下标为 -1"),
        ("int *p = malloc(4); free(p);\n    return *p;", 5, "freed on line 4", "第 4 行释放"),
        ("int n = 2, a[n], *p = a;\n    return p[n];", 5, "outside a local array", "局部数组之外"),
        ("int a[2] = {0}, n = 2;\n    return a[n];", 5, "indices 0 to n - 1", "0 到 n - 1"),
        ("float *p;\n    return *p;", 5, "before it was given a value", "还没有赋值"),
        ("int n = 0;\n    return 5 % n;", 5, "divided by zero", "除数 0"),
        ("int helper(void);\n    return helper();", None, "never defines it", "没有定义"),
    ],
)
def test_a_crash_is_explained_with_no_addresses(bubblewrap_grader, lab, body, line, english, chinese):
    check = attempt(bubblewrap_grader, lab, f'{HEAD}    __builtin_printf("so far\\n"); {body}\n}}\n').checks[0]
    assert (check.status, check.line) == ("failed", line)
    assert english in check.message.en
    assert chinese in check.message.zh
    assert check.output in ("so far\n", "so far\nstudent.c:5: in attempt\n")


PIECES = [
    *("student.c:3:9", ": error: ", "expected ';' before 'x'", "'x' undeclared", ": runtime error: ", "\n", "0x10"),
    *("==1==ERROR: AddressSanitizer: heap-buffer-overflow", "\nREAD of size", "\n0xzz is located ", " 8-byte region ["),
    *("\n  #0 0x1 in f student.c:2", "freed by thread", "{", "}"),
]


@given(st.lists(st.sampled_from(PIECES) | st.text(max_size=3)).map("".join), st.text(max_size=20))
def test_whatever_the_learners_code_prints_can_be_read(printed, source):
    assert c_explain.compile_error(printed, source)[0] in printed
    shown, failure = c_explain.crash(printed)
    assert failure or shown == printed
