"""One language of the site: its pages are staged, and MkDocs builds them strictly."""

import re
import shutil
from pathlib import Path
from typing import Any

import yaml
from mkdocs.commands.build import build as build_mkdocs
from mkdocs.config import load_config

from blocklab.prerequisites import apt_command, rebuild_command
from blocklab_server.site.chapters import load_chapters
from blocklab_server.site.errors import SiteError
from blocklab_server.site.inputs import BUILDER, KATEX, Inputs
from blocklab_server.site.pages import Navigation, stage
from blocklab_server.site.words import words


def build(inputs: Inputs, folder: Path) -> None:
    if not (KATEX / "katex.min.js").is_file():
        raise SiteError(
            "KaTeX, which sets the course's formulas, is not bundled: npm was missing or failed when Blocklab was "
            f"installed. Install Node.js and npm (on Debian or Ubuntu: {apt_command(['npm'])}), then run: "
            + rebuild_command()
        )
    source = folder / "source" / inputs.language
    navigation = stage(inputs, load_chapters(inputs), source)
    shutil.copytree(KATEX, source / "assets/katex")
    settings = source.with_suffix(".yml")
    settings.write_text(yaml.safe_dump(_settings(inputs, navigation, source, folder / "site")), "utf-8")
    config = load_config(str(settings))
    # The host is not known here, and validation insists on one. The 404 page needs the path to find its styles.
    config.site_url = f"/{inputs.language}/"
    config.plugins.on_startup(command="build", dirty=False)
    build_mkdocs(config)


def _settings(inputs: Inputs, navigation: Navigation, source: Path, site: Path) -> dict[str, Any]:
    """The base configuration, completed for one language."""
    language = inputs.language
    said = {key: text[language] for key, text in words.entries.items()}
    settings: dict[str, Any] = yaml.safe_load((BUILDER / "mkdocs.yml").read_text("utf-8"))
    settings["theme"] |= {"language": language, "custom_dir": str(BUILDER / "theme")}
    for palette in settings["theme"]["palette"]:
        palette["toggle"]["name"] = said[palette["toggle"]["name"]]
    settings["extra"] |= {"words": said, "languages": list(inputs.languages)}
    # Jupyter and the Chinese dictionary each take a second to load, so only a site that needs them has them.
    if not (source / "notebooks").exists():
        del settings["plugins"]["mkdocs-jupyter"]
    if any(re.search("[\u4e00-\u9fff]", page.read_text("utf-8")) for page in source.rglob("*.md")):
        settings["plugins"]["search"]["jieba_dict_user"] = str(BUILDER / "search_terms.txt")  # or 均方根 finds 均值
    return settings | {
        "site_name": inputs.title or settings["site_name"],
        "site_description": inputs.title or said["description"],
        "docs_dir": str(source),
        "site_dir": str(site / language),
        "nav": navigation,
        "hooks": [str(BUILDER / hook) for hook in ("notebook_hook.py", "highlight_hook.py")],
    }
