"""A copy of this checkout as a fresh clone would be, uncommitted work included."""

import os
import shutil
import subprocess

from serving import ROOT

BUNDLE = "services/blocklab_server/static/vendor"


def copy_checkout(folder, *, with_bundle):
    """With the browser libraries that set-up has bundled, building the copy needs no npm."""
    listed = subprocess.check_output(["git", "ls-files", "-z", "--cached", "--others", "--exclude-standard"], cwd=ROOT)
    for name in map(os.fsdecode, filter(None, listed.split(b"\0"))):
        if (ROOT / name).exists():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, folder / name)
    if with_bundle:
        shutil.copytree(ROOT / BUNDLE, folder / BUNDLE)
    return folder
