"""Install what is missing for serving (`server`) or for testing (`dev`). Uses the standard library alone."""

import hashlib
import importlib.util
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

if sys.version_info < (3, 11):  # noqa: UP036
    sys.exit("Blocklab needs Python 3.11 or later. Name one: make run PYTHON=python3.12")

ROOT = Path(__file__).resolve().parents[1]
VENV = ROOT / ".venv"
sys.path.insert(0, str(ROOT / "grader"))

from installer import LOCK, uv_environment  # noqa: E402

from blocklab.prerequisites import SYSTEM, has, missing  # noqa: E402


def missing_packages(extra: str) -> list[str]:
    """By their names in Debian."""
    present = {"python3-venv": (VENV / "bin/pip").exists() or importlib.util.find_spec("ensurepip")}
    if extra == "dev":
        present |= {
            "docker.io": has("dockerd"),
            "mmdebstrap": has("mmdebstrap"),
            "postgresql": has("initdb") or any(Path("/usr/lib/postgresql").glob("*/bin/initdb")),
            "nginx-light": has("nginx"),
            "openssl": has("openssl"),
            "iproute2": has("ip"),
            # Debian's Chromium without the window around it: a third less work for each page.
            "chromium-headless-shell": has("chromium-headless-shell", "chromium-browser")
            or (has("chromium") and not has("apt-get")),
            "git": has("git"),
        }
    return missing(*SYSTEM) + [package for package, found in present.items() if not found]


def apt_for(packages: list[str]) -> list[str]:
    sudo = [] if os.getuid() == 0 else ["sudo"]
    names = " ".join(packages)
    if not has("apt-get") or (sudo and not has("sudo")):
        sys.exit(f"Blocklab needs these system packages, by their Debian names. Install them and try again: {names}")
    print(f"Installing with apt: {names}", flush=True)
    apt = [*sudo, "env", "DEBIAN_FRONTEND=noninteractive", "apt-get", "-qq"]
    subprocess.run([*apt, "update"], check=False)  # one broken source should not stop an install that can work
    return apt


def install_packages(apt: list[str], packages: list[str]) -> None:
    subprocess.run([*apt, "install", "--no-install-recommends", *packages], check=True, stdout=subprocess.DEVNULL)


def install_project(extra: str) -> None:
    inputs = [LOCK, *(ROOT / name for name in ("pyproject.toml", "package-lock.json", "hatch_build.py"))]
    digest = hashlib.sha256(b"".join(path.read_bytes() for path in inputs) + bytes(ROOT)).hexdigest()
    stamps = [VENV / f"installed-{name}" for name in (extra, "dev")]
    bundle = ROOT / "services/blocklab_server/static/vendor"
    if bundle.is_dir() and any(stamp.exists() and stamp.read_text() == digest for stamp in stamps):
        return
    print("Installing Blocklab and its Python libraries into .venv, once ...", flush=True)
    python = VENV / "bin/python"
    if not (VENV / "bin/pip").exists():
        subprocess.run([sys.executable, "-m", "venv", VENV], check=True)
    subprocess.run([python, "-m", "pip", "install", "-qq", "-c", LOCK, "uv"], check=True)
    # Compiled now, because a sandbox mounts these files read-only and would compile torch at every start.
    options = ["--quiet", "--python", python, "--compile-bytecode", "--reinstall-package", "blocklab"]
    locked = ["--constraints", LOCK.as_uri(), "--build-constraints", LOCK.as_uri()]  # uv splits a path at its spaces
    command = [VENV / "bin/uv", "pip", "install", *options, *locked, "-e", f".[{extra}]"]
    subprocess.run(command, cwd=ROOT, env=uv_environment(python), check=True)
    stamps[0].write_text(digest)


def main(extra: str) -> None:
    if sys.platform != "linux":
        sys.exit("The server needs Linux. To work on the labs here: pip install '.[check]', then blocklab start LAB")
    os.environ["PATH"] += ":/usr/sbin:/sbin"
    if not (packages := missing_packages(extra)):
        install_project(extra)
        return
    with ThreadPoolExecutor() as beside:
        installing = beside.submit(install_packages, apt_for(packages), packages)
        if {"python3-venv", "npm"} & set(packages):
            installing.result()
        install_project(extra)
        installing.result()


if __name__ == "__main__":
    try:
        main(sys.argv[1])
    except subprocess.CalledProcessError as error:
        sys.exit(f"Setting up stopped, because this failed: {' '.join(map(str, error.cmd))}")
