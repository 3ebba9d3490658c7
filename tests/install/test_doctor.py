"""`blocklab doctor` on this machine, with one piece after another taken away."""

import os
import shutil
import socket
import subprocess

import pytest
from serving import BLOCKLAB, environment

from blocklab.libraries import unmet


@pytest.fixture
def doctor(tmp_path):
    def run(*arguments, path=os.environ["PATH"], **settings):
        settings = {"data": tmp_path / "data", "port": 0, "sandbox": "bubblewrap"} | settings
        variables = environment(settings) | {"PATH": str(path), "DOCKER_HOST": f"unix://{tmp_path}/no-engine"}
        done = subprocess.run(
            [*BLOCKLAB, "doctor", *map(str, arguments)], env=variables, capture_output=True, text=True
        )
        assert done.stderr == ""
        return done.returncode, done.stdout

    return run


def test_a_whole_machine_can_serve_and_is_left_as_it_was(doctor, tmp_path):
    status, said = doctor()
    assert (status, said.splitlines()[-1]) == (0, "This machine can serve the course.")
    assert "MISSING" not in said and not list(tmp_path.iterdir())


def test_missing_programs_are_all_named_in_chinese(doctor, tmp_path):
    status, said = doctor("--lang", "zh", path=tmp_path)
    assert (status, said.splitlines()[-1]) == (1, "本机还不能运行课程服务器。")
    for packages in ("gcc libc6-dev", "redis-server", "bubblewrap"):
        assert f"apt install {packages}" in said


def test_a_learner_hears_only_of_what_check_needs(doctor, tmp_path):
    for program in ("cc", "as", "ld"):
        (tmp_path / program).symlink_to(shutil.which(program))
    status, said = doctor("--learner", path=tmp_path)
    assert status == 0 and "Redis" not in said
    (tmp_path / "ld").unlink()
    status, said = doctor("--learner", path=tmp_path)
    assert status == 1 and "cannot build a program" in said


def test_what_would_stop_serve_is_named_all_at_once(doctor, tmp_path):
    (tmp_path / "labs/sums").mkdir(parents=True)
    (tmp_path / "labs/sums/lab.toml").write_text("chapter = 'one'")
    (tmp_path / "file").touch()
    absent = {"redis_url": f"unix://{tmp_path}/no-redis", "database_url": f"postgresql://a:secret@/b?host={tmp_path}"}
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        options = ["--course", tmp_path, "--data", tmp_path / "file/data", "--port", port, "--sandbox", "docker"]
        status, said = doctor(*options, **absent)
    assert status == 1 and "secret" not in said
    causes = [
        "Redis is not answering",
        "No Docker engine",
        "lab.toml",
        "is a file",
        "use the database",
        "already in use",
    ]
    assert [cause for cause in causes if cause not in said] == []


def test_a_bad_setting_is_named(doctor):
    status, said = doctor(lease_seconds="long")
    assert status == 1 and "BLOCKLAB_LEASE_SECONDS" in said


def test_libraries_are_followed_through_extras_and_markers(tmp_path, monkeypatch):
    for name, needs in {
        "top": ["middle[more]", "for-tests; extra == 'test'", "elsewhere; sys_platform == 'none'"],
        "middle": ["top", "old>=2", "absent; extra == 'more'"],
        "old": [],
    }.items():
        (tmp_path / f"{name}-1.dist-info").mkdir()
        lines = [f"Name: {name}", "Version: 1", *(f"Requires-Dist: {need}" for need in needs)]
        (tmp_path / f"{name}-1.dist-info/METADATA").write_text("\n".join(lines))
    monkeypatch.syspath_prepend(tmp_path)
    assert unmet(["top"]) == ["absent", "old>=2"]
