"""No sandbox at all: for `blocklab check`, where the code is the user's own."""

import os
import sys
import tempfile

from blocklab.report import Device
from blocklab.sandbox.base import ONE_THREAD, ProcessSandbox, Sandbox


class Plain:
    name = "plain"
    jobs = 500

    def __init__(self, device: Device = "cpu", warm: bool = False) -> None:
        """A `warm` one starts more slowly, and is quicker with each of many jobs."""
        self.device = device
        self.options = [f"--{device}", *(["--warm"] if warm else [])]

    def launch(self) -> Sandbox:
        return _InTemporaryFolder(self.options)


class _InTemporaryFolder(ProcessSandbox):
    def __init__(self, options: list[str]) -> None:
        self.folder = tempfile.TemporaryDirectory(prefix="blocklab-", ignore_cleanup_errors=True)
        command = [sys.executable, "-P", "-m", "blocklab.engine.plain", *options]
        super().__init__(command, cwd=self.folder.name, env=os.environ | ONE_THREAD)

    def close(self) -> None:
        super().close()
        self.folder.cleanup()
