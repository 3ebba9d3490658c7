"""What can be seen to be wrong with a lab without running it."""

import ast
import re
import sys

from blocklab.catalog import Lab
from blocklab.course import Course
from blocklab.sources import LabError, parse_python, read_text

LAB_API = "blocklab.lab"
LIBRARIES = {"torch", "numpy", *sys.stdlib_module_names}


def require_sound(lab: Lab) -> None:
    """Raises LabError unless the lab has all that a learner is given, and imports only what a lab may."""
    for name, text in {f"starter{lab.suffix}": lab.starter, "its task": lab.task("en") and lab.task("zh")}.items():
        if not text:
            raise LabError(f"{lab.folder}: {name} is empty")
    for name, source in (lab.files | lab.public).items():
        if name in ("checks.py", "solution.py", "starter.py"):
            _require_plain_imports(lab, name, source)


def require_sections(lab: Lab, course: Course) -> None:
    """Raises LabError if a mistake would link to a heading that the lab's chapter lacks. No chapter, no link."""
    sections = {name: mistake.section for name, mistake in lab.mistakes.items() if mistake.section}
    if not sections or not (stem := course.chapters().get(lab.manifest.chapter)):
        return
    for language in course.languages:
        if page := course.documents(f"{language}/chapters").get(f"{stem}.md"):
            ids = re.findall(r"(?m)^#+ .*\{[^{}]*#([^\s{}]+)[^{}]*\}\s*$", read_text(page))
            for name, section in sections.items():
                if section not in ids:
                    raise LabError(
                        f"{lab.folder / 'mistakes.toml'}: {name}.section: no heading of {page} ends in "
                        f"{{ #{section} }}. Its ids are: {', '.join(ids) or 'none'}"
                    )


def _require_plain_imports(lab: Lab, name: str, source: str) -> None:
    for node in ast.walk(parse_python(lab.folder / name, source)):
        match node:
            case ast.Import(names=names):
                modules = [alias.name for alias in names]
            case ast.ImportFrom(module=module, level=level):
                modules = ["." * level + (module or "")]
            case _:
                continue
        for module in modules:
            if module.partition(".")[0] not in LIBRARIES and (name, module) != ("checks.py", LAB_API):
                raise LabError(
                    f"{lab.folder / name}: line {node.lineno}: it imports {module}. A lab may import torch, numpy and "
                    f"the standard library, and its checks {LAB_API} too."
                )
