"""Writes one language's pages as plain Markdown and notebooks, ready for MkDocs."""

import re
from collections.abc import Callable
from functools import partial
from pathlib import Path

from blocklab.text import Language
from blocklab_server.site import splice
from blocklab_server.site.cells import companion
from blocklab_server.site.chapters import Chapter
from blocklab_server.site.inputs import Inputs, LabPage
from blocklab_server.site.words import words

Navigation = list[str | dict[str, "str | Navigation"]]


def stage(inputs: Inputs, chapters: list[Chapter], target: Path) -> Navigation:
    """Fill `target`, and return the navigation for what is in it."""
    language, labs, files = inputs.language, inputs.labs, dict(inputs.attachments)
    pages = {"index.md": f"# {inputs.title or words('home')[language]}\n\n<!-- contents -->\n"} | inputs.pages

    def write(page: str, source: str, **directives: Callable[[str], str]) -> None:
        directives["figure"] = partial(splice.figure, inputs.figures, language)
        files[page] = splice.splice(source, directives, f"{language}/{page}").encode()

    write("index.md", pages.pop("index.md"), contents=lambda _: _contents(chapters, labs, language))
    for chapter in chapters:
        page = f"chapters/{chapter.stem}.md"
        write(page, pages.pop(page), **_cell_directives(chapter, language))
        if chapter.notebook is not None:
            files[f"notebooks/{chapter.stem}.ipynb"] = companion(chapter.notebook, language).encode()
    for page, source in pages.items():  # further ones, such as a glossary
        write(page, source)
    by_number = {chapter.number: chapter for chapter in chapters}
    for lab in labs:
        write(f"labs/{lab.id}.md", _lab_page(lab, by_number.get(lab.chapter), language))
    for name, content in files.items():
        (target / name).parent.mkdir(parents=True, exist_ok=True)
        (target / name).write_bytes(content)

    sections: dict[str, str | Navigation] = {
        "home": "index.md",
        "chapters": [{chapter.label: f"chapters/{chapter.stem}.md"} for chapter in chapters],
        "labs": [{lab.title: f"labs/{lab.id}.md"} for lab in labs],
    }
    return [*({words(key)[language]: listed} for key, listed in sections.items() if listed), *sorted(pages)]


def _cell_directives(chapter: Chapter, language: Language) -> splice.Directives:
    if chapter.notebook is None:
        return {}
    return {
        "cell": partial(splice.cell, chapter.notebook, language),
        "notebook": lambda _: splice.notebook_links(chapter.stem, language),
    }


def _lab_page(lab: LabPage, chapter: Chapter | None, language: Language) -> str:
    links = [f"[{words('to_submit')[language]}](#submit){{ .md-button .md-button--primary }}"]
    if chapter:
        label = words("read_chapter", number=chapter.number)[language]
        links.insert(0, f"[{label}](../chapters/{chapter.stem}.md){{ .md-button }}")
    return "\n\n".join(
        [
            f"# {lab.title}",
            "\n".join([*links, "{ .page-links }"]),
            re.sub(r"\A\s*# .*", "", lab.task).strip(),
            f"## {words('submit')[language]} {{ #submit }}",
            f'<div id="lab-desk" data-lab="{lab.id}"></div>\n',
        ]
    )


def _contents(chapters: list[Chapter], labs: list[LabPage], language: Language) -> str:
    rows = [f"| {words('chapter')[language]} | {words('lab')[language]} |", "|---|---|"]
    read = {chapter.number: f"[{chapter.label}](chapters/{chapter.stem}.md)" for chapter in chapters}
    for number in sorted({*read, *(lab.chapter for lab in labs)}):
        links = "<br>".join(f"[{lab.title}](labs/{lab.id}.md)" for lab in labs if lab.chapter == number)
        rows.append(f"| {read.get(number, number)} | {links} |")
    return "\n".join(rows)
