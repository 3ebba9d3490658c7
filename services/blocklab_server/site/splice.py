"""Replaces the directive lines of a page, such as `<!-- cell: name -->`, with Markdown."""

import base64
import re
import textwrap
from collections.abc import Callable, Mapping
from typing import Any

from bs4 import BeautifulSoup
from rich.text import Text

from blocklab.text import LANGUAGES, Language
from blocklab_server.site.cells import Notebook, tags
from blocklab_server.site.errors import SiteError
from blocklab_server.site.words import words

Directives = Mapping[str, Callable[[str], str]]
DIRECTIVE = re.compile(r"^( *)<!-- *(cell|figure|notebook|contents)(?: *: *(\S+?))? *--> *$", re.MULTILINE)


def splice(source: str, directives: Directives, page: str) -> str:
    def replace(line: re.Match[str]) -> str:
        indent, kind, name = line.groups("")
        try:
            if kind not in directives:
                raise SiteError("this page has nothing to put here")
            # Indented like the directive, so that it can stand inside a folded block.
            return textwrap.indent(f"\n{directives[kind](name)}\n", indent)
        except SiteError as error:
            raise SiteError(f"{page}: {line[0].strip()}: {error}") from error

    return DIRECTIVE.sub(replace, source)


def cell(notebook: Notebook, language: Language, name: str) -> str:
    """The code with this tag, and what it put out."""
    found = [cell for cell in notebook["cells"] if cell["cell_type"] == "code" and name in tags(cell)]
    if len(found) != 1:
        raise SiteError(f"one code cell must have this tag, and {len(found)} do")
    written = re.match(r"%%writefile .*\.(\w+)\n", found[0]["source"])  # such a cell is in its file's language
    code = _fence(found[0]["source"], f".{written[1] if written else 'python'}")
    return "\n\n".join([code, *(_output(out, language) for out in found[0]["outputs"])])


def figure(figures: Mapping[str, str], language: Language, name: str) -> str:
    """A figure's markup, with only this language's text."""
    if not (source := figures.get(f"{name}.html") or figures.get(f"{name}.svg")):
        raise SiteError(f"docs/figures has neither {name}.svg nor {name}.html")
    markup = BeautifulSoup(re.sub(r"<\?xml.*?\?>", "", source), "html.parser")
    for element in markup.find_all(lang=[other for other in LANGUAGES if other != language]):
        element.extract()
    return f'<figure class="course-figure" data-search-exclude="true">\n{str(markup).strip()}\n</figure>'


def notebook_links(stem: str, language: Language) -> str:
    # MkDocs cannot check the download's address, since mkdocs-jupyter copies the file there after the build.
    return (
        f"[{words('read_notebook')[language]}](../notebooks/{stem}.ipynb){{ .md-button }}\n"
        f'<a class="md-button" href="../../notebooks/{stem}/{stem}.ipynb" download>'
        f"{words('download_notebook')[language]}</a>\n{{ .page-links }}"
    )


def _output(output: dict[str, Any], language: Language) -> str:
    data = output.get("data", {})
    if "image/svg+xml" in data:
        image = f"image/svg+xml;base64,{base64.b64encode(data['image/svg+xml'].encode()).decode()}"
    elif "image/png" in data:
        image = f"image/png;base64,{data['image/png'].strip()}"
    else:
        text = output.get("text") or data.get("text/plain") or "\n".join(output.get("traceback", []))
        return _fence(Text.from_ansi(text).plain, ".text .cell-output .no-copy")
    return f"![{words('plot')[language]}](data:{image}){{ .cell-plot }}"


def _fence(text: str, classes: str) -> str:
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return f"{fence}{{ {classes} }}\n{text.rstrip()}\n{fence}"
