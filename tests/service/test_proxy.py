"""`blocklab api` with JSON logs, behind nginx with the manual's configuration. There is no worker, so jobs wait."""

import json
import shutil
import socket
import ssl
import subprocess
import sys
from contextlib import contextmanager, suppress
from pathlib import Path
from types import SimpleNamespace

import httpx
import pytest
from classroom import Classroom, write_course
from serving import BLOCKLAB, LINK, Client, environment, eventually, free_port

from blocklab_server import processes
from blocklab_server.service import Service
from blocklab_server.settings import Settings
from blocklab_server.web.guard import MAX_BODY_BYTES, MAX_FORM_BYTES

# Requests from this address are not the proxy's.
STRANGER = "127.0.0.2"


@contextmanager
def running(command, port, **options):
    def listening():
        assert process.poll() is None, command
        with suppress(ConnectionError), socket.create_connection(("127.0.0.1", port)):
            return True

    with subprocess.Popen(command, **options) as process:
        try:
            eventually(listening, 300)
            yield
        finally:
            process.terminate()


def nginx(folder, port, upstream):
    program = shutil.which("nginx") or shutil.which("/usr/sbin/nginx")
    assert program, "nginx is not installed; `make test` installs it"
    request = "openssl req -x509 -newkey ed25519 -nodes -keyout privkey.pem -out fullchain.pem -subj /CN=test"
    subprocess.run([*request.split(), "-addext", "subjectAltName=IP:127.0.0.1"], cwd=folder, check=True)
    site = Path(__file__).with_name("nginx-site.conf").read_text()
    for old, new in {"443": f"127.0.0.1:{port}", ":8000;": f":{upstream};", "/etc/ssl/blocklab": folder}.items():
        site = site.replace(old, str(new), 1 if old == "443" else -1)
    scratch = "".join(f"{kind}_temp_path {kind};" for kind in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi"))
    (folder / "nginx.conf").write_text(
        f"daemon off; master_process off; pid pid; events {{}} http {{{scratch} {site}}}"
    )
    return running([program, "-p", folder, "-c", "nginx.conf", "-e", "stderr"], port)


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    folder = tmp_path_factory.mktemp("proxied")
    course, inner, outer = write_course(folder / "course"), free_port(), free_port()
    settings = Settings(data=folder / "data", course=course, database_url=None, redis_url=None)
    room = Classroom(Service(settings))
    options = {"data": settings.data, "course": course, "port": inner, "log_format": "json", "cache": folder}
    with (
        processes.private_redis(settings),
        (folder / "out").open("w") as out,
        (folder / "log").open("w") as log,
        running([*BLOCKLAB, "api"], inner, env=environment(options), stdout=out, stderr=log),
        nginx(folder, outer, inner),
    ):
        trust = ssl.create_default_context(cafile=folder / "fullchain.pem")
        url = f"https://127.0.0.1:{outer}"

        def client(**options):
            return Client(base_url=url, verify=trust, trust_env=False, timeout=120, **options)

        with client() as first:
            first.get("/api/labs", timeout=600).raise_for_status()
        yield SimpleNamespace(room=room, url=url, inner=inner, folder=folder, client=client)
    room.service.close()


def test_cookies_origins_and_links_follow_the_proxy(site):
    printed = httpx.URL(LINK.findall((site.folder / "out").read_text())[0])
    with site.client(headers={"Origin": site.url}) as browser:
        assert "Secure" in browser.post(printed.path).headers["Set-Cookie"]
        assert f"{site.url}/sign-in/bl_" in browser.post("/dashboard/users", data={"name": "a"}).text
        assert browser.get("/en/labs/plain").headers["Location"] == f"{site.url}/en/labs/plain/"
        for origin in (site.url.replace("https", "http"), f"http://127.0.0.1:{site.inner}"):
            assert browser.post("/sign-out", headers={"Origin": origin}).status_code == 403


def test_forwarded_headers_count_only_from_a_trusted_proxy(site):
    claims = {"X-Forwarded-Proto": "https", "X-Forwarded-Host": "a.invalid, b.invalid"}
    direct = f"http://127.0.0.1:{site.inner}"
    for address, origin in [("127.0.0.1", "https://b.invalid"), (STRANGER, direct)]:
        with httpx.Client(transport=httpx.HTTPTransport(local_address=address), trust_env=False) as client:
            assert client.get(f"{direct}/en", headers=claims).headers["Location"] == f"{origin}/en/"
    with site.client() as client:
        assert client.get("/en", headers=claims).headers["Location"] == f"{site.url}/en/"


def test_an_event_stream_is_not_buffered_and_is_kept_alive(site):
    with site.client(headers=site.room.headers(site.room.add(), "token")) as client:
        waiting = client.submit("plain", "def attempt(): ...").json()["id"]
        for path, wanted in [("api", {": ping"}), ("desk", {"event: pending", "event: progress", ": ping"})]:
            # A buffering proxy would sit on the stream for longer than this.
            with client.stream("GET", f"/{path}/submissions/{waiting}/events", timeout=30) as response:
                lines = response.iter_lines()
                while wanted:
                    wanted.discard(next(lines))


@pytest.mark.parametrize(
    ("path", "signed_in", "sent", "status"),
    [
        ("/api/labs/plain/submissions", False, 1, 401),
        ("/api/labs/plain/submissions", True, MAX_BODY_BYTES + 1, 413),
        ("/sign-in", False, MAX_FORM_BYTES + 1, 413),
    ],
)
@pytest.mark.parametrize("chunked", [False, True])
def test_a_refusal_comes_while_the_body_is_unfinished(site, path, signed_in, sent, status, chunked):
    headers = site.room.headers(site.room.add(), "token") if signed_in else {}
    headers |= {"Host": "test", "Content-Type": "multipart/form-data; boundary=x"}
    headers |= {"Transfer-Encoding": "chunked"} if chunked else {"Content-Length": sent}
    head = "\r\n".join([f"POST {path} HTTP/1.1", *(f"{name}: {value}" for name, value in headers.items()), "", ""])
    body = b'--x\r\nContent-Disposition: form-data; name="file"; filename="a.py"\r\n\r\n'.ljust(sent, b"#")
    with socket.create_connection(("127.0.0.1", site.inner), timeout=60) as connection:
        connection.sendall(head.encode() + (b"%x\r\n%b\r\n" % (len(body), body) if chunked else b""))
        assert connection.recv(12) == b"HTTP/1.1 %d" % status


def test_the_log_is_json_and_holds_no_secret_or_code(site):
    learner = site.room.add()
    link, password, code = site.room.secret(learner, "link"), "a-pass-phrase-to-hide", "def attempt(): 'code-to-hide'"
    with site.client(headers={"Origin": site.url}) as browser:
        browser.get(f"/sign-in/{link}")
        browser.post(f"/sign-in/{link}")
        browser.post("/account/password", data={"password": password})
        browser.submit("plain", code).raise_for_status()
        session = browser.cookies["blocklab_session"]
    wanted = {"route": "/api/labs/{lab}/submissions", "status": 202, "user": learner.id, "level": "INFO"}

    def records():
        return [json.loads(line) for line in (site.folder / "log").read_text().split("\n")[:-1]]

    eventually(lambda: any(wanted.items() <= record.items() for record in records()))
    assert all({"time", "level", "logger", "message"} <= record.keys() for record in records())
    assert "/sign-in/{secret}" in [record.get("route") for record in records()]
    assert [secret for secret in (link, session, password, "code-to-hide", "***") if secret in str(records())] == []


def test_a_secret_in_an_exception_is_masked():
    script = f"""
import logging
from blocklab_server import logs, settings
logs.set_up(settings.Settings())
try:
    raise OSError("redis://:hidden@host postgresql://me:hidden@host?password=hidden bl_{"0" * 48}")
except OSError:
    logging.exception("It failed")
"""
    variables = environment({"log_format": "json"})
    record = json.loads(subprocess.run([sys.executable, "-c", script], env=variables, capture_output=True).stderr)
    assert record["exception"].endswith("redis://:***@host postgresql://me:***@host?password=*** ***")
