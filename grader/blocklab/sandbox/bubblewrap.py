"""A sandbox made of Linux namespaces, with this machine's own Python and compiler mounted read-only."""

import os
import shutil
import site
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path

from blocklab.catalog import BUNDLED
from blocklab.engine.protocol import SCRATCH
from blocklab.prerequisites import apt_command
from blocklab.report import Device
from blocklab.sandbox.base import ENVIRONMENT, SCRATCH_MB, SUPERVISOR, ProcessSandbox, Sandbox, SandboxError
from blocklab.sandbox.settings import SandboxSettings

_PACKAGE = Path(__file__).resolve().parents[1]
_SYSTEM = ["/usr", "/bin", "/sbin", "/lib", "/lib64", "/etc/alternatives", "/etc/ld.so.cache"]


class Bubblewrap:
    name = "bubblewrap"

    def __init__(self, settings: SandboxSettings, hide: Sequence[Path] = (), device: Device = "cpu") -> None:
        self.device = device
        self.jobs = 1 if device == "cuda" else settings.sandbox_jobs
        if not (bwrap := shutil.which("bwrap")):
            raise SandboxError(f"bubblewrap is not installed. On Debian or Ubuntu: {apt_command(['bubblewrap'])}")
        self.command = [
            bwrap,
            *_isolation(),
            *_mounts([BUNDLED, *hide], _gpu(settings.gpu) if device == "cuda" else []),
            sys.executable,
        ]
        trial = subprocess.run([*self.command, "-c", ""], env={}, capture_output=True, text=True)
        if trial.returncode:
            raise SandboxError(f"bubblewrap cannot make a sandbox on this machine: {trial.stderr.strip()}")

    def launch(self) -> Sandbox:
        packages = [path for path in sys.path if path == site.USER_SITE]
        environment = ENVIRONMENT | {"PATH": "/usr/local/bin:/usr/bin:/bin"}
        environment["PYTHONPATH"] = os.pathsep.join([environment["PYTHONPATH"], *packages])
        # In a session of its own, so that Ctrl-C reaches only its owner, who then closes it.
        return ProcessSandbox([*self.command, *SUPERVISOR, f"--{self.device}"], env=environment, start_new_session=True)


def _isolation() -> list[str]:
    options = ["--unshare-pid", "--unshare-net", "--unshare-ipc", "--unshare-uts", "--unshare-cgroup-try"]
    options += ["--as-pid-1", "--hostname", "sandbox"]
    if os.getuid() != 0:
        return [*options, "--unshare-user"]
    # A user namespace would leave the code as root in the kernel's eyes. The supervisor becomes nobody instead.
    return [*options, "--cap-drop", "ALL", "--cap-add", "CAP_SETUID", "--cap-add", "CAP_SETGID"]


def _gpu(number: int) -> list[str]:
    """One device, and what its driver reads."""
    if not Path(f"/dev/nvidia{number}").exists():
        raise SandboxError(f"there is no GPU at /dev/nvidia{number}")
    nodes = [f"/dev/nvidia{number}", "/dev/nvidiactl", "/dev/nvidia-uvm", "/dev/nvidia-uvm-tools"]
    options = [part for node in nodes for part in ("--dev-bind-try", node, node)]
    if libraries := os.environ.get("LD_LIBRARY_PATH"):
        options += ["--setenv", "LD_LIBRARY_PATH", libraries]
    return [*options, "--ro-bind", "/sys", "/sys"]


def _mounts(hide: Sequence[Path], devices: list[str]) -> list[str]:
    python = [sys.base_prefix, sys.prefix, *(path for path in sys.path if path == site.USER_SITE)]
    mounts = {Path(path): Path(path).resolve() for path in [*_SYSTEM, *python] if Path(path).exists()}
    mounts[Path(ENVIRONMENT["PYTHONPATH"], "blocklab")] = _PACKAGE
    options, masks = [], []
    for inside, outside in mounts.items():
        # Left to itself, bubblewrap would copy a private folder's mode, as of /root, and lock the sandbox's user out.
        for parent in reversed(inside.parents[:-1]):
            options += ["--perms", "0755", "--dir", str(parent)]
        options += ["--ro-bind", str(outside), str(inside)]
        # An installed package holds the course, solutions and all, and a data folder may lie anywhere.
        for folder in {path.resolve() for path in hide if path.is_dir()}:
            if folder.is_relative_to(outside):
                masks.append(inside / folder.relative_to(outside))
    for mask in sorted({mask for mask in masks if not any(other in mask.parents for other in masks)}):
        options += ["--tmpfs", str(mask), "--remount-ro", str(mask)]
    options += ["--proc", "/proc", "--dev", "/dev", *devices, "--remount-ro", "/dev"]
    options += ["--size", str(SCRATCH_MB << 20), "--perms", "1777", "--tmpfs", SCRATCH]
    return [*options, "--remount-ro", "/", "--chdir", "/"]
