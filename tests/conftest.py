import shutil

import pytest
from hypothesis import settings
from playwright.sync_api import sync_playwright

pytest_plugins = ["sandboxes", "learning"]

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")

QUIET = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]


@pytest.fixture(scope="session")
def browser():
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    assert chromium, "Chromium is not on PATH; `make test` installs it"
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=QUIET)


def pytest_collection_modifyitems(items):
    """The long files go first, so that the two workers finish together."""
    slow_first = ["deploy", "site", "browser", "service"]
    items.sort(key=lambda item: [*slow_first, item.path.parent.name].index(item.path.parent.name))
