"""Running a chapter's cells in a Jupyter kernel."""

import os
import tempfile

import jupytext  # type: ignore[import-untyped]
from jupyter_client.kernelspec import KernelSpecManager
from jupyter_client.manager import AsyncKernelManager
from nbclient import NotebookClient
from nbclient.exceptions import CellExecutionError, CellTimeoutError, DeadKernelError
from nbformat import NotebookNode
from rich.text import Text

from blocklab.sandbox.base import ONE_THREAD
from blocklab_server.site.errors import SiteError

CELL_SECONDS = 300


def execute(stem: str, source: str) -> NotebookNode:
    notebook: NotebookNode = jupytext.reads(source, fmt="py:percent")
    with tempfile.TemporaryDirectory() as folder, tempfile.TemporaryDirectory() as profile:
        # With no folders to search, the kernel is this interpreter, whatever the user has registered as "python3".
        kernels = KernelSpecManager(kernel_dirs=[])
        manager = AsyncKernelManager(kernel_spec_manager=kernels, transport="ipc", ip=f"{profile}/kernel")
        client = NotebookClient(notebook, km=manager, timeout=CELL_SECONDS, record_timing=False, coalesce_streams=True)
        try:
            client.execute(cwd=folder, env=os.environ | ONE_THREAD | {"IPYTHONDIR": profile}, cleanup_kc=True)
        except (CellExecutionError, CellTimeoutError, DeadKernelError) as error:
            raise SiteError(f"A cell of docs/cells/{stem}.py failed.\n{Text.from_ansi(str(error)).plain}") from error
    return notebook
