"""The manual's guide, run from its own text. The server that it starts then shows edits, and keeps secrets."""

import io
import os
import re
import shutil
import signal
import subprocess
import sys
import zipfile
from pathlib import Path
from types import SimpleNamespace

import pytest
from bs4 import BeautifulSoup
from serving import ROOT, Server, environment, eventually, free_port

from blocklab.authoring.new import new_lab
from blocklab.catalog import load_labs
from blocklab_server.site import ensure_site
from blocklab_server.web.kits import CLIENT_PATH

GUIDE = (ROOT / "docs/manual/authors.md").read_text("utf-8").partition("## A first lab")[2].partition("\n## ")[0]
BLOCKS = re.findall(r"(?ms)(?:^`([\w/.]+)`\n\n)?^```\w+\n(.*?)^```", GUIDE)  # a file's name or none, and the text
SECRET = "zq7secret"


def replace(path, old, new):
    text = path.read_text("utf-8")
    assert old in text
    path.write_text(text.replace(old, new), "utf-8")


@pytest.fixture(scope="module")
def guide(tmp_path_factory):
    """Every file of the guide is saved and every command is typed. Only the port is another."""
    folder, port = tmp_path_factory.mktemp("guide"), free_port()
    typed = environment({"port": port, "sandbox": "bubblewrap", "logins": folder / "logins.json"})
    typed["PATH"] = os.pathsep.join([str(Path(sys.executable).parent), typed["PATH"]])
    here, server, ran = folder, None, {}
    try:
        for name, text in BLOCKS:
            if name:
                (here / name).parent.mkdir(parents=True, exist_ok=True)
                (here / name).write_text(text, "utf-8")
                continue
            for line in text.replace(":8000", f":{port}").splitlines():
                options = {"shell": True, "cwd": here, "env": typed, "stderr": subprocess.STDOUT}
                if line.startswith("cd "):
                    here /= line.removeprefix("cd ")
                elif line.startswith("blocklab serve"):
                    with (folder / "log").open("wb") as log:
                        process = subprocess.Popen(f"exec {line}", stdout=log, start_new_session=True, **options)
                    server = Server(f"http://127.0.0.1:{port}", here / "blocklab-data", {}, process, folder / "log")
                    eventually(server.healthy, seconds=900)
                else:
                    ran[line] = subprocess.run(line, stdout=subprocess.PIPE, encoding="utf-8", timeout=300, **options)
        assert (folder / "logins.json").exists(), ran
        token = re.search(r"bl_\w+", (folder / "logins.json").read_text())[0]
        with server.client(token) as learner:
            yield SimpleNamespace(course=here, server=server, ran=list(ran.values()), learner=learner)
    finally:
        if server:
            server.stop(signal.SIGTERM)
            print(server.output, file=sys.stderr)


@pytest.fixture(scope="module")
def edited(guide):
    """The lab is edited, and two are added with a marker in all that is private. One replaces a bundled lab."""
    drafts = guide.course.parent / "drafts"
    (drafts / "labs").mkdir(parents=True)
    for id, language, comment in [("attention", "python", f"\n# {SECRET}\n"), ("rows", "c", f"\n// {SECRET}\n")]:
        lab = new_lab(drafts, id, language)
        for path in [*lab.glob("solution.*"), *lab.glob("variants/*"), *lab.glob("glue.c")]:
            path.write_text(path.read_text("utf-8") + comment, "utf-8")
        replace(lab / "mistakes.toml", '"]]', f'"], ["{SECRET}", "{SECRET} edited"]]')
        replace(lab / "checks.py", "    same(", f"    {SECRET} = 1\n    same(")
    hidden = f"\n\n@check(hidden=True)\ndef unseen(learner):\n    learner.centre('{SECRET}')\n"
    replace(drafts / "labs/attention/checks.py", "\n\n@check(points=1", f"{hidden}\n\n@check(points=1")
    replace(
        drafts / "labs/attention/solution.py", "    return", "    if isinstance(x, str):\n        return x\n    return"
    )
    for lab in (drafts / "labs").iterdir():
        lab.rename(guide.course / "labs" / lab.name)
    replace(guide.course / "labs/swish/checks.py", "points=2", "points=5")
    replace(guide.course / "labs/swish/task.md", "Write", "Kindly write")
    eventually(lambda: "Kindly write" in guide.learner.get("/en/labs/swish/").text, seconds=300)
    eventually(lambda: guide.learner.get("/en/labs/rows/").status_code == 200, seconds=300)
    return guide


def test_the_guide_builds_a_lab_in_under_forty_lines():
    assert 0 < sum(text.count("\n") for name, text in BLOCKS if name) < 40


def test_the_guide_leads_to_a_graded_submission(guide):
    *before, submit = guide.ran
    assert [run.stdout for run in before if run.returncode] == []
    assert submit.returncode == 1
    assert re.search(r"report says `(.*?)`", GUIDE)[1] in submit.stdout
    report = guide.learner.grade("swish", "import torch\ndef swish(x, b): return x / (1 + torch.exp(-b * x))")
    assert report["score"] == report["max_score"] > 0


def test_the_course_lies_on_the_bundled_one_in_its_one_language(guide):
    page = BeautifulSoup(guide.learner.get("/en/labs/swish/").text, "html.parser")
    assert page.title.text.strip() == "Swish - My course"
    assert not page.select("#language-switch")
    assert {"3. Attention", "13. Welcome"} <= {link.text.strip().partition(":")[0] for link in page.select(".md-nav a")}
    assert guide.learner.get("/zh/labs/swish/").headers["location"] == "/en/labs/swish/"
    assert {"swish", "gpt"} <= {lab["id"] for lab in guide.learner.get("/api/labs").json()}


def test_edited_and_added_labs_grade_without_a_restart(edited):
    labs = load_labs(edited.course)
    for id, points in {"swish": 6, "attention": 4, "rows": 3}.items():
        report = edited.learner.grade(id, labs[id].solution)
        assert (report["score"], report["lab_version"]) == (points, labs[id].version)
    assert "centre(x)" in edited.learner.get("/en/labs/attention/").text


@pytest.fixture
def learner(guide):
    """One who has not handed in the solution, which their own pages would then show."""
    with guide.server.client(guide.server.add_user("learner-2").token) as client:
        yield client


def test_nothing_private_reaches_a_page_a_download_or_a_report(edited, learner):
    labs = load_labs(edited.course)
    site = ensure_site(edited.course, pytest.fail)  # the build that is being served
    seen = {path: path.read_bytes() for path in site.rglob("*") if path.is_file()}
    assert site / "en/search/search_index.json" in seen
    paths = ["/api/labs", "/api/labs/attention/notebook", CLIENT_PATH]
    telling = "def centre(x):\n    print(x)\n    raise ValueError(x)"
    wrong = {"attention": [telling, "def centre(x): return x - x.mean(0, keepdim=True)"], "rows": ["int x = ;"]}
    wrong["rows"] += ["int student_centre(const float *x, float *y, int r, int c) { return x[r * c]; }"]
    for id, sources in wrong.items():
        assert (
            all(SECRET in labs[id].files[name] for name in ("checks.py", "mistakes.toml"))
            and SECRET in labs[id].solution
        )
        paths += [f"/api/labs/{id}/starter", f"/api/labs/{id}/kit", f"/desk/labs/{id}"]
        for source in sources:
            report = learner.grade(id, source)
            assert (report["status"], report["score"]) == ("graded", 0)
            paths += [f"/api/submissions/{report['id']}{end}" for end in ("", "/events")]
            paths += [f"/submissions/{report['id']}", f"/desk/submissions/{report['id']}/events"]
    for path in paths:
        seen[path] = learner.get(path).raise_for_status().content
        if zipfile.is_zipfile(archive := io.BytesIO(seen[path])):
            with zipfile.ZipFile(archive) as files:
                seen |= {f"{path}/{name}": files.read(name) for name in files.namelist()}
    assert "/api/labs/rows/kit/rows/framework/student.h" in seen
    assert [name for name, content in seen.items() if SECRET.encode() in content] == []


def test_a_faulty_edit_keeps_the_last_good_version_and_says_why(edited):
    learner, labs, good = edited.learner, edited.course / "labs", load_labs(edited.course)
    replace(labs / "swish/checks.py", 'randn("T D")', 'rnadn("T D")')  # only running it shows this
    replace(labs / "swish/starter.py", "raise", "raise  # from a later version\n    raise")
    (labs / "attention/lab.toml").write_text('language = "python"\n')
    replace(edited.course / "docs/en/chapters/13-welcome.md", "# Welcome", "# Welcome\n[Gone](gone.md)")
    shutil.rmtree(labs / "rows")
    for why in (
        r"swish: .*: checks\.py, line \d+, in gradients: NameError.*rnadn",
        r"attention/lab\.toml: chapter: it is missing",
        r"13-welcome\.md.*gone\.md",
    ):
        eventually(lambda why=why: re.search(why, edited.server.output), seconds=300)
    for id in ("swish", "attention"):
        report = learner.grade(id, good[id].solution)
        assert (report["score"], report["lab_version"]) == (good[id].max_score, good[id].version)
        assert learner.get(f"/api/labs/{id}/starter").text == good[id].starter
    assert "Gone" not in learner.get("/en/chapters/13-welcome/").raise_for_status().text
    assert learner.submit("rows", good["rows"].solution).status_code == 404
