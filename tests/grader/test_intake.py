"""Files as people really save them."""

import contextlib
import io
import json
import zipfile

import pytest
from hypothesis import given
from hypothesis import strategies as st

from blocklab.catalog import load_labs
from blocklab.intake import MAX_SOURCE_BYTES, MAX_UPLOAD_BYTES, Refused, read_submission
from blocklab.kit import kit_files, kit_zip

LABS = load_labs()
STREAM, BLOCK = LABS["residual-stream"], LABS["c-block"]


def read(name, data, lab=STREAM):
    return read_submission(lab, name, data, LABS.values())


def notebook(*cells, **more):
    return json.dumps({"cells": [{"cell_type": "code", "source": cell, **more} for cell in cells]}).encode()


@pytest.mark.parametrize("lab", [STREAM, BLOCK], ids=lambda lab: lab.id)
@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize(
    ("encoding", "comment"),
    [
        ("utf-8", "残差流：先读，再加 🙂 ★→≈"),
        ("utf-8", "ε∑"),
        ("utf-8-sig", "残差流"),
        ("utf-16", "残差流"),
        ("gbk", "残差流：把更新量加到隐藏状态上"),
        ("cp1252", "mise à jour du flux résiduel, déjà vérifiée"),
    ],
)
def test_encodings_and_newlines(lab, newline, encoding, comment):
    source = f"{'#' if lab is STREAM else '//'} {comment}\n{lab.solution}"
    assert read(lab.filename, source.replace("\n", newline).encode(encoding), lab) == source


def test_a_short_chinese_comment_is_not_taken_for_accented_letters():
    source = f"// 求和\n{BLOCK.solution}"
    assert read("a.c", source.encode("gbk"), BLOCK) == source


@pytest.mark.parametrize("lab", LABS)
def test_each_starter_is_read_as_it_is(lab):
    for encoding in ("utf-8", "utf-16", "gb18030"):
        assert read(LABS[lab].filename, LABS[lab].starter.encode(encoding), LABS[lab]) == LABS[lab].starter


@given(st.text(st.characters(exclude_categories=["Cc", "Cs"]), max_size=200), st.booleans())
def test_any_comment_in_utf8_is_kept(comment, alone):
    source = f"# {comment}\n{'' if alone else STREAM.solution}"
    assert read("a.py", source.encode()) == source


@pytest.mark.parametrize("name", ["实验 3 (1).py", "SOLUTION.PY", "solution.py.txt", "solution", "../v1.2.py"])
def test_file_names(name):
    assert read(name, STREAM.solution.encode()) == STREAM.solution


def test_a_line_that_uses_blocklab_is_commented_out_once_however_many_statements_it_holds():
    cell = "import blocklab as b\nb; b; b(\n)\nx = 1"
    assert read("lab.ipynb", notebook(cell)) == "# import blocklab as b\n# b; b; b(\n# )\nx = 1\n"


def test_a_notebook_is_graded_on_its_code(bubblewrap_grader):
    cells = [
        ["%matplotlib inline\n", "!pip install torch\n", "files = !ls\n", "torch.add?"],
        "%%bash\nif true; then echo hello; fi",
        "if True:\n    %time 1 + 1",
        "assert (7\n%len('abc')) == 1",
        "%%time\n" + STREAM.solution,
    ]
    source = read("lab.ipynb", notebook(*cells, outputs=[{"data": {"image/png": "A" * 10**6}}]))
    report = bubblewrap_grader.grade(STREAM, source, seed=1)
    assert (report.score, report.message) == (STREAM.max_score, None)


@pytest.mark.parametrize(
    ("name", "data", "reason", "words"),
    [
        ("a.py", b"", "unreadable", "empty"),
        ("a.py", b"\xef\xbb\xbf \r\n", "unreadable", "empty"),
        ("a.py", bytes(range(256)), "unreadable", "not readable text"),
        ("a.py", b"%PDF-1.7\n", "wrong_kind", "a PDF"),
        ("a.py", kit_zip(STREAM, "en"), "wrong_kind", "an archive"),
        ("student.c", BLOCK.solution.encode(), "wrong_kind", "a .c file"),
        ("a.py", BLOCK.solution.encode(), "wrong_kind", "the lab c-block"),
        ("a.py", b"#" * (MAX_SOURCE_BYTES + 1), "too_large", "256 KB"),
        ("a.ipynb", b" " * (MAX_UPLOAD_BYTES + 1), "too_large", "20 MB"),
        ("a.ipynb", notebook("#" * (MAX_SOURCE_BYTES + 1)), "too_large", "code cells"),
        ("a.ipynb", notebook("x = 1")[:-5], "unreadable", "cut short"),
        ("a.ipynb", b'{"x":' + b"[" * 10**5, "unreadable", "not a Jupyter notebook"),
        ("a.ipynb", notebook(), "unreadable", "no code"),
        ("a.ipynb", b"", "unreadable", "no code"),
    ],
    ids=range(14),
)
def test_a_refusal_names_its_cause(name, data, reason, words):
    with pytest.raises(Refused) as refused:
        read(name, data)
    assert refused.value.reason == reason
    assert words in refused.value.text.en


@pytest.mark.parametrize("lab", LABS)
def test_another_labs_file_is_told_by_what_it_defines_and_not_by_its_words(lab):
    lab = LABS[lab]
    if lab.manifest.language == "python" and lab is not STREAM:
        with pytest.raises(Refused, match=f"the lab {lab.id}:"):
            read("a.py", lab.starter.encode())
    for source in (f"# {lab.manifest.functions}", f"{lab.solution}\ndef run_stack(): pass"):
        assert read("a.py", source.encode()) == source


def test_a_file_of_exactly_the_limit_is_taken():
    assert len(read("a.py", STREAM.solution.encode().ljust(MAX_SOURCE_BYTES, b"#"))) == MAX_SOURCE_BYTES


@given(st.binary() | st.lists(st.text()).map(lambda cells: notebook(*cells)), st.sampled_from(["a.py", "a.ipynb"]))
def test_any_bytes_give_storable_source_or_a_refusal(data, name):
    with contextlib.suppress(Refused):
        assert b"\0" not in read(name, data).encode()


@pytest.mark.parametrize("lab", LABS)
def test_a_kit_holds_no_answer(lab):
    files = kit_files(LABS[lab], "zh")
    assert not {LABS[lab].solution, LABS[lab].files["checks.py"], *LABS[lab].variants.values()} & set(files.values())
    with zipfile.ZipFile(io.BytesIO(kit_zip(LABS[lab], "zh"))) as archive:
        assert {name.partition("/")[2]: archive.read(name).decode() for name in archive.namelist()} == files
