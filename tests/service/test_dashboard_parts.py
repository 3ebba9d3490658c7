"""The parts of the dashboard that need no class."""

import pytest

from blocklab_server.web import pages
from blocklab_server.web.excerpts import excerpt


def test_only_all_is_100_per_cent_and_only_none_is_nought():
    percent = pages._environment("en").get_template("parts/charts.html").module.percent
    assert [str(percent(part, 2000)) for part in (0, 1, 250, 1999, 2000)] == ["0%", "1%", "13%", "99%", "100%"]


@pytest.mark.parametrize(
    ("language", "source", "name", "line", "first", "count"),
    [
        ("python", "def f():\n    pass\n\n@x\ndef f(\n    a,\n):\n    pass\n\n@y\nclass G: ...", "f", None, 5, 4),
        ("c", "int f(void);\n\nint f(void) {\n    if (1) {\n    }\n}\nint g;", "f", None, 3, 4),
        ("c", "int f(void) {\n" + "x;\n" * 500, "f", None, 1, 60),
        ("python", "x\n" * 100, "absent", 90, 85, 16),
        ("python", "", None, 7, 2, 1),
    ],
)
def test_an_example_shows_the_part_that_it_is_about(language, source, name, line, first, count):
    lines, start = excerpt(source, language, name, line)
    assert (start, len(lines)) == (first, count)
