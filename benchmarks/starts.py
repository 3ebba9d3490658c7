"""How long the server takes to start, the site to build, and a reader to search it."""

import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from playwright.sync_api import sync_playwright

from blocklab.catalog import BUNDLED
from blocklab.sandbox import Kind, choose_launcher

sys.path.append(str(Path(__file__).resolve().parents[1] / "tests"))
from serving import BLOCKLAB, chromium, environment, serving

Row = tuple[str, str]
CHAPTER = "03-attention"
QUERIES = {
    "en": ["residual", "softmax", "layer norm", "gradient", "causal mask"],
    "zh": ["残差", "注意力", "归一化", "梯度", "因果掩码"],
}
# From the last key to the first drawing of its results, by the page's own clock.
SEARCH = """query => new Promise(resolve => {
  const box = document.querySelector(".md-search__input"), list = document.querySelector(".md-search-result__list");
  const began = performance.now();
  list.replaceChildren();
  new MutationObserver(() => list.querySelector("a") && resolve([performance.now(), performance.now() - began]))
    .observe(list, {childList: true});
  box.focus();
  box.value = query;
  box.dispatchEvent(new KeyboardEvent("keyup"));
})"""


def starts(sandbox: Kind = "docker", repeats: int = 3) -> list[Row]:
    """From the command to a healthy server. The first has no data and no site; the sandbox's image is there."""
    with tempfile.TemporaryDirectory() as folder:
        choose_launcher(sandbox)  # builds the image
        seconds = []
        for _ in range(1 + repeats):
            began = time.perf_counter()
            with serving(Path(folder, "data"), sandbox, cache=Path(folder, "cache")):
                seconds.append(time.perf_counter() - began)
    return [
        ("First start, which builds the site", f"{seconds[0]:.1f} s"),
        ("A later start", f"{statistics.median(seconds[1:]):.1f} s"),
    ]


def site_builds() -> list[Row]:
    """`blocklab site` on a copy of the bundled course, after each of these changes."""
    with tempfile.TemporaryDirectory() as folder:
        course, rows = Path(folder, "course"), []
        for name in ("docs", "labs"):
            shutil.copytree(BUNDLED / name, course / name)
        for change, file in {
            "with an empty cache": None,
            "with nothing changed": None,
            "after an edit to one chapter": f"docs/en/chapters/{CHAPTER}.md",
            "after an edit to one chapter's code": f"docs/cells/{CHAPTER}.py",
        }.items():
            if file:
                with (course / file).open("a", encoding="utf-8") as text:
                    text.write("\n# An edit\n")
            began = time.perf_counter()
            settings = environment({"course": course, "cache": Path(folder, "cache")})
            subprocess.run([*BLOCKLAB, "site"], env=settings, stdout=subprocess.DEVNULL, check=True)
            rows.append((f"Site build, {change}", f"{time.perf_counter() - began:.1f} s"))
    return rows


def searches(repeats: int = 3) -> list[Row]:
    """In Chromium with an empty cache: from opening a chapter to a first query's results, and each further query."""
    rows = []
    with tempfile.TemporaryDirectory() as folder, serving(Path(folder, "data")) as server, sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=chromium())
        for language, (first, *others) in QUERIES.items():
            ready, further = [], []
            for _ in range(repeats):
                with browser.new_context() as context:
                    page = context.new_page()
                    page.goto(f"{server.url}/{language}/chapters/{CHAPTER}/", wait_until="domcontentloaded")
                    ready.append(page.evaluate(SEARCH, first)[0])
                    further += [page.evaluate(SEARCH, query)[1] for query in others]
            rows.append((f"Search ({language}), from opening a chapter to the first results", _milliseconds(ready)))
            rows.append((f"Search ({language}), each further query", _milliseconds(further)))
    return rows


def _milliseconds(samples: list[float]) -> str:
    return f"{statistics.median(samples):.0f} ms"


def measure() -> list[Row]:
    return [*starts(), *site_builds(), *searches()]
