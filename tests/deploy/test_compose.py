"""docker-compose.yml on a real engine. Its build has no network, as in a classroom without internet."""

import json
import os
import re
import secrets
import shutil
import sys
from contextlib import closing, contextmanager
from dataclasses import dataclass
from ipaddress import ip_network
from pathlib import Path

import docker
import psycopg
import pytest
import redis
from deployment import LABS, clone, compose, on_the_engines_network, write_course
from installer import LOCK
from packaging.utils import canonicalize_name
from serving import LINK, ROOT, Client, eventually, free_port
from stand_ins import import_postgres, import_redis

from blocklab.catalog import load_labs
from blocklab.sandbox import image
from blocklab.sandbox.docker import LABEL
from blocklab.sandbox.settings import SandboxSettings

SOCKET = "/var/run/docker.sock"
UP = ("up", "--detach", "--wait", "--wait-timeout", "600")
PRIVATE_PORTS = ("-f", "docker-compose.yml", "-f", "deploy/private-ports.yml")


@dataclass
class Stack:
    engine: docker.DockerClient
    folder: Path
    name: str
    port: int
    token: str = ""

    def compose(self, *arguments, **options):
        return compose(self.folder, *arguments, **options)

    def containers(self, *services):
        label = f"com.docker.compose.project={self.name}"
        found = self.engine.containers.list(all=True, filters={"label": label})
        return [container for container in found if not services or service_of(container) in services]

    def secret(self, name):
        return self.compose("exec", "-T", "api", "cat", f"/run/secrets/blocklab_{name}")

    @contextmanager
    def client(self):
        headers = {"Authorization": f"Bearer {self.token}"}
        url = f"http://127.0.0.1:{self.port}"
        with on_the_engines_network(), Client(base_url=url, headers=headers, timeout=120, trust_env=False) as client:
            yield client

    def grade(self, lab):
        with self.client() as client:
            id = client.submit(lab, (ROOT / "labs" / lab / LABS[lab]).read_bytes()).raise_for_status().json()["id"]
            report = client.report(id)
        assert report["status"] == "graded" and report["score"] == report["max_score"] > 0, report
        return id


def service_of(container):
    return container.labels["com.docker.compose.service"]


def published(containers):
    return {
        (service_of(container), binding["HostIp"], int(binding["HostPort"]))
        for container in containers
        for bindings in container.ports.values()
        for binding in bindings or []
    }


@pytest.fixture(scope="module")
def engine():
    with closing(docker.from_env()) as client:
        assert client.networks.list(["bridge"]), "Compose needs an engine with networks; scripts/with-docker starts one"
        yield client


@pytest.fixture(scope="module")
def stack(engine, tmp_path_factory):
    stack = Stack(engine, tmp_path_factory.mktemp("clone"), f"blocklab-test-{secrets.token_hex(4)}", free_port())
    base = image.ensure_libraries(engine, SandboxSettings(), print)
    clone(stack.folder)
    write_course(stack.folder / "deploy/course")
    settings = {
        "COMPOSE_PROJECT_NAME": stack.name,
        "BLOCKLAB_PORT": stack.port,
        "BLOCKLAB_WORKER_PROCESSES": 1,
        "BLOCKLAB_DOCKER_SOCKET": os.environ.get("DOCKER_HOST", SOCKET).removeprefix("unix://"),
        "BLOCKLAB_COURSE_FOLDER": "deploy/course",
        "BLOCKLAB_BASE_IMAGE": base,
        "BLOCKLAB_NODE_IMAGE": base,
        "BLOCKLAB_POSTGRES_IMAGE": f"{stack.name}:postgres",
        "BLOCKLAB_REDIS_IMAGE": f"{stack.name}:redis",
        "BLOCKLAB_BUILD_NETWORK": "none",
        "PIP_NO_INDEX": 1,
    }
    (stack.folder / ".env").write_text("".join(f"{name}={value}\n" for name, value in settings.items()))
    try:
        import_postgres(engine, settings["BLOCKLAB_POSTGRES_IMAGE"])
        import_redis(engine, settings["BLOCKLAB_REDIS_IMAGE"])
        stack.compose(*UP)
        stack.token = stack.compose("exec", "-T", "api", "blocklab", "user", "add", "learner").splitlines()[-1]
        yield stack
    finally:
        print(stack.compose("logs", "--tail", "40", check=False), file=sys.stderr)  # pytest shows it with a failure
        stack.compose("down", "--volumes", "--rmi", "all", "--timeout", "1")
        for volume in engine.volumes.list(filters={"label": f"com.docker.compose.project={stack.name}"}):
            volume.remove()  # one that only an added file names


def test_the_site_is_built_and_the_first_link_signs_in(stack):
    logs = stack.compose("logs", "api")
    assert "Building" not in logs
    with stack.client() as client:
        assert client.get("/healthz").status_code == 200
        assert "A private course (zh)" in client.get("/zh/").text
        assert client.get("/en/assets/katex/katex.min.js").status_code == 200
        assert client.get("/static/vendor/editor/codemirror.js").status_code == 200
        del client.headers["Authorization"]
        client.post(LINK.findall(logs)[-1])
        assert client.get("/dashboard").status_code == 200


def test_the_server_has_the_locked_releases(stack):
    frozen = stack.compose("exec", "-T", "api", "pip", "list", "--format", "json")
    installed = {canonicalize_name(each["name"]): each["version"].partition("+")[0] for each in json.loads(frozen)}
    locked = re.findall(r"(?m)^(\S+)==(\S+)", LOCK.read_text())
    assert {name for name, _ in installed.items() - set(locked)} == {"blocklab", "pip"}


def test_the_image_has_the_private_courses_manifest_and_the_bundled_course_to_lay_it_on(stack):
    assert "Private" in stack.compose("exec", "-T", "api", "cat", "/course/course.toml")
    listed = stack.compose("exec", "-T", "api", "env", "-u", "BLOCKLAB_COURSE", "blocklab", "labs", "--json")
    assert [lab["id"] for lab in json.loads(listed)] == list(load_labs())


def test_only_the_web_port_is_published(stack):
    assert published(stack.containers()) == {("api", "127.0.0.1", stack.port)}


def test_only_workers_have_the_socket_or_any_other_file_of_the_machine(stack):
    mounts = [(service_of(container), mount) for container in stack.containers() for mount in container.attrs["Mounts"]]
    assert [(name, mount["Destination"]) for name, mount in mounts if mount["Type"] == "bind"] == [("worker", SOCKET)]


def test_the_api_is_not_root(stack):
    assert int(stack.compose("exec", "-T", "api", "id", "-u")) != 0


def test_what_lasts_is_watched_and_restarted(stack):
    lasting = {service_of(c): c.attrs for c in stack.containers() if c.status == "running"}
    assert set(lasting) == {"api", "worker", "postgres", "redis"}
    for attributes in lasting.values():
        assert attributes["State"]["Health"]["Status"] == "healthy"
        assert attributes["HostConfig"]["RestartPolicy"]["Name"] == "unless-stopped"


def test_secrets_are_in_no_description_or_log(stack):
    names = ["database_url", "redis_url", "metrics_token"]
    made = {re.search("[0-9a-f]{64}", stack.secret(name))[0] for name in names}
    shown = repr([(container.attrs, container.logs()) for container in stack.containers()])
    assert len(made) == len(names)
    assert not [secret for secret in made if secret in shown]


def test_the_sandbox_is_built_on_the_libraries_and_holds_no_lab(stack):
    layers = stack.engine.images.get(f"{stack.name}-libraries").attrs["RootFS"]["Layers"]
    images = {
        container.image for container in stack.engine.containers.list(filters={"label": LABEL}, ignore_removed=True)
    }
    [sandbox] = [found for found in images if found.attrs["RootFS"]["Layers"][: len(layers)] == layers]
    search = "find / -xdev -name lab.toml -o -name mistakes.toml -o -name blocklab_server"
    assert stack.engine.containers.run(sandbox.id, search, network_mode="none", remove=True) == b""


def test_results_outlast_down_and_up_and_workers_can_be_added(stack):
    ids = [stack.grade(lab) for lab in LABS]
    with stack.client() as client:
        before = [client.get(f"/api/submissions/{id}").raise_for_status().json() for id in ids]
    stack.compose("down")
    assert not stack.containers()
    stack.compose(*UP, "--scale", "worker=2")
    with stack.client() as client:
        assert [client.get(f"/api/submissions/{id}").json() for id in ids] == before
    assert [worker.attrs["State"]["Health"]["Status"] for worker in stack.containers("worker")] == ["healthy"] * 2


def test_a_worker_elsewhere_needs_only_the_connection_files(stack):
    # The engine's machine has this address on the default bridge, which none of the services is on.
    address = str(ip_network(stack.engine.networks.get("bridge").attrs["IPAM"]["Config"][0]["Subnet"])[1])
    with (stack.folder / ".env").open("a") as file:
        print(f"BLOCKLAB_SERVER_ADDRESS={address}", file=file)
    stack.compose(*PRIVATE_PORTS, *UP, "--scale", "worker=0")
    assert not stack.containers("worker")
    assert published(stack.containers("postgres", "redis")) == {("postgres", address, 5432), ("redis", address, 6379)}
    with on_the_engines_network():
        with pytest.raises(psycopg.OperationalError, match="password authentication failed"):
            psycopg.connect(host=address, user="blocklab", password="blocklab")
        with pytest.raises(redis.AuthenticationError):
            redis.Redis(address, retry=None).ping()

    stack.compose("cp", "api:/run/secrets", "deploy/connection")
    # Another project: it has a network of its own, and shares no volume with the server.
    elsewhere = ("-p", f"{stack.name}-elsewhere", "-f", "docker-compose.yml", "-f", "deploy/workers-only.yml")
    for name in ("server", "libraries"):
        stack.engine.images.get(f"{stack.name}-{name}").tag(f"{stack.name}-elsewhere-{name}")
    try:
        stack.compose(*elsewhere, *UP)
        stack.grade("residual-stream")
    finally:
        print(stack.compose(*elsewhere, "logs", check=False), file=sys.stderr)
        stack.compose(*elsewhere, "down", "--rmi", "all", "--timeout", "1")


def test_a_mounted_course_is_followed_as_it_is_edited(stack, tmp_path):
    course = shutil.copytree(stack.folder / "deploy/course", tmp_path / "course")
    with (stack.folder / ".env").open("a") as file:
        print(f"BLOCKLAB_LIVE_COURSE={course}", file=file)
    stack.compose("-f", "docker-compose.yml", "-f", "deploy/live-course.yml", *UP, "--no-deps", "api")
    [api] = stack.containers("api")
    assert [(m["Destination"], m["RW"]) for m in api.attrs["Mounts"] if m["Type"] == "bind"] == [("/course", False)]
    assert b"Building" not in api.logs()  # the image's site, of the same course, is in the new volume
    (course / "docs/en/index.md").write_text("# Edited while it is served\n")
    with stack.client() as client:
        eventually(lambda: "Edited while it is served" in client.get("/en/").text, 180)


def test_the_gpu_profile_adds_a_worker_that_differs_only_in_its_queue():
    def services(*options):
        return json.loads(compose(ROOT, *options, "config", "--format", "json"))["services"]

    usual, with_gpu = services(), services("--profile", "gpu")
    assert set(with_gpu) - set(usual) == {"gpu-worker"}
    difference = {"command": ["blocklab", "worker", "--queue", "gpu"], "profiles": ["gpu"]}
    assert with_gpu["gpu-worker"] == usual["worker"] | difference


def test_the_image_has_the_libraries_and_the_torch_that_make_run_uses():
    listed = re.findall(r"^([\w-]+)(\S*)$", (ROOT / "deploy/libraries.txt").read_text(), re.MULTILINE)
    assert [name for name, _ in listed] == [requirement.partition("==")[0] for requirement in image.requirements()]
    assert f"torch{dict(listed)['torch']}" in LOCK.read_text().splitlines()
