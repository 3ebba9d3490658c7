"""A fresh clone of this checkout, made ready to build with no internet, and Compose to run in it."""

import ctypes
import hashlib
import os
import shlex
import shutil
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from functools import cache
from pathlib import Path

from checkout import copy_checkout
from installer import LOCK, uv_environment
from packaging.utils import canonicalize_name
from platformdirs import user_cache_path
from serving import ROOT

from blocklab.libraries import closure
from blocklab.sandbox import image

LABS = {"residual-stream": "solution.py", "c-block": "solution.c"}


def clone(folder):
    copy_checkout(folder, with_bundle=True)
    shutil.copytree(wheels(), folder / "deploy/wheels", dirs_exist_ok=True)


def wheels():
    """The locked releases that the build installs, kept until they change. The tests' base image has the sandbox's."""
    # For this Python's first patch release, which needs all that a later one does.
    python = ["--python-version", "{}.{}.0".format(*sys.version_info)]
    options = ["--quiet", "--no-header", "--no-annotate", "--constraints", LOCK.as_uri(), *python]
    ranges = subprocess.check_output([sys.executable, ROOT / "deploy/requirements.py"], text=True)
    command = [sys.executable, "-m", "uv", "pip", "compile", "-", *options]
    pins = subprocess.check_output(command, input=ranges, env=uv_environment(), text=True).split()
    in_base = {canonicalize_name(requirement.name) for requirement, _ in closure(image.requirements())}
    pins = [pin for pin in pins if pin.partition("==")[0] not in in_base]
    root = Path(os.environ.get("BLOCKLAB_CACHE") or user_cache_path("blocklab")) / "wheels"
    folder = root / hashlib.sha256(repr([pins, python]).encode()).hexdigest()[:12]
    if not folder.exists():
        shutil.rmtree(root, ignore_errors=True)
        root.mkdir(parents=True)
        draft = tempfile.mkdtemp(dir=root)
        subprocess.run([sys.executable, "-m", "pip", "wheel", "-qq", "--no-deps", "-w", draft, *pins], check=True)
        Path(draft).rename(folder)
    return folder


def write_course(folder):
    """Two real labs with next to no text, so that the site builds quickly."""
    for lab in LABS:
        shutil.copytree(ROOT / "labs" / lab, folder / "labs" / lab)
    (folder / "course.toml").write_text('title = "Private"\n')
    for language in ("en", "zh"):
        (folder / "docs" / language).mkdir(parents=True)
        (folder / "docs" / language / "index.md").write_text(f"# A private course ({language})\n")
        for lab in LABS:
            (folder / "labs" / lab / f"task.{language}.md").write_text(f"# {lab}\n")


@cache
def _compose_command():
    return shlex.split(subprocess.check_output([ROOT / "scripts/find-compose"], text=True))


def compose(folder, *arguments, check=True):
    """Its output. Settings come from the clone's .env, and never from whoever runs the tests."""
    kept = {name: value for name, value in os.environ.items() if not name.startswith(("BLOCKLAB_", "COMPOSE_", "PIP_"))}
    command = [*_compose_command(), *map(str, arguments)]
    done = subprocess.run(command, cwd=folder, env=kept, capture_output=True, text=True, timeout=1500)
    assert not (check and done.returncode), f"{shlex.join(command)}\n{done.stdout[-1500:]}\n{done.stderr[-1500:]}"
    return done.stdout


@contextmanager
def on_the_engines_network():
    """Put this thread where the published ports are. For the engine of scripts/with-docker, that is a namespace."""
    if not (namespace := os.environ.get("DOCKER_NETWORK_NAMESPACE")):
        yield
        return
    with Path("/proc/thread-self/ns/net").open() as here, Path(namespace).open() as there:
        _enter(there)
        try:
            yield
        finally:
            _enter(here)


def _enter(namespace):
    if ctypes.CDLL(None, use_errno=True).setns(namespace.fileno(), 0):  # os.setns needs Python 3.12
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
