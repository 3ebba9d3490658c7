"""A running `blocklab serve` whose parts are paused or killed."""

from contextlib import ExitStack, contextmanager
from pathlib import Path

import psutil
from queueing import stored
from serving import eventually, still_running

from blocklab_server.domain import rows
from blocklab_server.messages import say


def part(server, word):
    [process] = [child for child in server.family()[0].children() if word in " ".join(child.cmdline())]
    return process


def slow(lab, seconds):
    return f"import time\ntime.sleep({seconds})\n{lab.solution}"


@contextmanager
def paused(process, service):
    with service.db.begin() as db:
        rows.lock(db, "pause")  # or it might stop with SQLite's one lock in hand
        process.suspend()
        eventually(lambda: all(psutil.Process(thread.id).status() == "stopped" for thread in process.threads()))
    try:
        yield
    finally:
        process.resume()


def test_neither_the_api_nor_the_worker_loads_torch(server, person, labs):
    learner = person()
    for lab in (labs["residual-stream"], labs["c-block"]):
        learner.grade(lab.id, lab.solution)
    worker = part(server, "blocklab_server.worker")
    [pool_process] = worker.children()

    def has_torch(process):
        return "libtorch" in Path(f"/proc/{process.pid}/maps").read_text()

    assert not any(map(has_torch, [server.family()[0], worker, pool_process]))


def test_streams_opened_before_grading_hold_no_thread_or_connection(server, inside, person, lab):
    learner = person()
    with ExitStack() as streams:
        with paused(part(server, "blocklab_server.worker").children()[0], inside):
            id = learner.submit(lab.id, lab.solution).json()["id"]
            # More than the 40 threads and 15 database connections that the server has.
            opened = [streams.enter_context(learner.stream("GET", f"/api/submissions/{id}/events")) for _ in range(50)]
            waiting = learner.get(f"/api/submissions/{id}").json()
            assert (waiting["status"], waiting["seed"]) == ("queued", None)
        for stream in opened:
            names = [line for line in stream.iter_lines() if line.startswith("event:") and "waiting" not in line]
            assert names == ["event: check"] * len(lab.checks) + ["event: report"]


def test_checks_arrive_while_grading_goes_on_and_a_long_job_keeps_its_lease(inside, person, lab):
    learner = person()
    endless = lab.solution.replace("    states = [x]\n", "    while True: pass\n")
    id = learner.submit(lab.id, endless).json()["id"]
    events = learner.events(id)
    assert next(events)[1]["status"] == "passed"
    running = learner.get(f"/api/submissions/{id}").json()
    assert (running["status"], running["seed"]) == ("running", None)
    *_, (_, report) = events
    assert report["status"] == "graded" and 0 < report["score"] < lab.max_score
    assert stored(inside, id).attempts == 1


def test_a_job_whose_worker_is_killed_is_graded_by_the_next(server, inside, person, lab):
    learner, worker = person(), part(server, "blocklab_server.worker")
    id = learner.submit(lab.id, slow(lab, 2)).json()["id"]
    eventually(lambda: stored(inside, id).status == "running")
    family = worker.children(recursive=True)
    worker.kill()
    assert learner.report(id)["score"] == lab.max_score
    assert stored(inside, id).attempts == 2
    assert still_running(family) == []


def test_a_job_whose_sandbox_is_killed_is_tried_again(server, inside, person, lab):
    learner = person()
    [pool_process] = part(server, "blocklab_server.worker").children()
    sleep_once = "    time.sleep(pauses.pop() if pauses else 0)\n    states = [x]\n"
    source = "import time\npauses = [1]\n" + lab.solution.replace("    states = [x]\n", sleep_once)
    id = learner.submit(lab.id, source).json()["id"]
    events = learner.events(id)
    next(events)
    [sandbox] = pool_process.children()
    sandbox.children()[0].kill()
    *checks, (_, report) = events
    assert report["score"] == lab.max_score
    assert len(checks) == len(lab.checks) - 1
    assert stored(inside, id).attempts == 2


def test_jobs_lost_with_redis_are_graded_anyway(server, inside, person, lab):
    learner = person()
    ids = [learner.submit(lab.id, source).json()["id"] for source in (slow(lab, 1), lab.solution, lab.solution)]
    part(server, "redis-server").kill()
    ids.append(learner.submit(lab.id, lab.solution).raise_for_status().json()["id"])
    assert [learner.report(id)["score"] for id in ids] == [lab.max_score] * 4
    assert [stored(inside, id).attempts for id in ids] == [1] * 4
    eventually(server.healthy)


def test_with_no_worker_the_server_is_unhealthy_and_a_learner_is_told(server, inside, visitor, person, lab):
    learner, reason = person(), say("waiting_for_worker").zh
    [pool_process] = part(server, "blocklab_server.worker").children()
    with paused(pool_process, inside):
        eventually(lambda: visitor.get("/healthz").status_code == 503)
        assert visitor.get("/healthz").json() == {"database": True, "redis": True, "worker": False}
        id = learner.submit(lab.id, lab.solution).json()["id"]
        assert learner.get(f"/api/submissions/{id}?lang=zh").json()["message"] == reason
        events = learner.events(id, waiting=True, params={"lang": "zh"})
        assert next(events) == ("waiting", {"message": reason})
    assert list(events)[-1][1]["score"] == lab.max_score
    eventually(server.healthy)
