"""Running a chapter's cells in a Jupyter kernel.

Starting Python and importing torch takes longer than most chapters' cells. So each kernel is a fork of one process that
has done both, and has run nothing.
"""

import asyncio
import multiprocessing
import os
import tempfile
import threading
from multiprocessing.process import BaseProcess

import jupytext  # type: ignore[import-untyped]
from jupyter_client.asynchronous.client import AsyncKernelClient
from nbclient import NotebookClient
from nbclient.exceptions import CellExecutionError, CellTimeoutError, DeadKernelError
from nbformat import NotebookNode
from rich.text import Text

from blocklab.sandbox.base import ONE_THREAD
from blocklab_server.site.errors import SiteError

CELL_SECONDS = 300


class _Client(AsyncKernelClient):
    kernel: BaseProcess

    async def is_alive(self) -> bool:
        return self.kernel.is_alive()  # a heartbeat would be missed on a busy machine


def execute(stem: str, source: str) -> NotebookNode:
    os.environ.update(ONE_THREAD)
    forks = multiprocessing.get_context("forkserver")
    forks.set_forkserver_preload([__name__, "ipykernel.kernelapp", *(["torch"] if "torch" in source else [])])
    notebook: NotebookNode = jupytext.reads(source, fmt="py:percent")
    with tempfile.TemporaryDirectory() as folder, tempfile.TemporaryDirectory() as profile:
        client = _Client(transport="ipc", ip=f"{profile}/kernel", connection_file=f"{profile}/kernel.json")
        client.write_connection_file()
        client.kernel = forks.Process(target=_be_kernel, args=(client.connection_file, folder, profile))
        client.kernel.start()
        try:
            asyncio.run(_run_cells(notebook, client))
        except (CellExecutionError, CellTimeoutError, DeadKernelError) as error:
            raise SiteError(f"A cell of docs/cells/{stem}.py failed.\n{Text.from_ansi(str(error)).plain}") from error
        finally:
            client.kernel.kill()
            client.kernel.join()
            client.stop_channels()
    return notebook


async def _run_cells(notebook: NotebookNode, client: _Client) -> None:
    client.start_channels(hb=False, stdin=False)
    client.allow_stdin = False
    await client.wait_for_ready(timeout=CELL_SECONDS)
    runner = NotebookClient(notebook, timeout=CELL_SECONDS, record_timing=False, coalesce_streams=True)
    runner.kc = client
    notebook.metadata.language_info = (await client.kernel_info(reply=True))["content"]["language_info"]
    for index, cell in enumerate(notebook.cells):
        await runner.async_execute_cell(cell, index, execution_count=runner.code_cells_executed + 1)


def _be_kernel(connection_file: str, folder: str, profile: str) -> None:
    from ipykernel.kernelapp import IPKernelApp

    def end_with_the_builder() -> None:
        if builder := multiprocessing.parent_process():
            builder.join()
            os._exit(1)

    threading.Thread(target=end_with_the_builder, daemon=True).start()
    multiprocessing.set_start_method(None, force=True)  # as in any other kernel, for cells that start processes
    os.chdir(folder)
    os.environ["IPYTHONDIR"] = profile
    IPKernelApp.launch_instance(["-f", connection_file, "--HistoryManager.enabled=False", "--quiet"])
