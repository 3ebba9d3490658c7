"""Blocklab installed into new environments outside the checkout, whose libraries are linked from uv's cache."""

import os
import pwd
import shutil
import subprocess
import sys
import sysconfig
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from installer import LOCK, uv_environment
from uv import find_uv_bin

NOBODY = pwd.getpwnam("nobody")
IS_ROOT = os.getuid() == 0
AS_NOBODY = ["setpriv", f"--reuid={NOBODY.pw_uid}", f"--regid={NOBODY.pw_gid}", "--clear-groups"] if IS_ROOT else []
_uv_environment = cache(uv_environment)


def succeed(*command, **options):
    done = subprocess.run([str(word) for word in command], capture_output=True, encoding="utf-8", **options)
    assert done.returncode == 0, f"{command}\n{done.stdout[-2000:]}\n{done.stderr[-2000:]}"
    return done.stdout + done.stderr


def uv(*arguments, **options):
    locked = dict.fromkeys(["UV_CONSTRAINT", "UV_BUILD_CONSTRAINT"], LOCK.as_uri())
    return succeed(find_uv_bin(), *arguments, env=_uv_environment() | locked, **options)


def python_for_anyone():
    """Root's own Python may lie under /root, where no other user can run it."""
    own = os.path.realpath(sys.executable)
    return own if subprocess.run([*AS_NOBODY, "test", "-x", own]).returncode == 0 else "/usr/bin/python3"


@dataclass
class Install:
    """A home folder with an environment in it. Its commands see no variable of the tests', nor the checkout."""

    home: Path
    python: str = sys.executable
    unprivileged: bool = False
    path: str = "/usr/local/bin:/usr/bin:/bin"

    def __post_init__(self):
        self.home.mkdir()
        self.venv = self.home / "venv"
        uv("venv", "--python", self.python, self.venv)
        [self.packages] = self.venv.glob("lib/*/site-packages")

    def command(self, program, *arguments, **variables):
        clean = {"HOME": self.home, "PATH": self.path, "LANG": "C.UTF-8"} | variables
        start = ["env", "--ignore-environment", f"--chdir={self.home}", *(f"{k}={v}" for k, v in clean.items())]
        return [
            *(AS_NOBODY if self.unprivileged else []),
            *start,
            str(self.venv / "bin" / program),
            *map(str, arguments),
        ]

    def blocklab(self, *arguments, input="", **variables):
        command = self.command("blocklab", *arguments, **variables)
        return subprocess.run(command, input=input, capture_output=True, encoding="utf-8", timeout=300)

    def names(self):
        return {path.name.partition("-")[0].lower() for path in self.packages.glob("*.dist-info")}

    def add(self, requirement):
        uv("pip", "install", "--python", self.venv, requirement)
        self._borrow_bytecode()

    def hand_over(self):
        """Its folders, and not its files, which are the cache's too."""
        for folder, _, _ in os.walk(self.home) if IS_ROOT else []:
            os.chown(folder, NOBODY.pw_uid, NOBODY.pw_gid)

    def _borrow_bytecode(self):
        """It would take half a minute to compile. Python ignores any that does not match its source's size and time."""
        ours = sysconfig.get_path("purelib")
        for folder, _, files in os.walk(ours):
            target = self.packages / os.path.relpath(folder, ours)
            if target.name == "__pycache__" and target.parent.is_dir():
                target.mkdir(exist_ok=True)
                for name in files:
                    with suppress(OSError):  # on another disk, or another test is replacing it
                        os.link(Path(folder, name), target / name)

    def borrow_site(self, site):
        """It is named after all that it was built from, so only an install with the same inputs will use it."""
        shutil.copytree(site, self.home / ".cache/blocklab/site" / site.name)
