"""The chapters that a course has, found by their file names."""

import os
import re
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from nbformat import NotebookNode

from blocklab.text import LANGUAGES, Language
from blocklab_server.site.cells import executed
from blocklab_server.site.errors import SiteError


@dataclass(frozen=True)
class Chapter:
    stem: str
    number: int
    sources: dict[Language, str]
    notebook: NotebookNode | None  # executed, and shared by both languages

    def label(self, language: Language) -> str:
        """The number and the title, as navigation shows them."""
        if not (heading := re.match(r"\s*# (.+?)(?: *\{.*\})?$", self.sources[language], re.MULTILINE)):
            raise SiteError(f"docs/{language}/chapters/{self.stem}.md must begin with a `# ` title.")
        return f"{self.number}. {heading[1]}"


def load_chapters(docs: Path) -> list[Chapter]:
    """In order of number, with their cells run."""
    pages = {
        language: {path.relative_to(docs / language) for path in (docs / language).rglob("[!.]*.md")}
        for language in LANGUAGES
    }
    # The language switch links to the same path in the other language, so that page has to exist.
    wanted = {Path("index.md")}.union(*pages.values())
    if missing := [f"docs/{language}/{page}" for language in LANGUAGES for page in sorted(wanted - pages[language])]:
        raise SiteError(f"Every page must exist in both languages. Missing: {', '.join(missing)}")
    stems = [page.stem for page in sorted(wanted) if page.parent.name == "chapters"]
    with ThreadPoolExecutor(min(os.cpu_count() or 1, 4)) as kernels:
        return sorted(kernels.map(partial(_load, docs), stems), key=lambda chapter: chapter.number)


def _load(docs: Path, stem: str) -> Chapter:
    if not (number := re.match(r"\d+(?=-)", stem)):
        raise SiteError(f"chapters/{stem}.md must be named with its number first, like 05-residual-stream.md.")
    sources = {language: (docs / language / f"chapters/{stem}.md").read_text("utf-8") for language in LANGUAGES}
    cells = docs / f"cells/{stem}.py"
    return Chapter(stem, int(number[0]), sources, executed(cells) if cells.is_file() else None)
