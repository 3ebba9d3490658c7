"""A learner's machine: the commands, run in this process so that torch is loaded once for all of them."""

import json
from dataclasses import dataclass

import pytest
import typer
from typer.testing import CliRunner

from blocklab import jupyter
from blocklab.client import local
from blocklab.commands import grade, learner, remote
from blocklab.grading import Grader
from blocklab.sandbox.plain import Plain

# For a test on `server` to which the kind of database makes no difference.
one_database = pytest.mark.parametrize("backend", ["sqlite"], indirect=True)

app = typer.Typer()
for commands in (learner, remote, grade):
    app.add_typer(commands.app)


class KeptWarm(Grader):
    def __exit__(self, *_):
        pass


@dataclass
class Ran:
    status: int
    out: str
    err: str

    @property
    def report(self):
        return json.loads(self.out)


def run(*arguments, typed=None):
    result = CliRunner().invoke(app, list(map(str, arguments)), input=typed, catch_exceptions=False)
    return Ran(result.exit_code, result.stdout, result.stderr)


def log_in(client):
    """As the account of an API client."""
    ran = run("login", client.base_url, typed=client.headers["Authorization"].removeprefix("Bearer "))
    assert ran.status == 0, ran.err


@pytest.fixture(scope="session")
def plain_grader():
    grader = KeptWarm(Plain())
    yield grader
    grader.close()


@pytest.fixture
def home(tmp_path, monkeypatch, plain_grader):
    """An empty working folder, in an English locale, with nobody logged in."""
    (folder := tmp_path / "home").mkdir()
    monkeypatch.chdir(folder)
    monkeypatch.setenv("BLOCKLAB_LOGINS", str(tmp_path / "config/logins.json"))
    monkeypatch.setenv("LC_ALL", "C.UTF-8")
    monkeypatch.setattr(local, "Grader", lambda launcher: plain_grader)
    monkeypatch.setattr(jupyter, "_graders", {})
    return folder
