"""deploy/lock.txt against the ranges that it narrows. `make lock` mends a failure here."""

import re
import subprocess
import sys

import pytest
from installer import DEPLOY, LOCK, uv_environment
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from blocklab.libraries import closure

LINES = [line for line in LOCK.read_text("utf-8").splitlines() if not line.startswith("#")]


def ranges():
    listed = subprocess.check_output([sys.executable, DEPLOY / "requirements.py", "dev"], text=True)
    return [line for line in listed.splitlines() if not line.startswith("#")]


def test_every_range_of_the_package_and_of_its_libraries_has_a_locked_release():
    pins = [pin for pin in map(Requirement, LINES) if not pin.marker or pin.marker.evaluate()]
    locked = {pin.name: str(pin.specifier).removeprefix("==") for pin in pins}
    required = [requirement for requirement, _ in closure(ranges())]
    assert len(required) > len(locked) / 2
    for requirement in required:
        release = locked.get(canonicalize_name(requirement.name))
        assert release and release in requirement.specifier, f"{requirement} is locked at {release}"


def test_it_names_releases_and_no_host_or_local_build():
    assert [line for line in LINES if not re.fullmatch(r"[a-z0-9-]+==[\w.]+( ; [^/@]+)?", line)] == []


def test_it_covers_the_cuda_build_that_is_pypis_torch():
    assert {"triton", "nvidia-cublas"} <= {Requirement(line).name for line in LINES}


def test_what_an_image_has_already_is_held_in_place_of_its_locked_release(tmp_path):
    (tmp_path / "Typing_Extensions-1.0.dist-info").mkdir()
    (tmp_path / "Typing_Extensions-1.0.dist-info/METADATA").write_text("Name: Typing_Extensions\nVersion: 1.0\n")
    command = [sys.executable, "-S", DEPLOY / "constraints.py"]
    printed = subprocess.check_output(command, env={"PYTHONPATH": str(tmp_path)}, text=True).splitlines()
    assert set(printed) - set(LOCK.read_text("utf-8").splitlines()) == {"typing-extensions==1.0"}
    assert [line.partition("==")[0] for line in set(LINES) - set(printed)] == ["typing-extensions"]


@pytest.mark.parametrize("own", [None, "https://own.invalid/simple"])
def test_uv_is_sent_where_pip_looks_unless_it_has_a_setting_of_its_own(tmp_path, monkeypatch, own):
    (tmp_path / "pip.conf").write_text("[global]\nindex-url = https://mirror.invalid/simple\nfind-links = /unused\n")
    for name in ("PIP_INDEX_URL", "UV_DEFAULT_INDEX", "UV_FIND_LINKS"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("PIP_CONFIG_FILE", str(tmp_path / "pip.conf"))
    monkeypatch.setenv("PIP_FIND_LINKS", "/a /b")
    if own:
        monkeypatch.setenv("UV_DEFAULT_INDEX", own)
    variables = uv_environment()
    assert variables["UV_DEFAULT_INDEX"] == (own or "https://mirror.invalid/simple")
    assert variables["UV_FIND_LINKS"] == "/a,/b"
