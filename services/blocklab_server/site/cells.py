"""A chapter's cells: run once, then given out as a notebook in either language."""

import json
from typing import Any

from blocklab.text import LANGUAGES, Language
from blocklab_server.site.inputs import BUILDER, CELL_LIBRARIES, digest, versions
from blocklab_server.site.store import remembered

Notebook = dict[str, Any]  # as in an .ipynb file
Cell = dict[str, Any]
KERNEL = {"name": "python3", "display_name": "Python 3", "language": "python"}


def executed(stem: str, source: str) -> Notebook:
    """The cells with their outputs. They are given no other file, so they run again only when they change."""

    def run() -> Notebook:
        from blocklab_server.site.kernel import execute  # most builds run nothing, and Jupyter is slow to import

        return execute(stem, source)

    return remembered("cells", digest(versions(CELL_LIBRARIES), (BUILDER / "kernel.py").read_bytes(), source), run)


def tags(cell: Cell) -> list[str]:
    return list(cell["metadata"].get("tags", []))


def companion(notebook: Notebook, language: Language) -> str:
    """The notebook without the other language's prose, and without the marks that only the build reads."""
    others = set(LANGUAGES) - {language}
    cells = [cell | {"metadata": {}} for cell in notebook["cells"] if others.isdisjoint(tags(cell))]
    metadata = {"kernelspec": KERNEL, "language_info": notebook["metadata"]["language_info"]}
    return json.dumps(notebook | {"cells": cells, "metadata": metadata}, ensure_ascii=False, indent=1)
