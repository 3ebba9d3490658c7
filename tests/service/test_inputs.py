"""Files as learners bring them, through every route: the API, `submit`, `check`, `grade` and a notebook's calls."""

import json
from dataclasses import dataclass

import pytest
from learning import log_in, one_database, run
from serving import blocklab

from blocklab.catalog import load_labs
from blocklab.jupyter import open_lab
from blocklab.kit import kit_zip

pytestmark = one_database

LABS = load_labs()
STREAM, BLOCK = LABS["residual-stream"], LABS["c-block"]
PY, C = STREAM.solution, BLOCK.solution
RETURN = "    return tensor.square().mean().sqrt().item()\n"
LINE = PY[: PY.index(RETURN)].count("\n") + 1
EXTRAS = """
import dataclasses
import numpy

@dataclasses.dataclass
class Helper:
    size: int = 3

print("trying", numpy.zeros(Helper().size))
if __name__ == "__main__":
    raise SystemExit(input())
"""
NOISE = r"""    import os; os.write(1, b"\x00\xff\x1b[2J<script>[bold]")""" + "\n"
CELLS = [
    {"cell_type": "code", "source": ["%matplotlib inline\n", "!pip install torch"], "metadata": {}, "outputs": []},
    {"cell_type": "markdown", "source": "def run_stack(): not code"},
    {"cell_type": "code", "source": f"%%time\n{PY}", "outputs": [{"data": {"image/png": "A" * 400_000}}]},
    {"cell_type": "code", "source": 'from blocklab.jupyter import open_lab\nlab = open_lab("x")\nlab.submit()'},
]


@dataclass
class Form:
    data: str | bytes
    outcome: str = "full marks"  # or "fewer marks", or "refused"
    words: str = ""
    line: int | None = None
    name: str = "solution.py"
    lab: str = STREAM.id

    def write(self, folder):
        folder.mkdir(exist_ok=True)
        (folder / self.name).write_bytes(self.data.encode() if isinstance(self.data, str) else self.data)
        return folder / self.name

    def verify(self, report):
        assert report["status"] == "graded"
        assert ("full marks" if report["score"] == report["max_score"] else "fewer marks") == self.outcome
        parts = [report, *report["checks"]]
        assert self.words in "\n".join(part["message"] + part["output"] for part in parts)
        assert self.line is None or self.line in [part["line"] for part in parts]
        assert self.outcome != "full marks" or not report["message"]


def wrong(line, words, at=LINE):
    return Form(PY.replace(RETURN, line), "fewer marks", words, at)


FORMS = {
    "BOM and CRLF": Form(b"\xef\xbb\xbf" + PY.replace("\n", "\r\n").encode()),
    "UTF-16": Form(f"# 残差流\n{PY}".encode("utf-16")),
    "GBK, any name": Form(f"# 残差流：把更新量加到隐藏状态上\n{PY}".encode("gbk"), name="实验 3 (1).py"),
    "cp1252, no final newline": Form(f"# flux résiduel, déjà vérifié\n{PY}".rstrip().encode("cp1252")),
    "notebook": Form(json.dumps({"cells": CELLS}), name="lab.ipynb"),
    "main block, prints and helpers": Form(PY + EXTRAS, words="trying [0. 0. 0.]"),
    "main in C": Form(f"{C}\nint main(void) {{ return 1; }}", name="student.c", lab=BLOCK.id),
    "full-width": wrong("    return float（tensor）\n", "（ (U+FF08). Type ( in its place"),
    "curly quotes": wrong("    return float(“1”)\n", 'Type " in its place'),
    "full-width in C": Form("int x = 1；", "fewer marks", "Type ; in its place", 1, "student.c", BLOCK.id),
    "tabs": wrong("    x = 1\n\treturn x\n", "mixes tabs with spaces", LINE + 1),
    "misspelt": Form(PY.replace("def run_stack", "def run_stak"), "fewer marks", "There is a run_stak"),
    "no return": wrong("    tensor.mean()\n", "Is a return statement missing?", None),
    "input": wrong("    return float(input())\n", "Nobody can answer input()"),
    "no such package": wrong("    import no_such_package\n", "not installed"),
    "noise in output": Form(PY.replace(RETURN, NOISE + RETURN), words="\\x00\ufffd\\x1b[2J<script>[bold]"),
    "another lab": Form(LABS["attention"].starter, "refused", "the lab attention"),
    "empty": Form("", "refused", "The file is empty"),
    "PDF": Form(b"%PDF-1.7\n", "refused", "a PDF", name="report.pdf"),
    "archive": Form(kit_zip(STREAM, "en"), "refused", "an archive", name="kit.zip"),
}


@pytest.mark.parametrize("form", FORMS.values(), ids=FORMS)
def test_the_api_the_terminal_and_a_notebook(home, person, capsys, form):
    client, file = person(), form.write(home)
    log_in(client)
    desk = open_lab(form.lab)
    answer = client.submit(form.lab, file.read_bytes(), file.name)
    commands = [run(command, form.lab, file, "--json") for command in ("submit", "check")]
    if form.outcome == "refused":
        assert form.words in answer.json()["detail"]
        assert [(ran.status, ran.err.strip()) for ran in commands] == [(2, answer.json()["detail"])] * 2
        for call in (desk.check, desk.submit):
            call(file)
            assert desk.report is None and form.words in capsys.readouterr().out
        assert client.get(f"/api/labs/{form.lab}/submissions").json() == []
        return
    form.verify(client.report(answer.json()["id"]))
    for ran in commands:
        form.verify(ran.report)
        assert ran.status == (form.outcome != "full marks")
    for call in (desk.check, desk.submit) if form.lab == STREAM.id else ():
        call(file)
        form.verify(desk.report)


@pytest.mark.parametrize("lab", [STREAM, BLOCK], ids=lambda lab: lab.id)
def test_grade_takes_them_all_and_gives_the_servers_report_for_its_seed(home, person, lab):
    forms = [form for form in FORMS.values() if form.lab == lab.id]
    mistake = lab.mistakes["stale_residual" if lab is STREAM else "overrun"]
    (faulty := home / lab.filename).write_text(mistake.apply(lab.solution))
    client = person()
    log_in(client)

    submitted = run("submit", lab.id, faulty, "--json").report
    [stored] = client.get(f"/api/labs/{lab.id}/submissions").json()
    from_api = client.get(f"/api/submissions/{stored['id']}").json()
    files = [form.write(home / str(number)) for number, form in enumerate(forms)]
    graded = blocklab("grade", lab.id, faulty, *files, "--json", "--seed", submitted["seed"], sandbox="bubblewrap")
    from_grade, *reports = map(json.loads, graded.stdout.splitlines())

    assert mistake.en in json.dumps(submitted, ensure_ascii=False)
    for report in (from_api, from_grade, run("check", lab.id, faulty, "--json", "--seed", submitted["seed"]).report):
        assert {key: report[key] for key in submitted} == submitted
    for form, report in zip(forms, reports, strict=True):
        if form.outcome == "refused":
            assert (report["status"], form.words in report["message"]) == ("refused", True)
        else:
            form.verify(report)
