"""Real workers that share only a PostgreSQL database and a Redis on TCP with the server, whose place the test takes."""

from contextlib import ExitStack

import psutil
import pytest
from cluster import LIBRARIES, private_engine, tcp_redis, worker
from queueing import reason, send, stored
from sandboxes import TWO_CHECKS, write_lab
from serving import eventually, still_running, write_course

from blocklab_server import database, processes
from blocklab_server.domain import labs, regrades
from blocklab_server.messages import say
from blocklab_server.service import Service
from blocklab_server.settings import Settings

PATIENCE = 240
QUICK = {"lease_seconds": 4, "slow_job_seconds": 600, "side_idle_seconds": 2, "submissions_per_minute": 1000}


@pytest.fixture(scope="module")
def connection(postgres, tmp_path_factory):
    redis, url = tcp_redis(tmp_path_factory.mktemp("redis"))
    with redis:
        yield {"database_url": postgres(), "redis_url": url, **QUICK}


@pytest.fixture(scope="module")
def service(connection, tmp_path_factory):
    course = tmp_path_factory.mktemp("course")
    write_course(course)
    write_lab(course / "labs/broken", f"{TWO_CHECKS}\nraise RuntimeError('a faulty lab')\n")
    service = Service(Settings(course=course, **connection))
    database.migrate(service.settings)
    processes.wait_for_redis(service.settings)
    labs.publish(service)
    yield service
    service.close()


def result(service, id):
    eventually(lambda: stored(service, id).job is None, PATIENCE)
    return stored(service, id)


def sandboxes(part):
    [pool_process] = psutil.Process(part.process.pid).children()
    return pool_process.children()


def sleeping(seconds):
    return f"import time\ntime.sleep({seconds})"


@pytest.fixture(scope="class")
def running(service, connection, tmp_path_factory):
    folder = tmp_path_factory.mktemp("worker")
    write_lab(folder / "labs/tiny", TWO_CHECKS.replace("1)\n\n", "7)\n\n"))  # a copy that it must not grade with
    with worker(folder, grading_interruptions=2, ready_file=folder / "ready", **connection) as part:
        eventually((folder / "ready").exists, PATIENCE)
        yield part


@pytest.mark.usefixtures("running")
class TestOneWorker:
    def test_it_grades_with_the_servers_lab_in_one_sandbox(self, service, running):
        graded = result(service, send(service))
        assert (graded.score, graded.lab_version) == (2, service.labs["tiny"].version)
        assert len(sandboxes(running)) == 1
        eventually(lambda: service.redis.llen("cpu") == 0)  # it listens for messages, and does not only poll

    def test_a_result_is_kept_while_the_databases_disk_is_full(self, service, running):
        def execute(statement):
            with service.engine.begin() as connection:
                connection.exec_driver_sql(statement)

        execute("CREATE FUNCTION refuse() RETURNS trigger AS 'BEGIN RAISE disk_full; END' LANGUAGE plpgsql")
        execute("CREATE TRIGGER no_room BEFORE UPDATE OF report ON submissions EXECUTE FUNCTION refuse()")
        id = send(service)
        eventually(lambda: "Storing a result failed" in running.log.read_text())
        execute("DROP FUNCTION refuse CASCADE")
        assert (result(service, id).score, stored(service, id).attempts) == (2, 1)

    def test_a_broken_check_is_an_error_whose_cause_is_kept_from_the_learner(self, service):
        failed = result(service, send(service, lab="broken"))
        assert (failed.status, failed.score, failed.attempts) == ("error", None, 3)
        assert "a faulty lab" in failed.fault and "a faulty lab" not in repr(failed.report)

    def test_a_heavy_job_waits_for_a_gpu_or_gets_a_cpu_slot_of_its_own(self, service, running):
        def still_waits(seconds, meanwhile):
            for _ in range(seconds):
                meanwhile()
                result(service, send(service, "learner-2", before=sleeping(1)))
            return stored(service, heavy).attempts == 0 and len(sandboxes(running)) == 1

        def require_gpu(required):
            with service.db() as db:
                labs.set_require_gpu(db, service.labs["heavy"], required)

        require_gpu(True)
        heavy = send(service, lab="heavy", before=sleeping(4))
        assert still_waits(3, lambda: None) and reason(service, heavy) == say("waiting_for_gpu")
        service.redis.zadd("blocklab:slots:gpu", {"a GPU worker": float("inf")})
        assert still_waits(3, lambda: require_gpu(False))
        service.redis.delete("blocklab:slots:gpu")
        eventually(lambda: stored(service, heavy).status == "running", PATIENCE)
        ordinary, graded = result(service, send(service, "learner-2")), result(service, heavy)
        assert ordinary.started_at < graded.finished_at
        assert (graded.score, graded.device) == (2, "cpu") and "length = 2" in graded.report.note.en
        eventually(lambda: len(sandboxes(running)) == 1)

    def test_of_two_workers_one_is_killed_in_a_burst(self, service, connection, running, tmp_path):
        with worker(tmp_path, **connection) as second:
            eventually(lambda: service.broker.ready_count("cpu") == 2, PATIENCE)
            ids = [send(service, f"learner-{n}", before=sleeping(3 if n < 2 else 0)) for n in range(20)]
            eventually(lambda: [stored(service, id).status for id in ids[:2]] == ["running"] * 2)
            family = second.descendants()
            second.kill()
        results = [result(service, id) for id in ids]
        assert [graded.score for graded in results] == [2] * 20
        assert sum(graded.attempts for graded in results) == 21
        assert still_running(family) == []

    def test_a_job_that_kills_its_worker_each_time_does_not_loop(self, service, running):
        id = send(service, before=sleeping(5))
        for attempt in (1, 2):
            eventually(lambda: stored(service, id).attempts == attempt, PATIENCE)  # noqa: B023
            sandboxes(running)[0].parent().kill()
        failed = result(service, id)
        assert (failed.status, failed.attempts) == ("error", 2)


def test_a_missing_image_ends_as_an_error_and_a_gpu_worker_without_a_gpu_is_not_alive(service, connection, tmp_path):
    with ExitStack() as parts:
        engine = parts.enter_context(private_engine())
        parts.enter_context(worker(tmp_path / "cpu", engine=engine, outage_seconds=2, **connection))
        assert result(service, send(service)).score == 2
        with worker(tmp_path / "gpu", "gpu", engine, **connection) as gpu:
            eventually(lambda: "Docker could not start a sandbox" in gpu.log.read_text(), PATIENCE)
            assert service.broker.ready_count("gpu") == 0
        with engine.client() as client:
            client.images.remove(LIBRARIES, force=True)
            [warm] = client.containers.list()
            image = warm.attrs["Config"]["Image"]
            client.images.remove(image, force=True)
            warm.kill()
        failed = result(service, send(service))
        assert (failed.status, failed.score) == ("error", None) and LIBRARIES in failed.fault
        engine.add_image()
        eventually(lambda: service.broker.ready_count("cpu"), PATIENCE)
        regrades.retry(service, failed.id)
        assert result(service, failed.id).score == 2
