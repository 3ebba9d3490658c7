"""`login`, `start` and `submit` against a real server, and against one that misbehaves."""

import contextlib
import io
import json
import os
import re
import site
import stat
import subprocess
import sys
import threading
import zipfile
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import httpx
import pytest
from learning import log_in, one_database, run
from serving import free_port

from blocklab.client import logins, wheel
from blocklab.client import server as client_module
from blocklab.kit import zipped
from blocklab_server.web.kits import CLIENT_PATH


@contextlib.contextmanager
def stand_in(answer):
    """A server whose `answer(request)` gives a status, a body and headers, or None to hang up. Yields its requests."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            http.requests.append(self)
            if reply := answer(self):
                status, body, headers = reply
                self.send_response(status)
                for name, value in {"Content-Length": len(body), **headers}.items():
                    self.send_header(name, value)
                self.end_headers()
                self.wfile.write(body)

        do_POST = do_GET

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as http:
        http.requests, http.url = [], f"http://127.0.0.1:{http.server_port}"
        threading.Thread(target=http.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield http
        finally:
            http.shutdown()


@one_database
def test_log_in_start_submit_mend_and_log_out(home, person, server, lab, monkeypatch):
    client = person()
    assert "not logged in" in run("submit", lab.id).err
    assert "does not accept this token" in run("login", server.url, typed="mistyped").err
    assert logins.load().tokens == {}
    log_in(client)
    assert stat.S_IMODE(Path(os.environ["BLOCKLAB_LOGINS"]).stat().st_mode) == 0o600

    assert "run `blocklab check`" in run("start", lab.id).out
    monkeypatch.chdir(lab.id)
    assert f"({server.url}/en/chapters/05-residual-stream/#rms)" in Path("TASK.md").read_text()
    Path("solution.py").write_text(lab.mistakes["stale_residual"].apply(lab.solution))
    wrong = run("submit", "--lang", "zh")
    assert wrong.status == 1
    assert lab.mistakes["stale_residual"].zh in wrong.out
    assert re.search(r"(?m)^ +[x. ]*x[x. ]*$", wrong.out), "no picture of where the tensor differs"
    assert client.get(re.search(r"http\S+", wrong.err)[0]).status_code == 200
    assert run("check", "--lang", "zh", "--seed", re.search(r"种子 (\d+)", wrong.out)[1]).out == wrong.out

    Path("mended.py").write_text(lab.solution)
    right = run("submit", "mended.py")
    assert (right.status, right.out.count("PASS")) == (0, len(lab.checks))

    assert run("logout").status == 0
    assert "not logged in" in run("submit").err


@one_database
def test_a_lost_answer_and_a_cut_stream_make_one_submission_and_one_report(home, person, server, lab):
    client, faults = person(), ["lose the answer", "unavailable", None, "cut", "unavailable"]

    def relay(request):
        headers = {name: value for name, value in request.headers.items() if name != "Host"}
        real = client.request(request.command, request.path, content=request.body, headers=headers)
        match faults.pop(0) if faults else None:
            case "lose the answer":
                return None
            case "unavailable":
                return 503, b"<h1>Restarting</h1>", {}
            case "cut":
                return 200, real.content[: len(real.content) // 4], {"Content-Length": len(real.content)}
        return real.status_code, real.content, {}

    (home / "solution.py").write_text(lab.solution)
    with stand_in(relay) as proxy:
        logins.remember(proxy.url, client.headers["Authorization"].split()[1])
        ran = run("submit", lab.id)
    assert (ran.status, faults, ran.out.count("PASS")) == (0, [], len(lab.checks))
    assert "connection was lost" in ran.err
    assert len(client.get(f"/api/labs/{lab.id}/submissions").json()) == 1


def test_the_wait_is_shown_and_a_server_that_stays_away_is_given_up_on(home, monkeypatch):
    streams = [b'event: waiting\ndata: {"message": "3 ahead of you \\u001b[2J"}\n\n']

    def answer(request):
        if request.command == "POST":
            return 202, b'{"id": "abc", "notice": "One day late."}', {}
        return (200, streams.pop(), {}) if streams else None

    monkeypatch.setattr(client_module, "PATIENCE_SECONDS", 0.3)
    (home / "solution.py").write_text("x = 1")
    with stand_in(answer) as http:
        logins.remember(http.url, "token")
        ran = run("submit", "any")
    assert ran.status == 2
    assert "3 ahead of you \\x1b[2J" in ran.err and "One day late." in ran.err
    assert ran.err.endswith(f"The result will be at {http.url}/submissions/abc\n")
    assert "cannot be reached" in run("submit", "any").err


def test_a_token_goes_only_to_the_server_it_was_made_for(home, monkeypatch):
    (home / "solution.py").write_text("x = 1")
    with (
        stand_in(lambda request: (404, b"<h1>Not here</h1>", {})) as other,
        stand_in(lambda request: (307, b"", {"Location": other.url + request.path})) as own,
    ):
        monkeypatch.setenv("HTTP_PROXY", other.url)
        logins.remember(own.url, "secret")
        assert "points to another address" in run("submit", "any").err
        assert "not logged in" in run("submit", "any", "--server", other.url).err
        assert other.requests == []
        assert "does not answer as a Blocklab server" in run("start", "any", "--server", other.url).err
    assert [request.headers["Authorization"] for request in own.requests + other.requests] == ["Bearer secret", None]


def test_a_private_lab_comes_from_the_server_and_is_never_checked_as_the_bundled_one(home, lab):
    def kit(request):
        id = request.path.split("/")[3]
        return 200, zipped({f"{id}/.blocklab": f"{id}\nprivate\n".encode(), f"{id}/solution.py": b"theirs = 1\n"}), {}

    with stand_in(kit) as http:
        logins.remember(http.url, "token")
        for id, words in {"secret": "on the course's server", lab.id: "not the one on this machine"}.items():
            assert "run `blocklab submit`" in run("start", id).out
            assert (home / id / "solution.py").read_text() == "theirs = 1\n"
            assert words in run("check", id).err
        (home / "secret/solution.py").write_text("mine")
        assert "is unchanged" in run("start", "secret").out
        assert (home / "secret/solution.py").read_text() == "mine"
        assert "holds the kit of the lab secret" in run("start", lab.id, "secret").err
    assert "Score: 0/" in run("check", lab.id, "--any-version").out


def test_a_kit_is_made_here_while_the_server_is_away(home, lab):
    logins.remember(f"http://127.0.0.1:{free_port()}", "token")
    assert "this machine's copy" in run("start", lab.id).err
    assert (home / lab.id / "solution.py").read_text() == lab.starter


def test_starting_again_inside_a_kit_mends_it_and_makes_no_second_one(home, lab, monkeypatch):
    run("start", lab.id)
    monkeypatch.chdir(lab.id)
    Path("solution.py").write_text("mine")
    Path("TASK.md").unlink()
    assert "is unchanged" in run("start", lab.id).out
    assert Path("solution.py").read_text() == "mine" and Path("TASK.md").exists() and not Path(lab.id).exists()


def test_the_untouched_starter_is_not_taken_for_work_done_in_the_notebook(home, lab, monkeypatch):
    run("start", lab.id)
    monkeypatch.chdir(lab.id)
    for path in (".blocklab", "solution.py"):
        os.utime(path, (1e9, 1e9))
    assert f"{lab.id}.ipynb has been changed, and solution.py has not" in run("submit").err
    assert "Score: 0/" in run("check", f"{lab.id}.ipynb").out
    Path("solution.py").write_text(lab.solution)
    assert run("check").status == 0


@pytest.mark.parametrize("name", ["../outside", "a/../../outside", "..\\outside", "C:outside"])
def test_a_kit_cannot_write_outside_its_folder(home, name):
    with stand_in(lambda request: (200, zipped({"lab/.blocklab": b"lab", f"lab/{name}": b""}), {})) as http:
        assert "not a kit" in run("start", "lab", "--server", http.url).err
    assert list(home.iterdir()) == []


@one_database
def test_the_servers_own_package_has_no_labs_and_submits_without_torch(home, person, server, lab):
    log_in(person())
    pip = [sys.executable, "-m", "pip", "install", "-q", "--no-index", "--no-deps", "--no-compile", "--no-cache-dir"]
    subprocess.run([*pip, "--target", "site", server.url + CLIENT_PATH], check=True, env=os.environ | {"no_proxy": "*"})
    assert not [path for path in Path("site").rglob("labs") if "templates" not in path.parts]

    def installed(*arguments):
        # With -S the checkout is not importable, though its libraries are.
        environment = os.environ | {"PYTHONPATH": os.pathsep.join([str(home / "site"), *site.getsitepackages()])}
        command = [sys.executable, "-S", "-X", "importtime", "site/bin/blocklab", *arguments]
        return subprocess.run(command, env=environment, capture_output=True, text=True)

    assert lab.id in [row["id"] for row in json.loads(installed("labs", "--json").stdout)]
    assert "run `blocklab submit`" in installed("start", lab.id).stdout
    (home / lab.id / "solution.py").write_text(lab.solution)
    submitted = installed("submit", lab.id)
    assert submitted.returncode == 0
    imported = set(re.findall(r"(?m)\| +(\w+)$", submitted.stderr))
    assert "httpx" in imported
    assert imported & {"torch", "numpy", "blocklab_server", "fastapi", "docker", "sqlalchemy"} == set()


def test_published_solutions_are_in_the_package(lab):
    with zipfile.ZipFile(io.BytesIO(wheel.build(with_solutions=True))) as archive:
        assert archive.read(f"blocklab/course/labs/{lab.id}/solution.py").decode() == lab.solution


@one_database
def test_a_host_header_cannot_put_code_in_a_notebook(visitor, lab):
    answer = visitor.get(f"/api/labs/{lab.id}/notebook", headers={"Host": 'a";print(1);"'})
    assert answer.status_code == httpx.codes.BAD_REQUEST or "print(1)" not in answer.text
    assert visitor.get("/api/labs/c-block/notebook").status_code == 404
