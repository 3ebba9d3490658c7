"""What the browser tests do on the course's pages."""

from contextlib import contextmanager

from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect

expect.set_options(timeout=60_000)

LOCALES = {"en": "en-GB", "zh": "zh-CN"}
PHONE = {"width": 360, "height": 740}


@contextmanager
def watched_page(browser, server, refusals=0, **options):
    """A page that must ask no other host for anything, and log no error but the browser's own note of a refusal.

    `refusals` is how many requests are to fail, or None where a test cuts the connection.
    """
    with browser.new_context(base_url=server.url, **options) as context:
        requests, errors = [], []
        context.on("request", lambda request: requests.append(request.url))
        page = context.new_page()
        page.on("console", lambda message: message.type == "error" and errors.append(message.text))
        page.on("pageerror", lambda error: errors.append(error.stack or error.message))
        yield page
        assert [url for url in requests if not url.startswith((f"{server.url}/", "data:"))] == []
        assert [error for error in errors if not error.startswith("Failed to load resource")] == []
        assert refusals in (None, len(errors)), errors


def editor(page):
    return page.locator("#desk-editor .cm-content")


def write(page, code):
    """Paste `code` over what is in the editor."""
    editor(page).focus()
    page.keyboard.press("ControlOrMeta+a")
    script = """(element, code) => {
        const clipboardData = new DataTransfer();
        clipboardData.setData("text/plain", code);
        element.dispatchEvent(new ClipboardEvent("paste", { clipboardData, bubbles: true, cancelable: true }));
    }"""
    editor(page).evaluate(script, code)


def code_in(page):
    """All of the editor's text. The page itself holds only the lines near those in sight."""
    script = """async (element) => {
        const { EditorView } = await import("/static/vendor/editor/codemirror.js");
        return EditorView.findFromDOM(element).state.doc.toString();
    }"""
    return editor(page).evaluate(script)


def hand_in(page, filename, source):
    """Choose a file to submit."""
    editor(page).wait_for()
    content = source if isinstance(source, bytes) else source.encode()
    page.locator("#desk-file").set_input_files({"name": filename, "mimeType": "text/plain", "buffer": content})


def drop(page, filename, content):
    script = """([name, bytes]) => {
        const transfer = new DataTransfer();
        transfer.items.add(new File([new Uint8Array(bytes)], name));
        return transfer;
    }"""
    editor(page).dispatch_event("drop", {"dataTransfer": page.evaluate_handle(script, [filename, list(content)])})


def assert_accessible(page):
    """axe finds nothing serious, and nothing makes the page scroll sideways."""
    violations = Axe().run(page, options={"resultTypes": ["violations"]}).response["violations"]
    serious = [violation for violation in violations if violation["impact"] in ("serious", "critical")]
    assert [(v["id"], node["html"], node["failureSummary"]) for v in serious for node in v["nodes"]] == []
    assert page.evaluate("document.documentElement.scrollWidth") <= page.viewport_size["width"]
