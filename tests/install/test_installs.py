"""From a wheel and from a git URL to a graded lab, and the learner's install beside them."""

import json
import re
import shlex
import shutil
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path

import pytest
from checkout import copy_checkout
from installer import LOCK
from installing import Install, python_for_anyone, succeed, uv
from serving import serving
from uv import find_uv_bin

from blocklab.catalog import BUNDLED, load_labs
from blocklab_server.site import ensure_site

LABS = load_labs()
STREAM, BLOCK = LABS["residual-stream"], LABS["c-block"]


@pytest.fixture(scope="module")
def folder():
    """Not pytest's own, which is closed to other users."""
    with tempfile.TemporaryDirectory(prefix="blocklab-install-", dir="/tmp") as name:
        Path(name).chmod(0o755)
        yield Path(name)


@pytest.fixture(scope="module")
def git_url(folder):
    repository = copy_checkout(folder / "repository", with_bundle=False)
    git = ["git", "-C", repository, "-c", "user.name=Test", "-c", "user.email=test@example.edu"]
    for step in (["init"], ["add", "."], ["commit", "--no-gpg-sign", "--no-verify", "-m", "All"]):
        succeed(*git, *step)
    return f"git+{repository.as_uri()}"


@pytest.fixture(scope="module")
def wheel(folder):
    """Built from the sdist, so that both are tried. Its source is gone before it is installed."""
    source = copy_checkout(folder / "source", with_bundle=True)
    uv("build", source, "--python", sys.executable, "--out-dir", folder / "dist")
    shutil.rmtree(source)
    [built] = folder.glob("dist/*.whl")
    return built


@contextmanager
def served(install):
    """The server, and an API token that the installed command made."""
    data = install.home / "data"
    with serving(data, command=lambda arguments: install.command("blocklab", "serve", *arguments)) as server:
        added = install.blocklab("user", "add", "learner-1", "--data", data)
        assert added.returncode == 0, added.stderr
        yield server, added.stdout.splitlines()[-1]


@pytest.fixture(scope="module")
def from_git(folder, git_url):
    install = Install(folder / "from-git")
    install.add(f"blocklab[server] @ {git_url}")
    install.borrow_site(ensure_site(BUNDLED, print))
    with served(install) as (server, token):
        yield install, server, token


@pytest.fixture(scope="module")
def from_wheel(folder, wheel):
    """The user installs the wheel. The libraries are there already, because the cache is closed to other users."""
    install = Install(folder / "from-wheel", python_for_anyone(), unprivileged=True)
    install.add(f"{wheel}[server]")
    uv("pip", "uninstall", "--python", install.venv, "blocklab")
    shutil.copy(find_uv_bin(), install.venv / "bin")
    install.borrow_site(ensure_site(BUNDLED, print))
    install.hand_over()
    succeed(*install.command("uv", "pip", "install", "--offline", "--python", install.venv, f"{wheel}[server]"))
    with served(install) as (server, token):
        yield install, server, token


@pytest.fixture(params=["from_wheel", "from_git"])
def installed(request):
    return request.getfixturevalue(request.param)


@pytest.fixture(scope="module")
def learner(folder, git_url):
    """Installed by pip, on a machine that has git and no Node."""
    (folder / "programs").mkdir()
    (folder / "programs/git").symlink_to(shutil.which("git"))
    install = Install(folder / "learner", path=str(folder / "programs"))
    pip = [sys.executable, "-m", "pip", "--python", install.venv, "install", "--no-compile", "--constraint", LOCK]
    succeed("env", f"PATH={install.path}", *pip, git_url)
    return install


def test_it_serves_the_course_with_its_formulas_and_its_editor(installed):
    _, server, _ = installed
    with server.client() as client:
        for language in ("en", "zh"):
            page = client.get(f"/{language}/labs/{STREAM.id}/").raise_for_status()
            assert STREAM.manifest.title[language] in page.text
            assets = re.findall(r'(?:src|href)="([^"#]+\.(?:js|css))"', page.text)
            assert {"katex.min.js", "codemirror.js"} <= {Path(asset).name for asset in assets}
            assert all(client.get(page.url.join(asset)).raise_for_status().content for asset in assets)
        client.post(server.link)
        assert client.get("/dashboard").status_code == 200


def test_it_grades_a_lab_in_each_language(installed):
    _, server, token = installed
    with server.client(token) as client:
        assert [client.grade(lab.id, lab.solution)["score"] for lab in (STREAM, BLOCK)] == [
            STREAM.max_score,
            BLOCK.max_score,
        ]
        assert client.grade(STREAM.id, STREAM.starter)["score"] == 0


def test_the_solutions_in_the_package_are_hidden_from_a_submission(installed):
    install, server, token = installed
    solution = install.packages / "blocklab/course/labs" / STREAM.id / "solution.py"
    assert solution.read_text("utf-8") == STREAM.solution
    with server.client(token) as client:
        for path in (solution, f"/opt/blocklab/{solution.relative_to(install.packages)}"):
            report = client.grade(STREAM.id, f"exec(open({str(path)!r}).read())\n")
            assert (report["status"], report["score"]) == ("graded", 0)


def test_it_has_all_that_the_site_is_built_from(installed):
    install, server, _ = installed
    if install.python == sys.executable:  # the borrowed site is for this version of Python
        assert "Building" not in server.output
    cells = "".join(path.read_text("utf-8") for path in BUNDLED.glob("docs/cells/*.py"))
    modules = sorted(set(re.findall(r"(?m)^\s*(?:import|from) (\w+)", cells)))
    script = "import importlib.util, sys; print(*filter(importlib.util.find_spec, sys.argv[1:]))"
    assert succeed(*install.command("python", "-c", script, *modules)).split() == modules


def test_the_wheels_server_is_not_root(from_wheel):
    _, server, _ = from_wheel
    assert server.family()[0].uids().real != 0
    assert server.data.stat().st_uid != 0


def test_the_doctor_finds_an_install_whole_and_a_folder_closed(from_wheel):
    install, server, _ = from_wheel
    whole = install.blocklab("doctor", "--data", server.data)
    assert whole.returncode == 0, whole.stdout
    assert "running on this data folder" in whole.stdout
    closed = install.blocklab("doctor", "--data", "/usr/blocklab-data", "--port", 0)
    assert closed.returncode == 1
    assert re.search(r"sudo install -d -o \S+ /usr/blocklab-data\n", closed.stdout)


def test_a_learners_install_has_none_of_the_servers_libraries(learner):
    assert {"blocklab", "httpx", "typer"} <= learner.names()
    assert not {"torch", "numpy", "fastapi", "sqlalchemy", "celery", "mkdocs", "docker", "redis"} & learner.names()
    assert not (learner.packages / "blocklab_server/static/vendor").exists()
    assert {"submit", "doctor", "serve"} <= set(learner.blocklab("--help").stdout.split())


def test_a_learner_submits_with_no_torch(learner, from_git):
    _, server, token = from_git
    assert learner.blocklab("login", server.url, input=token).returncode == 0
    (learner.home / "mine.py").write_text(STREAM.solution, "utf-8")
    submitted = learner.blocklab("submit", STREAM.id, "mine.py", "--json")
    assert (submitted.returncode, json.loads(submitted.stdout)["score"]) == (0, STREAM.max_score)


def test_what_a_learners_install_cannot_do_it_explains(learner):
    (learner.home / "mine.py").write_text(STREAM.solution, "utf-8")
    for arguments, mend in [(["check", STREAM.id, "mine.py"], "torch numpy"), (["serve"], "'blocklab[server]'")]:
        refused = learner.blocklab(*arguments)
        assert refused.returncode and refused.stderr.count("\n") == 1
        assert refused.stderr.endswith(f" {mend}\n")


def test_the_doctor_tells_how_to_make_a_server_of_a_learners_install(learner):
    """Last, because it changes the install."""
    said = learner.blocklab("doctor")
    assert said.returncode == 1
    commands = [shlex.split(line) for line in said.stdout.splitlines() if line.startswith(" " * 8)]
    packages = {package for words in commands if "apt" in words for package in words[words.index("install") + 1 :]}
    assert packages == {"gcc", "libc6-dev", "npm", "redis-server", "bubblewrap", *packages & {"libseccomp2"}}
    for_check, for_server, for_bundle = (words[1:] for words in commands if words[0] == "uv")
    assert " + torch==" in uv(*for_check, "--dry-run")
    planned = uv(*for_server, "--dry-run")
    assert " + fastapi==" in planned and not re.search(r" [+-] blocklab", planned)  # and not another from PyPI
    uv(*for_bundle)
    assert re.search(r"ok +KaTeX and the code editor", learner.blocklab("doctor").stdout)
