"""Starting and stopping `blocklab serve`, and the commands around it."""

import signal
import socket
import stat
import subprocess
import sys

import psutil
import pytest
from serving import BLOCKLAB, LINK, blocklab, environment, eventually, serving, still_running, write_course

from blocklab_server import processes
from blocklab_server.settings import Settings


def assert_plain_failure(result, words):
    assert result.returncode == 1
    assert words in result.stderr
    assert "Traceback" not in result.stderr


@pytest.mark.parametrize("how", [signal.SIGTERM, signal.SIGKILL], ids=lambda how: how.name)
def test_stopping_in_the_middle_of_a_job_leaves_nothing_and_loses_nothing(tmp_path, lab, how):
    # Too long for a socket's path, and with characters that mean something in a URL.
    data = tmp_path / ("课程 #1?%41" + "x" * 100 if how == signal.SIGKILL else "课程 #1?%41") / "data"
    with serving(data, lease_seconds=2) as server:
        token = server.add_user("learner-1").token
        with server.client(token) as learner:
            id = learner.submit(lab.id, f"import time\ntime.sleep(3)\n{lab.solution}").json()["id"]
            with learner.stream("GET", f"/api/submissions/{id}/events"):
                eventually(lambda: learner.get(f"/api/submissions/{id}").json()["status"] == "running")
                assert {"redis-server", "bwrap"} <= server.programs()
                family = server.stop(how)
        eventually(lambda: not still_running(family))
        assert "Traceback" not in server.output
    with serving(data, lease_seconds=2) as server, server.client(token) as learner:
        assert learner.report(id)["score"] == lab.max_score
        assert LINK.search(server.output)  # the instructor has still not signed in


def test_a_site_build_does_not_outlive_a_killed_server(tmp_path):
    write_course(tmp_path)
    (tmp_path / "docs/cells").mkdir()
    cell = f"# %%\nimport time\nopen({str(tmp_path / 'begun')!r}, 'w')\ntime.sleep(200)\n"
    (tmp_path / "docs/cells/01-first.py").write_text(cell)
    command = [*BLOCKLAB, "site", "--course", tmp_path]
    with subprocess.Popen(command, env=environment({"cache": tmp_path / "cache"})) as building:
        try:
            eventually((tmp_path / "begun").exists, 180)
            family = psutil.Process(building.pid).children(recursive=True)
        finally:
            building.kill()
    assert len(family) >= 2  # the build and the kernel that runs its cells, at the least
    eventually(lambda: not still_running(family))


def test_a_server_on_a_redis_and_an_account_made_before_it(tmp_path, lab):
    data, elsewhere = tmp_path / "data", Settings(data=tmp_path, redis_url=None)
    added = blocklab("user", "add", "instructor-1", "--role", "instructor", "--data", data)
    assert_plain_failure(blocklab("user", "add", "instructor-1", "--data", data), "already an account")
    assert_plain_failure(blocklab("user", "link", "learner-9", "--data", data), "no account named learner-9")
    settings = {
        "redis_url": elsewhere.redis_address,
        "public_url": "https://course.invalid",
        "submissions_per_minute": 1,
    }
    with (
        processes.private_redis(elsewhere),
        serving(data, **settings) as server,
        server.client(added.stdout.splitlines()[-1]) as instructor,
    ):
        assert "Sandbox: bubblewrap" in server.output
        assert server.link.startswith("https://course.invalid/sign-in/")
        assert "redis-server" not in server.programs()
        assert instructor.grade(lab.id, lab.solution)["score"] == lab.max_score
        assert instructor.submit(lab.id, lab.solution).status_code == 429


def test_the_data_folder_is_private(server):
    modes = {path.name: stat.S_IMODE(path.stat().st_mode) for path in server.data.iterdir()}
    assert set(modes.values()) == {0o600}, modes
    assert stat.S_IMODE(server.data.stat().st_mode) == 0o700


def test_a_second_server_on_the_same_data_is_turned_away(server):
    assert_plain_failure(blocklab("serve", "--data", server.data, "--port", 0), "Another server")
    assert server.healthy()


def test_a_busy_port_is_named(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        assert_plain_failure(blocklab("serve", "--data", tmp_path, "--port", port), f"Port {port}")


def test_a_worker_without_the_servers_database_says_so(tmp_path):
    assert_plain_failure(blocklab("worker", "--queue", "gpu", "--data", tmp_path), "no Blocklab tables")


def test_a_missing_redis_server_is_named(tmp_path):
    command = [*BLOCKLAB, "serve", "--data", tmp_path, "--port", "0"]
    result = subprocess.run(command, env=environment({}) | {"PATH": str(tmp_path)}, capture_output=True, text=True)
    assert_plain_failure(result, "redis-server is not installed")


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"submissions_per_minute": "many"}, "BLOCKLAB_SUBMISSIONS_PER_MINUTE"),
        ({"database_url": "mysql://blocklab@/blocklab"}, "BLOCKLAB_DATABASE_URL"),
        ({"database_url": "postgresql://blocklab@/blocklab?host={folder}"}, "Cannot use the database"),
        ({"data": "{folder}/file/data"}, "as the data folder"),
    ],
)
def test_a_bad_setting_is_named(tmp_path, settings, words):
    (tmp_path / "file").touch()
    settings = {"data": tmp_path} | {name: value.format(folder=tmp_path) for name, value in settings.items()}
    assert_plain_failure(blocklab("user", "add", "learner-1", **settings), words)


def test_listing_the_commands_imports_none_of_the_servers_libraries():
    script = "import sys, blocklab_server.cli; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout.split()
    assert not {"fastapi", "sqlalchemy", "celery", "pydantic", "torch"} & set(loaded)
