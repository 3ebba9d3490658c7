"""A course's chapters, with their cells run."""

import os
import re
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial

from blocklab_server.site.cells import Notebook, executed
from blocklab_server.site.errors import SiteError
from blocklab_server.site.inputs import Inputs


@dataclass(frozen=True)
class Chapter:
    stem: str
    number: int
    label: str  # the number and the title, as navigation shows them
    notebook: Notebook | None  # executed, and shared by both languages


def load_chapters(inputs: Inputs) -> list[Chapter]:
    with ThreadPoolExecutor(min(os.cpu_count() or 1, 4)) as kernels:
        return list(kernels.map(partial(_load, inputs), inputs.chapters))


def _load(inputs: Inputs, number: int) -> Chapter:
    stem = inputs.chapters[number]
    if not (heading := re.match(r"\s*# (.+?)(?: *\{.*\})?$", inputs.pages[f"chapters/{stem}.md"], re.MULTILINE)):
        raise SiteError(f"docs/{inputs.language}/chapters/{stem}.md must begin with a `# ` title.")
    cells = inputs.cells.get(f"{stem}.py")
    return Chapter(stem, number, f"{number}. {heading[1]}", None if cells is None else executed(stem, cells))
