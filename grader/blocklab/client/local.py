"""Checking one's own code on one's own machine."""

import importlib.util
import itertools
import shutil
from collections.abc import Iterator
from pathlib import Path

from blocklab.catalog import Lab
from blocklab.client import Trouble, say
from blocklab.client.view import View
from blocklab.grading import Grader
from blocklab.intake import find_lab
from blocklab.prerequisites import pip_command
from blocklab.report import Device, Report, new_seed
from blocklab.sandbox.plain import Plain
from blocklab.text import Language


def lab_to_check(known: dict[str, Lab], id: str, version: str | None) -> Lab:
    """`version` is the server's. A private course may have a lab of its own under a bundled lab's name."""
    if id not in known and (version or not known):
        raise Trouble(say("checks-elsewhere", lab=id))
    lab = find_lab(known, id)
    if version not in (None, lab.version):
        raise Trouble(say("checks-differ", lab=id))
    return lab


def grader_for(lab: Lab, device: Device, warm: bool = False) -> Grader:
    if not all(map(importlib.util.find_spec, ("torch", "numpy"))):
        raise Trouble(say("needs-torch", command=pip_command("torch", "numpy")))
    if lab.manifest.language == "c" and not shutil.which("cc"):
        raise Trouble(say("needs-compiler"))
    return Grader(Plain(device, warm))


def check(grader: Grader, lab: Lab, source: str, seed: int | None, language: Language, view: View) -> Report:
    if not grader.sandbox:
        view.progress(say("starting")[language])
    grader.start()
    report = grader.grade(lab, source, new_seed() if seed is None else seed, view.check)
    view.summary(report)
    return report


def saves(file: Path) -> Iterator[None]:
    """Once at the start, and again each time the file is saved."""
    import watchfiles

    # The folder is watched, because many editors save by renaming a new file over the old one. An event only prompts
    # a look at the file, and so does a quiet half second: a shared or mounted folder may send no events.
    file = file.resolve()
    events = watchfiles.watch(
        file.parent, watch_filter=None, recursive=False, debounce=100, step=15, rust_timeout=500, yield_on_timeout=True
    )
    seen = None
    for _ in itertools.chain([None], events):
        try:
            status = file.stat()
        except OSError:  # the old file has gone, and the new one is about to come
            continue
        if seen != (seen := (status.st_mtime_ns, status.st_size, status.st_ino)):
            yield
