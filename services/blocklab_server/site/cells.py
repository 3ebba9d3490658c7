"""A chapter's cells: run once, then given out as a notebook in either language."""

import copy
import json
import os
import tempfile
from pathlib import Path

import jupytext  # type: ignore[import-untyped]
from jupyter_client.kernelspec import KernelSpecManager
from jupyter_client.manager import AsyncKernelManager
from nbclient import NotebookClient
from nbclient.exceptions import CellExecutionError, CellTimeoutError, DeadKernelError
from nbformat import NotebookNode, from_dict
from rich.text import Text

from blocklab.sandbox.base import ONE_THREAD
from blocklab.text import LANGUAGES, Language
from blocklab_server.site.errors import SiteError
from blocklab_server.site.inputs import CELL_LIBRARIES, digest, versions
from blocklab_server.site.store import remembered

CELL_SECONDS = 300
KERNEL = {"name": "python3", "display_name": "Python 3", "language": "python"}


def executed(path: Path) -> NotebookNode:
    """The cells with their outputs. They see no file but their own, so they run again only when it changes."""
    key = digest(versions(CELL_LIBRARIES), path.read_bytes())
    return from_dict(json.loads(remembered("cells", key, lambda: json.dumps(_execute(path)))))  # type: ignore[no-any-return, no-untyped-call]


def _execute(path: Path) -> NotebookNode:
    notebook: NotebookNode = jupytext.read(path, fmt="py:percent")
    with tempfile.TemporaryDirectory() as folder, tempfile.TemporaryDirectory() as profile:
        # With no folders to search, the kernel is this interpreter, whatever the user has registered as "python3".
        kernels = KernelSpecManager(kernel_dirs=[])
        manager = AsyncKernelManager(kernel_spec_manager=kernels, transport="ipc", ip=f"{profile}/kernel")
        client = NotebookClient(notebook, km=manager, timeout=CELL_SECONDS, record_timing=False, coalesce_streams=True)
        try:
            client.execute(cwd=folder, env=os.environ | ONE_THREAD | {"IPYTHONDIR": profile}, cleanup_kc=True)
        except (CellExecutionError, CellTimeoutError, DeadKernelError) as error:
            raise SiteError(f"A cell of docs/cells/{path.name} failed.\n{strip_ansi(str(error))}") from error
    return notebook


def strip_ansi(text: str) -> str:
    return Text.from_ansi(text).plain


def tags(cell: NotebookNode) -> list[str]:
    return list(cell.metadata.get("tags", []))


def companion(notebook: NotebookNode, language: Language) -> NotebookNode:
    """The notebook without the other language's prose, and without the marks that only the build reads."""
    others = set(LANGUAGES) - {language}
    result = copy.deepcopy(notebook)
    result.cells = [cell for cell in result.cells if others.isdisjoint(tags(cell))]
    result.metadata = {"kernelspec": KERNEL, "language_info": notebook.metadata.language_info}
    for cell in result.cells:
        cell.metadata.clear()
    return result
