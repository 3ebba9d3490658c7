"""Making and reading a course and its labs."""

import sys
import tempfile
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from typer.testing import CliRunner

from blocklab.authoring import progress
from blocklab.authoring.new import new_course, new_lab
from blocklab.authoring.rules import require_sections, require_sound
from blocklab.authoring.verify import Finding, verify
from blocklab.catalog import LabError, load_lab, load_labs
from blocklab.commands import author
from blocklab.course import read_course
from blocklab.grading import Grader
from blocklab.text import LANGUAGES
from blocklab_server.service import Service
from blocklab_server.settings import Settings
from blocklab_server.worker.launcher import launcher_for


@pytest.fixture
def course(tmp_path):
    new_course(tmp_path / "course", LANGUAGES, bundled=False)
    return tmp_path / "course"


@pytest.fixture
def folder(course):
    return new_lab(course, "centre", "python")


@pytest.mark.parametrize("languages", [LANGUAGES, ["en"], ["zh"]], ids="+".join)
@pytest.mark.parametrize("language", ["python", "c"])
def test_a_new_lab_passes_verify_in_its_courses_languages(bubblewrap_grader, tmp_path, language, languages):
    new_course(tmp_path, languages, bundled=False)
    require_sound(lab := load_lab(new_lab(tmp_path, "first", language)))
    assert [finding.problem for finding in verify(lab, bubblewrap_grader, [1, 2])] == [None] * 4
    for text in (lab.checks[0].title, *(mistake.text for mistake in lab.mistakes.values())):
        assert (text.en.isascii(), text.zh.isascii()) == ("en" in languages, "zh" not in languages)


def test_new_overwrites_nothing_and_stays_in_its_course(course, folder, tmp_path):
    (folder / "solution.py").write_text("mine")
    for make, words in [
        (lambda: new_lab(course, "centre", "c"), "not empty"),
        (lambda: new_course(course, ["en"], True), "not empty"),
        (lambda: new_lab(course, "../out", "c"), "a-z, 0-9"),
        (lambda: new_lab(tmp_path, "centre", "c"), "not a course"),
    ]:
        with pytest.raises(LabError, match=words):
            make()
    assert (folder / "solution.py").read_text() == "mine"


def test_a_course_stands_alone_or_replaces_and_adds_to_the_bundled_labs(course, folder):
    own = new_lab(course, "attention", "c")
    new_lab(course, "draft", "c").rename(course / "labs/_draft")
    assert list(load_labs(course)) == ["attention", "centre"]
    (course / "course.toml").write_text("bundled = true")
    assert load_labs(course).keys() == {"centre", *load_labs()}
    assert load_labs(course)["attention"].folder == own
    with pytest.raises(LabError, match=r"01-w.*\.md has this number"):
        read_course(course).chapters()
    (own / "lab.toml").unlink()
    with pytest.raises(LabError, match=r"attention/lab\.toml: No such file"):  # and not the public lab in its place
        load_labs(course)


def test_a_chapters_address_comes_from_the_course(course, tmp_path):
    service = Service(Settings(data=tmp_path / "data", course=course, database_url=None, redis_url=None))
    assert service.chapter_url("zh", 1, "mean") == "/zh/chapters/01-welcome/#mean"
    assert service.chapter_url("en", 3) is None


@pytest.mark.parametrize(
    ("name", "old", "new", "words"),
    [
        ("lab.toml", "chapter = 1", 'chapter = "1"', "chapter: Expected `int`, got `str`"),
        ("lab.toml", "chapter = 1", "", "chapter: it is missing"),
        ("lab.toml", "title.zh", "title.cn", r"title\.cn: there is no such field"),
        ("lab.toml", '"python"', '"rust"', "language: 'rust' is not one of: python, c"),
        ("lab.toml", '"python"', "“python”", r"line 1.*language = “python”.*plain ASCII"),
        ("lab.toml", '["centre"]', '["centre", 1]', r"functions\[1\]: Expected `str`"),
        ("lab.toml", '["centre"]', '["centre(x)"]', r"functions: 'centre\(x\)' is not the name"),
        ("lab.toml", "chapter", "limits.memory_mb = 0\nchapter", r"limits\.memory_mb: Expected `int` >= 1"),
        ("lab.toml", "chapter", 'queue = "gpu"\nchapter', "sizes: a lab in the gpu queue"),
        ("lab.toml", "chapter", "sizes.tpu = {}\nchapter", "sizes: 'tpu' is not one of: cpu, gpu"),
        ("lab.toml", 'en = "Centre"\ntitle.zh = "Centre"', 'en = ""', r"title\.en: it is missing"),
        ("lab.toml", "chapter", "\0\0\0", "not text"),
        ("mistakes.toml", "edits", "edit", r"first-axis\.edit: there is no such field"),
        ("mistakes.toml", '"centre"', '"center"', r"first-axis\.of: 'center' is not among"),
        ("checks.py", "points=2", "pionts=2", r"values\.pionts: there is no such field"),
        ("checks.py", "points=2", "points=TWO", "values: the options"),
        ("checks.py", "@check(points=2)", "@check(points=2", "line 4: "),
        ("checks.py", "blocklab.lab", "blocklab.lab.compare", r"line 1: it imports blocklab\.lab\.compare"),
        ("checks.py", "    x = randn", "    from . import solution\n    x = randn", r"line 10: it imports \."),
        ("solution.py", "def", "import scipy.special\ndef", r"line 1: it imports scipy\.special"),
        ("starter.py", "import torch", "import blocklab.lab", r"line 1: it imports blocklab\.lab"),
        ("../../course.toml", '"zh"', '"fr"', r"languages\[1\]: 'fr' is not one of: en, zh"),
    ],
)
def test_a_fault_is_named_by_file_and_field(course, folder, name, old, new, words):
    path = (folder / name).resolve()
    path.write_text(path.read_text("utf-8").replace(old, new, 1), "utf-8")
    with pytest.raises(LabError, match=f"^{path}: .*{words}"):
        require_sound(load_labs(course)["centre"])


@pytest.mark.parametrize("lab", load_labs().values(), ids=lambda lab: lab.id)
def test_a_bundled_lab_imports_only_the_lab_api_and_links_to_real_headings(lab):
    require_sound(lab)
    require_sections(lab, read_course())


def test_verify_refuses_a_link_to_a_heading_that_one_language_lacks(course, folder):
    mistakes, page = folder / "mistakes.toml", course / "docs/zh/chapters/01-welcome.md"
    mistakes.write_text(mistakes.read_text("utf-8") + 'section = "mean"\n', "utf-8")
    require_sections(load_lab(folder), read_course(course))
    page.write_text(page.read_text("utf-8").replace("#mean", "#average"), "utf-8")
    with pytest.raises(LabError, match=r"first-axis\.section: .*/zh/.*#mean.*ids are: average$"):
        author.verify("centre", course=course)


def test_verify_says_when_it_passes_over_the_course_that_it_is_run_in(course, folder, monkeypatch):
    for place, options, told in [(course, [], True), (course, ["--course", "."], False), (course.parent, [], False)]:
        monkeypatch.chdir(place)
        output = CliRunner().invoke(author.app, ["verify", "absent", *options]).output
        assert "no lab named" in output
        assert ("add: --course ." in output) == told


@pytest.mark.parametrize("encoding", ["utf-8-sig", "gbk", "utf-16"])
def test_a_course_reads_the_same_however_it_was_saved(course, folder, encoding):
    new_lab(course, "rows", "c")
    before = (read_course(course), load_labs(course))
    for path in course.rglob("[!.]*.*"):
        path.write_bytes(path.read_text("utf-8").replace("\n", "\r\n").encode(encoding))
    assert (read_course(course), load_labs(course)) == before


def test_a_file_that_is_cut_anywhere_is_read_or_named(folder):
    whole = {name: (folder / name).read_bytes() for name in ("lab.toml", "mistakes.toml", "checks.py")}

    @given(st.sampled_from(sorted(whole)), st.floats(0, 1), st.binary(max_size=3))
    def cut(name, share, rubbish):
        (folder / name).write_bytes(whole[name][: int(share * len(whole[name]))] + rubbish)
        try:
            assert load_lab(folder).max_score > 0
        except LabError as error:
            assert str(error).startswith(str(folder / name))
        finally:
            (folder / name).write_bytes(whole[name])

    cut()


def test_a_course_inside_what_bubblewrap_mounts_is_hidden_from_learners(tmp_path):
    with tempfile.TemporaryDirectory(dir=sys.prefix) as seen, tempfile.TemporaryDirectory(dir=sys.prefix) as course:
        new_course(Path(course), ["en"], bundled=True)
        lab = load_lab(new_lab(Path(course), "centre", "python"))
        for path in (seen, course):
            Path(path).chmod(0o755)
        Path(seen, "file").touch()
        settings = Settings(data=tmp_path, course=course, sandbox="bubblewrap")
        with Grader(launcher_for(settings, print)) as grader:
            report = grader.grade(lab, f"import os\nprint(os.listdir({seen!r}), os.listdir({course!r}))", 1)
    assert report.output.strip() == "['file'] []"


def test_a_long_examination_says_how_far_it_has_come(capsys, monkeypatch):
    monkeypatch.setattr(progress, "LINE_SECONDS", 0)
    findings = [Finding("solution", None, 2), Finding("starter", "it scored", 2)]
    assert list(progress.with_progress(iter(findings), "swish", "files")) == findings
    assert capsys.readouterr() == ("", "swish: 1 of 2 files graded\nswish: 2 of 2 files graded\n")
