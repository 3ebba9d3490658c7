"""Bundles KaTeX and CodeMirror into the package when it is built or installed, so that running it needs no Node."""

import hashlib
import json
import shutil
import subprocess
import tempfile
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

BUNDLE = "services/blocklab_server/static/vendor"
MANIFESTS = ("package.json", "package-lock.json")
KATEX_FILES = ("LICENSE", "dist/katex.min.js", "dist/katex.min.css", "dist/contrib/auto-render.min.js")
EDITOR_SCOPES = ("@codemirror/", "@lezer/")


class VendorHook(BuildHookInterface[Any]):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        root = Path(self.root)
        stamp = root / BUNDLE / "inputs.sha256"
        inputs = b"".join((root / name).read_bytes() for name in (*MANIFESTS, "hatch_build.py"))
        digest = hashlib.sha256(inputs).hexdigest()
        if stamp.is_file() and stamp.read_text() == digest:
            return
        # Only the course site needs the bundle, so a learner's install goes ahead without it.
        if not (npm := shutil.which("npm")):
            self.app.display_warning("npm was not found, so the course site will lack KaTeX and CodeMirror.")
            return
        try:
            bundle(npm, root)
        except subprocess.SubprocessError as error:
            self.app.display_warning(f"KaTeX and CodeMirror, which the course site needs, were not bundled: {error}")
        else:
            stamp.write_text(digest)  # last, so that an interrupted copy is done again


def bundle(npm: str, root: Path) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        for name in MANIFESTS:
            shutil.copy(root / name, scratch)
        subprocess.run([npm, "ci", "--ignore-scripts", "--no-audit", "--no-fund"], cwd=scratch, check=True, timeout=180)
        # KaTeX goes last: the site refuses to build without it, and so never has labs with no editor.
        bundle_editor(npm, Path(scratch), root / BUNDLE / "editor")
        copy_katex(Path(scratch, "node_modules/katex"), root / BUNDLE / "katex")


def bundle_editor(npm: str, project: Path, target: Path) -> None:
    """One module that exports all of CodeMirror. The desk's own scripts import it, and need no build step."""
    wanted = json.loads((project / "package.json").read_text("utf-8"))["dependencies"]
    entry = "".join(f'export * from "{name}";\n' for name in wanted if name.startswith(EDITOR_SCOPES))
    (project / "entry.js").write_text(entry)
    options = ["--bundle", "--minify", "--format=esm", "--log-level=warning", "--outfile=out/codemirror.js"]
    esbuild = [npm, "exec", "--no", "--", "esbuild", "entry.js", "--metafile=used.json"]
    subprocess.run([*esbuild, *options], cwd=project, check=True, timeout=180)
    used = [Path(name) for name in json.loads((project / "used.json").read_text("utf-8"))["inputs"]]
    licences = {path for file in used for folder in file.parents if (project / (path := folder / "LICENSE")).is_file()}
    notices = (f"{path.parent.as_posix()}\n\n{(project / path).read_text('utf-8')}\n" for path in sorted(licences))
    (project / "out/LICENSES").write_text("".join(notices), "utf-8")
    shutil.copytree(project / "out", target, dirs_exist_ok=True)


def copy_katex(katex: Path, target: Path) -> None:
    shutil.rmtree(target, ignore_errors=True)
    # The style sheet lists woff2 first, so no browser that can show the site asks for the other two formats.
    shutil.copytree(katex / "dist/fonts", target / "fonts", ignore=shutil.ignore_patterns("*.ttf", "*.woff"))
    for name in KATEX_FILES:
        shutil.copy(katex / name, target)
