"""A heavy lab with no GPU: waiting, results with a curve, and the leaderboard."""

from browsing import PHONE, hand_in, watched_page
from classroom import write_course
from playwright.sync_api import expect
from sandboxes import OTHER, SOLUTION
from serving import serving

from blocklab_server.messages import say


def test_a_heavy_job_waits_for_the_gpu_until_a_cpu_is_allowed(browser, tmp_path):
    course = write_course(tmp_path / "course")
    with (
        serving(tmp_path / "data", course=course, cache=tmp_path) as server,
        watched_page(browser, server, viewport=PHONE) as page,
    ):
        with browser.new_context(java_script_enabled=False) as preview:
            preview.new_page().goto(server.link)
            assert preview.cookies() == []
        page.goto(server.link)
        expect(page).to_have_url("/en/")
        dashboard = page.context.new_page()
        dashboard.goto("/dashboard/rules")
        dashboard.get_by_role("button", name="Require a GPU").click()

        page.bring_to_front()
        page.goto("/en/labs/heavy/")
        hand_in(page, "solution.py", SOLUTION["python"] + OTHER["python"])
        expect(page.locator(".bl-state")).to_contain_text(say("waiting_for_gpu").en)
        dashboard.get_by_role("button", name="Allow a CPU").click()
        expect(page.locator("[data-status=graded] .bl-state")).to_contain_text("steps = 20")
        expect(page.get_by_role("img", name="A curve of loss with 20 points, from 4 to 0.2")).to_be_visible()
        expect(page.locator("[data-record=speed]")).to_have_text("speed 1.25")

        hand_in(page, "solution.py", "def attempt():\n    return 0\n" + OTHER["python"])
        expect(page.locator(".bl-skipped .bl-tag")).to_have_text("Skipped")

        page.get_by_role("link", name="Leaderboard").click()
        page.get_by_role("button", name="Join").click()
        expect(page.locator("[data-device=cpu] tbody tr")).to_have_text("1 instructor You 1.25")
        page.get_by_role("button", name="Leave").click()
        expect(page.locator("tbody tr")).to_have_count(0)
