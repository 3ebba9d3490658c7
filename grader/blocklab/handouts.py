"""A lab's task as plain Markdown, and a Python lab as a notebook. Both come from the task and the starter alone."""

import html
import itertools
import json
import re
import textwrap
from typing import Any, NamedTuple

from blocklab.catalog import Lab
from blocklab.client import say
from blocklab.notebook import DEFINITIONS, parsed
from blocklab.text import Language

_FENCED = re.compile(r"(?ms)(^```.*?^```)")
_ANCHOR = re.compile(r"(?m)^(#+ .*?) *\{ *#[\w-]+ *\}$")
_LINK = re.compile(r"\[([^][]*)\]\(([\w./-]+\.md)?(#[\w-]+)?\)")
_HINT = re.compile(r'(?m)^(?:\?\?\?\+?|!!!) \w+ "(.*)"\n((?:\n*    .*\n?)+)')


class Origin(NamedTuple):
    """The server that hands a kit out."""

    address: str
    package: str  # the address of the learner's package there


def task(lab: Lab, language: Language, origin: Origin | None) -> str:
    """Without what only the course's site understands: anchors, folded hints, and links between its pages."""

    def link(found: re.Match[str]) -> str:
        if not origin:
            return found[1]
        page = (found[2] or f"{lab.id}.md").removesuffix(".md")
        page = page.removeprefix("../") if page.startswith("../") else f"labs/{page}"
        return f"[{found[1]}]({origin.address}/{language}/{page}/{found[3] or ''})"

    def hint(found: re.Match[str]) -> str:
        title = re.sub(r"`(.*?)`", r"<code>\1</code>", html.escape(found[1], quote=False))
        return f"<details><summary>{title}</summary>\n\n{textwrap.dedent(found[2]).strip()}\n\n</details>\n"

    parts = _FENCED.split(lab.task(language))
    parts[::2] = [_LINK.sub(lambda f: link(f) if f[2] or f[3] else f[0], _ANCHOR.sub(r"\1", p)) for p in parts[::2]]
    return _HINT.sub(hint, "".join(parts))


def notebook(lab: Lab, language: Language, origin: Origin | None) -> str:
    cells = [
        _cell("markdown", task(lab, language, origin)),
        _cell("markdown", say("form-set-up")[language]),
        _cell("code", _set_up(lab, language, origin)),
        _cell("markdown", say("form-code")[language]),
        *(_cell("code", part) for part in _definitions(lab.starter)),
        _cell("markdown", say("form-check")[language]),
        _cell("code", "lab.check()"),
        _cell("markdown", say("form-submit")[language]),
        _cell("code", "# lab.submit()"),
    ]
    kernel = {"name": "python3", "display_name": "Python 3", "language": "python"}
    document = {
        "cells": [{"id": f"cell-{number}", **cell} for number, cell in enumerate(cells)],
        "metadata": {"kernelspec": kernel, "language_info": {"name": "python"}},
        "nbformat": 4,
        "nbformat_minor": 5,
    }
    return json.dumps(document, ensure_ascii=False, indent=1) + "\n"


def _set_up(lab: Lab, language: Language, origin: Origin | None) -> str:
    load, arguments = "from blocklab.jupyter import open_lab", f'{json.dumps(lab.id)}, lang="{language}"'
    if not origin:  # whoever ran `blocklab start` has Blocklab
        return f"{load}\n\nlab = open_lab({arguments})"
    return (
        f"try:\n    {load}\nexcept ImportError:\n    # {say('form-install')[language]}\n"
        f'    %pip install -q "{origin.package}"\n    {load}\n\n'
        f'lab = open_lab({arguments}, server="{origin.address}", version="{lab.version}")'
    )


def _definitions(source: str) -> list[str]:
    """A file cut so that each function and class has a cell of its own, with the comments above it."""
    lines, cuts = source.splitlines(keepends=True), {0}
    for before, node in itertools.pairwise(parsed(source) or []):
        if isinstance(before, DEFINITIONS) or isinstance(node, DEFINITIONS):
            cuts.add(before.end_lineno or 0)
    starts = sorted(cuts)
    return ["".join(lines[start:end]) for start, end in zip(starts, [*starts[1:], None], strict=True)]


def _cell(kind: str, text: str) -> dict[str, Any]:
    cell = {"cell_type": kind, "metadata": {}, "source": text.strip("\n").splitlines(keepends=True)}
    return cell | {"execution_count": None, "outputs": []} if kind == "code" else cell
