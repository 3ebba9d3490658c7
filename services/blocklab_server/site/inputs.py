"""Everything that a built site depends on, and a digest of it."""

import hashlib
import sys
from collections.abc import Iterator
from functools import cache
from importlib import metadata
from pathlib import Path

from blocklab_server.site.errors import SiteError

BUILDER = Path(__file__).resolve().parent
KATEX = BUILDER.parent / "static/vendor/katex"
DOCS = ("en", "zh", "cells", "figures")  # not `manual`, which is for developers
RENDERERS = ("mkdocs", "mkdocs-material", "mkdocs-jupyter", "markdown", "pymdown-extensions", "pygments", "jieba")
CELL_LIBRARIES = ("jupytext", "nbconvert", "torch", "numpy", "matplotlib")


def fingerprint(course: Path) -> str:
    """Equal for two courses with the same content, wherever they lie."""
    parts: list[str | bytes] = [versions(RENDERERS + CELL_LIBRARIES)]
    for root, paths in (
        (course, [path for name in DOCS for path in _files(course / "docs" / name)]),
        (course, [*course.glob("labs/*/lab.toml"), *course.glob("labs/*/task.*.md")]),
        (BUILDER.parent, [*_files(BUILDER), *_files(KATEX)]),
    ):
        for path in sorted(paths, key=str):
            parts += [path.relative_to(root).as_posix(), path.read_bytes()]
    return digest(*parts)


def digest(*parts: str | bytes) -> str:
    each = (hashlib.sha256(part if isinstance(part, bytes) else part.encode()).digest() for part in parts)
    return hashlib.sha256(b"".join(each)).hexdigest()[:20]


def _files(folder: Path) -> Iterator[Path]:
    """Skips what Python and editors leave beside the sources."""
    for path in folder.glob("[!.]*"):
        if path.is_file():
            yield path
        elif path.name != "__pycache__":
            yield from _files(path)


@cache
def versions(libraries: tuple[str, ...]) -> str:
    try:
        return repr([sys.version_info[:2], *map(metadata.version, libraries)])
    except metadata.PackageNotFoundError as error:
        raise SiteError(f"The course site needs {error.name}. Install Blocklab with its `server` extra.") from error
