"""`blocklab demo`, and the dashboard in it, as an instructor who is trying Blocklab sees them."""

import json
import re
import signal
import sqlite3
from collections import defaultdict
from contextlib import closing

from browsing import PHONE, assert_accessible, watched_page
from playwright.sync_api import expect
from serving import BLOCKLAB, LINK, serving, still_running

from blocklab.catalog import load_labs
from blocklab_server.messages import say

LAB = load_labs()["attention"]


def makers_of_mistakes(database):
    """By mistake, the learners whose stored code is exactly that mistake, and those whose reports name it."""
    wrote, told = defaultdict(set), defaultdict(set)
    known = {mistake.apply(LAB.solution).encode(): name for name, mistake in LAB.mistakes.items()}
    with closing(sqlite3.connect(database)) as db:
        rows = db.execute("SELECT user_id, source, score, report FROM submissions WHERE lab = ?", [LAB.id]).fetchall()
    for user, source, score, report in rows:
        assert (score == LAB.max_score) == (source == LAB.solution.encode())
        if source in known:
            wrote[known[source]].add(user)
        for check in json.loads(report)["checks"]:
            told[check["mistake"]].add(user)
    del told[None]
    return wrote, told


def look_around(page, language, mistake):
    """From the overview to every other page of the dashboard, by its links."""

    def arrive(selector):
        expect(page.locator(selector).first).to_be_visible()
        expect(page.locator("#sample-data")).to_contain_text(say("sample_data")[language])
        assert_accessible(page)

    def tab(name):
        page.locator(".tabs").get_by_role("link", name=say(f"tab_{name}")[language]).click()

    arrive("#reteach li")
    page.locator(f"#progress [data-lab={LAB.id}] th a").click()
    arrive("#checks")
    page.locator(f"#mistakes [data-key={mistake}] .examples").click()
    arrive(".example .listing")
    expect(page.locator("#failure")).to_contain_text(LAB.mistakes[mistake].text[language])
    page.locator(".example .about a").first.click()
    arrive(f"#results [data-mistake={mistake}]")
    page.locator(".trail a").last.click()
    arrive("#labs")
    tab("attention")
    arrive(".stuck-table")
    tab("operations")
    arrive("#times table")
    tab("gradebook")
    arrive(".book")


def test_the_demo_shows_really_graded_work_and_leaves_nothing_behind(browser, tmp_path):
    (scratch := tmp_path / "tmp").mkdir()
    # What a shell that is set up for a real course holds. The demo and its worker must use none of it.
    real = {"database_url": f"sqlite:///{tmp_path}/real.sqlite3", "redis_url": f"unix://{tmp_path}/real.sock"}

    def demo(arguments):
        return ["env", f"TMPDIR={scratch}", f"BLOCKLAB_DATA={tmp_path}/real", *BLOCKLAB, "demo", *arguments[2:]]

    with serving(tmp_path / "log" / "demo", command=demo, **real) as server:
        as_instructor, as_learner = LINK.findall(server.output)
        wrote, told = makers_of_mistakes(next(scratch.glob("blocklab-demo-*/demo.sqlite3")))
        assert len(wrote) == 5 and all(wrote[mistake] <= told[mistake] for mistake in wrote)
        commonest = max(told, key=lambda mistake: len(told[mistake]))

        with watched_page(browser, server) as page, watched_page(browser, server) as learner:
            page.goto(as_instructor)
            look_around(page, "en", commonest)
            page.get_by_label("Search").fill("0077")
            page.keyboard.press("Enter")
            expect(page.get_by_role("rowheader")).to_have_text(["Learner 0077"])

            page.goto(f"/dashboard/labs/{LAB.id}")
            counted = {
                li.get_attribute("data-key"): int(li.locator("strong").inner_text())
                for li in page.locator("#mistakes li").all()
            }
            assert counted == {mistake: len(learners) for mistake, learners in told.items()}
            page.locator(f"#mistakes [data-key={commonest}]").get_by_role("link", name="Explanation").click()
            expect(page.locator(f"article [id='{LAB.mistakes[commonest].section}']")).to_be_in_viewport()

            page.goto("/dashboard")
            learner.goto(as_learner)
            expect(learner).to_have_url("/en/")
            file = {"name": "solution.py", "mimeType": "text/plain", "buffer": LAB.solution.encode()}
            sent = learner.request.post(
                f"/api/labs/{LAB.id}/submissions", multipart={"file": file}, headers={"Origin": server.url}
            )
            arrival = page.locator(f"#live [data-submission='{sent.json()['id']}']")
            expect(arrival).to_contain_text(f"Learner 0001 Attention {LAB.max_score} / {LAB.max_score}")

        with watched_page(browser, server, viewport=PHONE, color_scheme="dark", locale="zh-CN") as page:
            page.goto("/dashboard")
            page.locator("[name=name]").fill("instructor")
            page.locator("[name=password]").fill(re.search(r"the password (\w+)", server.output)[1])
            page.keyboard.press("Enter")
            look_around(page, "zh", commonest)
            page.locator("tbody tr").first.locator("td").last.scroll_into_view_if_needed()
            expect(page.get_by_role("rowheader").first).to_be_in_viewport(ratio=0.9)

        assert still_running(server.stop(signal.SIGHUP)) == []
        assert "Traceback" not in server.output
    assert list(scratch.iterdir()) == [] and list(tmp_path.glob("real*")) == []
