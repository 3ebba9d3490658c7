"""Everything that one language's site is built from, and a digest of it.

The builder is handed these and not the course's folder, so no solution, check or mistake can reach a page.
"""

import hashlib
import sys
from collections.abc import Iterable
from functools import cache
from importlib import metadata
from pathlib import Path

from msgspec import Struct, msgpack

from blocklab.catalog import Lab
from blocklab.course import Course, files_under
from blocklab.prerequisites import server_command
from blocklab.sources import read_text
from blocklab.text import Language
from blocklab_server.site.errors import SiteError

BUILDER = Path(__file__).resolve().parent
KATEX = BUILDER.parent / "static/vendor/katex"
RENDERERS = ("mkdocs", "mkdocs-material", "mkdocs-jupyter", "markdown", "pymdown-extensions", "pygments", "jieba")
CELL_LIBRARIES = ("jupytext", "nbconvert", "torch", "numpy", "matplotlib")


class LabPage(Struct):
    id: str
    chapter: int
    title: str
    task: str


class Inputs(Struct):
    language: Language
    languages: tuple[Language, ...]
    title: str | None
    chapters: dict[int, str]  # each one's file name, less `.md`
    pages: dict[str, str]  # by path under `docs/LANGUAGE`
    attachments: dict[str, bytes]  # the other files there
    cells: dict[str, str]  # by path under `docs/cells`
    figures: dict[str, str]
    labs: list[LabPage]

    def fingerprint(self) -> str:
        """Equal for two courses with the same content, wherever they lie."""
        builder = [path.read_bytes() for path in (*files_under(BUILDER), *files_under(KATEX))]
        return digest(versions(RENDERERS + CELL_LIBRARIES), msgpack.encode(self), *builder)


def gather(course: Course, labs: Iterable[Lab]) -> list[Inputs]:
    """For each of the course's languages."""
    documents = {language: course.documents(language) for language in course.languages}
    pages = {language: _texts(found, ".md") for language, found in documents.items()}
    # The language switch links to the same path in the other language, so that page has to exist.
    wanted = sorted(set().union(*pages.values()))
    if missing := [f"docs/{language}/{page}" for language in pages for page in wanted if page not in pages[language]]:
        raise SiteError(
            f"Every page must exist in both languages. Missing: {', '.join(missing)}. "
            'For a course in one language, write `languages = ["en"]` or `["zh"]` in its course.toml.'
        )
    chapters, labs = course.chapters(), list(labs)
    cells, figures = _texts(course.documents("cells"), ".py"), _texts(course.documents("figures"), ".svg", ".html")
    return [
        Inputs(
            language=language,
            languages=course.languages,
            title=course.title[language] if course.title else None,
            chapters=chapters,
            pages=pages[language],
            attachments={name: path.read_bytes() for name, path in found.items() if path.suffix != ".md"},
            cells=cells,
            figures=figures,
            labs=[
                LabPage(lab.id, lab.manifest.chapter, lab.manifest.title[language], lab.task(language)) for lab in labs
            ],
        )
        for language, found in documents.items()
    ]


def digest(*parts: str | bytes) -> str:
    each = (hashlib.sha256(part if isinstance(part, bytes) else part.encode()).digest() for part in parts)
    return hashlib.sha256(b"".join(each)).hexdigest()[:20]


@cache
def versions(libraries: tuple[str, ...]) -> str:
    try:
        return repr([sys.version_info[:2], *map(metadata.version, libraries)])
    except metadata.PackageNotFoundError as error:
        raise SiteError(f"The course site needs {error.name}. Install it with: {server_command()}") from error


def _texts(documents: dict[str, Path], *suffixes: str) -> dict[str, str]:
    return {name: read_text(path) for name, path in documents.items() if path.suffix in suffixes}
