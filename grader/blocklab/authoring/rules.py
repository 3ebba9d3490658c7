"""What can be seen to be wrong with a lab without running it."""

import ast
import sys

from blocklab.catalog import Lab
from blocklab.sources import LabError, parse_python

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
