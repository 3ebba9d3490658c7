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
# The first four need no site, which `make test` may still be building.
LONG_FIRST = [
    "tests/deploy/",
    "tests/grader/test_grades.py",
    "tests/service/test_workers.py",
    "tests/service/test_kills.py",
    "tests/install/test_installs.py",
    "tests/site/",
    "tests/browser/",
    "tests/authors/",
    "tests/grader/test_limits.py",
    "tests/labs/",
    "tests/service/test_faults.py",
    "tests/service/test_serve.py",
    "tests/service/",
]


@pytest.fixture(scope="session")
def browser():
    from serving import chromium  # not above: it imports a plugin, which pytest must be the first to import

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium(), args=QUIET)


def pytest_collection_modifyitems(items):
    """The long files go first, so that the workers finish together."""
    items.sort(key=lambda item: min(n for n, start in enumerate([*LONG_FIRST, ""]) if item.nodeid.startswith(start)))
