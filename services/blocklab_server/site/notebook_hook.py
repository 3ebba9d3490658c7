"""An MkDocs hook that fits mkdocs-jupyter's pages to the site."""

from pathlib import Path

from bs4 import BeautifulSoup
from mkdocs.config.defaults import MkDocsConfig
from mkdocs.structure.files import Files
from mkdocs.structure.pages import Page
from mkdocs.structure.toc import AnchorLink, TableOfContents

from blocklab_server.site.inputs import CELL_LIBRARIES, RENDERERS, digest, versions
from blocklab_server.site.store import remembered


def on_pre_page(page: Page, **_: object) -> None:
    """The plugin, which comes first, has just given a notebook's page a `render` of its own."""
    if not page.file.src_uri.endswith(".ipynb"):
        return
    slow_render = page.render

    def render(config: MkDocsConfig, files: Files) -> None:
        def make() -> tuple[str, str, list[str]]:
            slow_render(config, files)
            return str(page.title), *_fitted(str(page.content))

        made_with = (versions(RENDERERS + CELL_LIBRARIES), repr(config.plugins["mkdocs-jupyter"].config))
        key = digest(*made_with, Path(__file__).read_bytes(), page.file.name, page.file.content_bytes)
        title, page.content, headings = remembered("notebook", key, make)
        top = AnchorLink(title, "notebook", 1)
        top.children = [AnchorLink(heading, f"part-{number}", 2) for number, heading in enumerate(headings, 1)]
        page.title, page.toc = title, TableOfContents([top])
        page.meta = {"notebook": page.file.name, "search": {"exclude": True}}  # a search should find the chapter

    page.render = render  # type: ignore[method-assign]


def _fitted(html: str) -> tuple[str, list[str]]:
    """The page, and its headings."""
    notebook = BeautifulSoup(html, "html.parser")
    # 600 KB of JupyterLab's styles, light only, and scripts that call other hosts. notebook.css stands in for them.
    for element in notebook.select("style, script, .zeroclipboard-container, .clipboard-copy-txt, .anchor-link"):
        element.extract()
    for code in notebook.select(".highlight-ipynb"):
        code["class"] = "highlight"
        if pre := code.pre:  # the theme colours `pre > code`, and gives it a copy button
            pre.wrap(notebook.new_tag("pre"))
            pre.name = "code"
    # The plugin's heading ids and its table of contents disagree in Chinese. Numbers also match across languages.
    headings = notebook.select("h2")
    for number, heading in enumerate(headings, 1):
        heading["id"] = f"part-{number}"
    return f'<div id="notebook">{notebook}</div>', [heading.decode_contents() for heading in headings]
