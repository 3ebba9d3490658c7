"""When a sandbox is kept, when it is replaced, and that none outlives its owner."""

import gc
import os
import subprocess
import sys
import time

import psutil
import pytest
from msgspec import msgpack
from sandboxes import SOLUTION, attempt, write_lab

from blocklab.engine.protocol import Job, LabData
from blocklab.grading import Grader
from blocklab.sandbox import SandboxError, choose_launcher
from blocklab.sandbox.plain import Plain


@pytest.fixture
def lab(tmp_path):
    return write_lab(tmp_path, manifest="[limits]\ncheck_seconds = 0.3\n")


def supervisor(grader):
    if grader.launcher.name == "docker":
        grader.sandbox.container.reload()
        return psutil.Process(grader.sandbox.container.attrs["State"]["Pid"])
    return psutil.Process(grader.sandbox.process.pid).children()[0]


def wait_until(condition):
    deadline = time.monotonic() + 30
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def gone(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def test_it_is_kept_after_a_crash_and_replaced_after_a_limit(grader, lab):
    grader.close()
    grader.start()
    first = supervisor(grader)
    attempt(grader, lab, "import os\ndef attempt(): os.abort()")
    grader.start()
    assert supervisor(grader) == first
    attempt(grader, lab, "def attempt():\n    while True: pass")
    grader.start()
    assert supervisor(grader) != first
    wait_until(lambda: gone(first))


def test_a_setting_gives_each_job_a_new_sandbox(lab, monkeypatch):
    monkeypatch.setenv("BLOCKLAB_SANDBOX_JOBS", "1")
    with Grader(choose_launcher("bubblewrap")) as grader:
        seen = set()
        for _ in range(2):
            grader.start()
            seen.add(supervisor(grader))
            assert attempt(grader, lab, SOLUTION["python"]).score == 2
    assert len(seen) == 2


def test_one_that_was_killed_while_idle_costs_the_next_job_nothing(grader, lab):
    grader.start()
    supervisor(grader).kill()
    wait_until(grader.sandbox.ended)
    assert attempt(grader, lab, SOLUTION["python"]).score == 2


def test_one_that_is_killed_during_a_job_gives_an_error_and_no_score(grader, tmp_path):
    lab = write_lab(tmp_path)
    grader.start()
    victim = supervisor(grader)
    source = "import time\ndef attempt(): return 1\ndef other(): time.sleep(1); return 2\n"
    report = grader.grade(lab, source, 1, on_check=lambda _: victim.kill())
    assert (report.status, report.score) == ("error", None)
    assert attempt(grader, lab, SOLUTION["python"]).score == 2


def test_a_missing_image_is_an_error(lab):
    launcher = choose_launcher("docker")
    launcher.image = "blocklab-sandbox:absent"
    with Grader(launcher) as grader:
        assert attempt(grader, lab, SOLUTION["python"]).status == "error"


@pytest.mark.parametrize("kind", ["docker", "bubblewrap"])
def test_it_ends_when_its_owner_is_killed_and_the_owner_never_imports_torch(kind):
    script = f"""
import sys, time
from test_sandbox_life import Grader, choose_launcher, supervisor
from blocklab.catalog import load_labs
lab, grader = load_labs()["residual-stream"], Grader(choose_launcher({kind!r}))
assert grader.grade(lab, lab.solution, 1).score == lab.max_score
print(supervisor(grader).pid, "torch" in sys.modules, flush=True)
time.sleep(60)
"""
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
    with subprocess.Popen([sys.executable, "-c", script], stdout=subprocess.PIPE, text=True, env=environment) as owner:
        pid, has_torch = owner.stdout.readline().split()
        orphan = psutil.Process(int(pid))
        owner.kill()
    assert has_torch == "False"
    wait_until(lambda: gone(orphan))


def test_the_plain_engine_ends_when_its_owner_stops_listening_during_a_job(lab):
    with Grader(Plain()) as grader:
        grader.start()
        engine = psutil.Process(grader.sandbox.process.pid)
        family = [engine, *engine.children(recursive=True)]
        grader.sandbox.channel.reader.close()
        job = Job(LabData(lab.manifest, lab.checks, lab.mistakes, lab.files), {}, lab.solution, [1])
        grader.sandbox.channel.send(b"", msgpack.encode(job))
        wait_until(lambda: all(map(gone, family)))


def test_without_an_engine_auto_takes_bubblewrap_and_says_why(tmp_path, monkeypatch):
    monkeypatch.setenv("DOCKER_HOST", f"unix://{tmp_path}/absent")
    said = []
    assert choose_launcher("auto", tell=said.append).name == "bubblewrap"
    assert said == ["Sandbox: bubblewrap (no Docker engine answers)"]
    with pytest.raises(SandboxError, match="no Docker engine"):
        choose_launcher("docker")


def test_with_an_engine_auto_takes_docker():
    assert choose_launcher("auto").name == "docker"


def test_closing_one_gives_back_its_descriptors_at_once(grader):
    grader.close()
    gc.collect()
    gc.disable()
    try:
        before = psutil.Process().num_fds()
        grader.start()
        grader.close()
        assert psutil.Process().num_fds() <= before
    finally:
        gc.enable()
