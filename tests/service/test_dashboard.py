"""The dashboard's figures, against a small class that is worked out by hand here, on both databases."""

import itertools
from datetime import UTC, datetime, timedelta

import pytest
from bs4 import BeautifulSoup
from classroom import in_process
from sandboxes import write_lab
from sqlalchemy import event, insert, select, update

from blocklab.report import CheckResult, Report
from blocklab.text import Text
from blocklab_server.domain import activity, comments, extensions, overrides, regrades, rules, standings
from blocklab_server.domain.grades import Rule
from blocklab_server.models import Submission, User, now

MARKUP = "<img src=x onerror=alert(1)>"
USABLE = "main [method=post] :is(button, select, textarea, input:not([type=hidden], [readonly])):enabled"
MISTAKES = """
zero = {of = "attempt", section = "one", en = "It is nought.", zh = "是零。", edits = [["return 1", "return 0"]]}
three = {of = "other", en = "It is three.", zh = "是三。", edits = [["return 2", "return 3"]]}
"""
# What the two checks make of each kind of file: a pass, a failure with no name, or a mistake.
FILES = {
    "right": (True, True),
    "zero": ("zero", True),
    "three": (True, "three"),
    "both": ("zero", "three"),
    "odd": (True, False),
    "broken": (False, False),
}
CLASS = {
    "a": ("X", ["zero", "zero", "right"]),
    "b": ("X", ["right"]),
    "c": ("Y", ["zero", "zero", "zero", "zero"]),
    "d": ("Y", ["broken", "three", "odd"]),
    "e": ("Y", ["right", "both"]),
    "f": ("X", []),
    "g": (None, ["zero", "zero", "zero"]),
}


@pytest.fixture
def room(service, tmp_path):
    write_lab(tmp_path / "course/labs/taught", mistakes=MISTAKES)
    for room in in_process(service, tmp_path):
        room.service.chapters = {1: "01-first"}
        room.instructor, room.clock = room.add("instructor"), itertools.count()
        room.asking = room.headers(room.instructor)
        yield room


def send(room, user, file, lab="taught", at=None):
    said = Text(f"Explained.\nGot {MARKUP}", "说明。\n结果不对")
    checks = [
        CheckResult(id, Text(id, id), "passed", 1, 1)
        if how is True
        else CheckResult(id, Text(id, id), "failed", 0, 1, said, how or None)
        for id, how in zip(("first", "second"), FILES[file], strict=True)
    ]
    score = sum(check.points for check in checks)
    report = Report(lab, "1", "graded", score, 2, 1, checks, said if file == "broken" else None)
    source = f"import os\n\ndef attempt():\n    return '{file} {MARKUP}'\n\ndef other():\n    return 2\n"
    at = at or now() - timedelta(hours=1) + timedelta(seconds=next(room.clock))
    return room.result(user, lab, score=score, report=report, source=source, created_at=at)


def enrol(room, name, **columns):
    user = room.add(name=name)
    with room.service.db.begin() as db:
        db.execute(update(User).where(User.id == user.id).values(**{"section": None, **columns}))
    return user


@pytest.fixture
def people(room):
    people = {}
    for number, (name, (section, files)) in enumerate(CLASS.items()):
        people[name] = enrol(room, name, section=section, student_id=f"00{9 - number}", email=f"{name}@example.com")
        for file in files:
            send(room, people[name], file)
    send(room, room.instructor, "three")  # which no figure may count
    return people


def page(room, path, headers=None, **query):
    response = room.client.get(path, params=query or None, headers=headers or room.asking)
    return BeautifulSoup(response.raise_for_status().text, "html.parser")


def words(element):
    return " ".join(element.get_text(" ").split())


def figures(shown):
    return {each["data-figure"]: words(each.dd) for each in shown.select("[data-figure]")}


def cells(shown, rows):
    return [[words(cell) for cell in row.select("th, td")] for row in shown.select(rows)]


def failures(shown, where):
    return [(each["data-key"], int(each.strong.text)) for each in shown.select(f"{where} .failures li")]


def chart(shown, where):
    bars = (title.text.split(": ") for title in shown.select(f"{where} svg rect title"))
    return {name: int(count) for name, count in bars if count != "0"}


def test_the_figures_of_the_class_and_of_a_lab(room, people):
    shown = page(room, "/dashboard")
    assert figures(shown) == {"learners": "7", "attempts": "16", "stuck": "1", "not-started": "1"}
    assert "6 active" in words(shown.select_one("[data-figure=learners]"))
    # Three have 100 and three have 50. Of the last, g has had only two attempts since the one that scored.
    assert cells(shown, "#progress [data-lab=taught]")[0][2:6] == [
        "3 passed, 2 working on it, 1 stuck, 1 not started",
        *("43%", "1", "75%"),
    ]
    assert chart(shown, "#progress [data-lab=taught]") == {"40–59": 3, "100": 3}
    assert cells(shown, "#progress [data-lab=plain]")[0][3:] == ["–", "–", "–", ""]
    assert failures(shown, "#reteach") == [("zero", 3), ("three", 1)]
    assert [words(each) for each in shown.select("#reteach .ever")] == ["Made by 4", "Made by 2"]
    assert sum(chart(shown, "#activity").values()) == 16
    assert [link.text for link in page(room, "/dashboard/live").select("a")] == [room.instructor.name, *"gggeedd"]

    shown = page(room, "/dashboard/labs/taught")
    assert figures(shown) == {"passed": "3", "median": "1", "stuck": "1", "not-started": "1"}
    assert failures(shown, "#mistakes") == [("zero", 4), ("three", 2)]
    assert [words(each) for each in shown.select("#mistakes .still")] == ["3 still affected", "1 still affected"]
    assert failures(shown, "#unnamed") == [("second", 1), ("", 1)]
    assert (chart(shown, "#effort"), chart(shown, "#grades")) == ({"1": 2, "3": 1}, {"40–59": 3, "100": 3})
    assert [row[2:] for row in cells(shown, "#checks tbody tr")] == [["33%", "50%"], ["83%", "67%"]]
    assert shown.select_one("#mistakes [data-key=zero] a[href='/en/chapters/01-first/#one']")

    assert figures(page(room, "/dashboard", section="X")) == {
        **{"learners": "3", "attempts": "4", "stuck": "0", "not-started": "1"}
    }
    assert [link.text for link in page(room, "/dashboard/live", section="X").select("a")] == list("baaa")
    shown = page(room, "/dashboard/labs/taught", section="X")
    assert (figures(shown)["median"], failures(shown, "#mistakes")) == ("2", [("zero", 1)])
    assert [row[2:] for row in cells(shown, "#checks tbody tr")] == [["50%", "100%"], ["100%", "100%"]]


def test_a_mistake_leads_to_examples_and_from_there_to_the_attempt(room, people):
    links = {li["data-key"]: li.select_one(".examples")["href"] for li in page(room, "/dashboard/labs/taught")("li")}
    shown = page(room, links["zero"])
    assert [(row[0], row[2], row[4]) for row in cells(shown, "#affected tbody tr")] == [
        *(("g", "3", "Still affected"), ("e", "1", "Still affected"), ("c", "4", "Still affected")),
        ("a", "2", "Got past it"),
    ]
    assert [example.h2.text for example in shown.select(".example")] == ["g", "e"]  # c's and a's code is as g's
    assert [line["data-at"] for line in shown.select_one(".example .listing")("li")] == ["3", "4"]
    assert shown.select_one(".example .bl-text").text == f"Got {MARKUP}"

    shown = page(room, shown.select(".example .about a")[1]["href"])
    assert [words(score) for score in shown.select("#timeline .bl-score")] == ["0 / 2", "2 / 2"]
    assert "This one counts" in words(shown.select("#timeline li")[1])
    assert [each["data-mistake"] for each in shown.select("#results [data-mistake]")] == ["zero", "three"]
    assert "'right" in shown.select_one("#changes .bl-removed").text
    assert f"'both {MARKUP}'" in shown.select_one("#changes .bl-added").text
    assert f"'both {MARKUP}'" in shown.select_one("#code").text

    for key, described in {"": "does not compile or load", "second": "Fails second"}.items():
        shown = page(room, links[key])
        assert described in words(shown.select_one("#failure")) and shown.select_one(".example h2").text == "d"
    theirs = send(room, people["b"], "right")
    assert (
        room.client.get(
            f"/dashboard/users/{people['a'].id}?lab=taught&attempt={theirs.id}", headers=room.asking
        ).status_code
        == 404
    )


def test_who_needs_help(room, people):
    def listed(**query):
        return cells(page(room, "/dashboard/attention", **query), "tbody tr")

    assert [row[:5] + row[6:] for row in listed()] == [["c", "Y", "A", "4", "50%", "It is nought."]]
    assert listed(section="X") == listed(lab="plain") == []
    assert listed(show="not_started") == [["f", "004", "X", "f@example.com", "Never signed in"]]
    assert [row[0] for row in listed(show="not_started", lab="plain", section="Y")] == ["e", "d", "c"]

    send(room, people["g"], "odd")
    room.result(people["f"], "plain", status="queued", report=None)
    with room.service.db() as db:
        overrides.put(db, room.instructor, people["c"], room.service.labs["taught"], 2, "Seen in person")
    assert [(row[0], row[-1]) for row in listed()] == [("g", "First failing check: second")]
    assert listed(show="not_started") == []


def test_the_gradebook_shows_searches_and_sorts_grades(room, people):
    send(room, people["f"], "right", "plain", at=now() - timedelta(hours=1))
    send(room, people["d"], "odd", "plain", at=now() - timedelta(days=3))
    with room.service.db() as db:
        late = Rule(due_at=now() - timedelta(days=1, hours=12), late_penalty=10, weight=3)
        rules.set_rules(db, None, {"plain": late, "heavy": Rule(weight=0)})
        overrides.put(db, room.instructor, people["g"], room.service.labs["taught"], 0.5, "Copied")

    def names(**query):
        return "".join(row[0] for row in cells(page(room, "/dashboard/gradebook", **query), "tbody tr"))

    shown = page(room, "/dashboard/gradebook")
    # The columns are the course grade, then heavy, plain and taught. f is two days late: (3 * 80 + 0) / 4.
    assert {row[0]: row[3:] for row in cells(shown, "tbody tr") if row[0] in "adfg"} == {
        "a": ["25.00", "–", "–", "2"],
        "d": ["50.00", "–", "1", "1"],
        "f": ["60.00", "–", "1.6", "–"],
        "g": ["6.25", "–", "–", "0.5"],
    }
    assert [flag["aria-label"] for flag in shown.select("tbody .flag")] == ["Set by hand", "Late"]
    assert figures(page(room, f"/dashboard/users/{people['f'].id}"))["course"] == "60.00"
    assert (names(), names(sort="name"), names(sort="-name")) == ("gfedcba", "abcdefg", "gfedcba")
    assert (names(sort="-course"), names(sort="lab:taught"), names(sort="-section")) == (
        "fdebacg",
        "fgdceba",
        "edcfbag",
    )
    assert (names(section="Y", sort="-lab:plain"), names(search="００８"), names(search="C@ example")) == (
        "dec",
        "b",
        "c",
    )
    assert names(search="%") == names(search="\0") == names(section="Z") == ""
    assert names(sort="; --") == names(page=99) == names()


def test_days_are_the_courses_own_across_a_change_of_the_clocks(room, monkeypatch):
    learner = room.add()
    # New York's 1 November 2026 has 25 hours, from 04:00 UTC until 05:00 UTC on the next day.
    for day, hour, minute in [(1, 3, 59), (1, 4, 0), (2, 4, 59), (2, 5, 0), (3, 4, 0)]:
        send(room, learner, "zero", at=datetime(2026, 11, day, hour, minute, tzinfo=UTC))
    with room.service.db() as db:
        rules.set_time_zone(db, None, "America/New_York")
    monkeypatch.setattr(activity, "now", lambda: datetime(2026, 11, 3, 4, 30, tzinfo=UTC))
    shown = page(room, "/dashboard")
    assert chart(shown, "#activity") == {"10-31": 1, "11-01": 2, "11-02": 2}
    assert shown.select("#activity text")[-1].text == "11-02"


def test_operations_shows_queues_and_waiting_times(room):
    learner, start = room.add(), now() - timedelta(hours=1)
    for tenths in range(1, 21):
        times = {"created_at": start, "queued_at": start, "started_at": start + timedelta(seconds=tenths / 10)}
        room.result(learner, **times, seconds=0.05)
    room.result(learner, created_at=start, queued_at=start + timedelta(minutes=1), seconds=9)  # regraded since
    waiting = {"status": "queued", "job": "live", "finished_at": None, "queued_at": now() - timedelta(minutes=30)}
    room.result(learner, **waiting)
    room.result(learner, **waiting, lease_until=now() + timedelta(hours=1))
    room.result(learner, "heavy", job="regrade", queue="gpu", created_at=start)
    room.service.course_faults = [f"lab.toml: {MARKUP}"]

    shown = page(room, "/dashboard/operations")
    queues = [row[2:] for row in cells(shown, "#queues tbody tr")]
    assert queues == [["1", "1", "30 min"], ["0", "0", "–"], ["0", "1", "–"]]
    times = [row[1:] for row in cells(shown, "#times tbody tr")]
    assert times == [["20", "1.0 s", "1.9 s", "2.0 s"], ["20", "50 ms", "50 ms", "50 ms"]]
    assert "No worker is running" in shown.select_one("#trouble").text
    assert MARKUP in shown.select_one("#course-faults").text
    assert "not graded" in page(room, "/dashboard").select_one("#trouble").text
    room.service.broker.mark_ready("cpu", "one")
    shown = page(room, "/dashboard/operations")
    assert cells(shown, "#queues tbody tr")[0][1] == "1" and not shown.select("#trouble")


def staff_pages(user):
    own = f"/dashboard/users/{user.id}"
    tabs = ("attention", "gradebook", "people", "rules", "regrades", "exports", "operations", "audit", "live")
    return [
        *("/dashboard", "/dashboard?section=X", *(f"/dashboard/{tab}" for tab in tabs)),
        *("/dashboard/attention?show=not_started&lab=heavy", "/dashboard/gradebook?sort=course&search=e"),
        *("/dashboard/labs/taught", "/dashboard/labs/taught/examples?kind=mistake&key=zero"),
        *(own, f"{own}?lab=taught", f"{own}?lab=heavy"),
    ]


def test_an_empty_class_is_shown_the_first_steps_and_every_page_opens(room):
    assert [link["href"] for link in page(room, "/dashboard").select("#first-steps a")] == [
        *("/dashboard/people?lang=en", "/dashboard/rules?lang=en", "/en/labs/heavy/")
    ]
    for path in staff_pages(room.instructor):
        assert words(page(room, path)), path


def test_an_assistant_sees_all_and_no_form_and_what_people_write_stays_text(room, people):
    learner = enrol(room, MARKUP, full_name=MARKUP, section=MARKUP, student_id=MARKUP, email=MARKUP)
    for _ in range(4):
        send(room, learner, "zero")
    room.result(learner, "taught", status="error", fault=MARKUP)
    room.service.labs = {id: lab for id, lab in room.service.labs.items() if id != "plain"}
    with room.service.db.begin() as db:  # to a lab that has since been taken out of the course
        db.execute(update(Submission).where(Submission.user_id == people["g"].id).values(lab="plain"))
    assistant = room.headers(room.add("assistant"))
    for path in [*staff_pages(learner), f"/dashboard/users/{people['g'].id}"]:
        theirs, full = page(room, path, assistant), page(room, path)
        assert not theirs.select(USABLE), path
        assert not theirs("img") and not full("img"), path
        assert figures(theirs) == figures(full), path
    assert len(page(room, f"/dashboard/users/{learner.id}?lab=taught").select(USABLE)) >= 3


def test_the_queries_behind_a_page_do_not_grow_with_the_class(room, people):
    lab, asked = room.service.labs["taught"], []
    event.listen(room.service.engine, "before_cursor_execute", lambda *call: asked.append(call[2]))

    def decide(users):
        with room.service.db() as db:
            rules.set_rules(db, None, {"taught": Rule(attempt_limit=99)})
            for user in users:
                extensions.grant(db, room.instructor, user, lab, None, 1)
                comments.add(db, room.instructor, user, lab, "Come and see me.")
                room.result(user, "plain", status="error")

    def counts():
        with room.service.db() as db:
            standings.catch_up(db)
        found = {}
        files = ("grades.xlsx", "grades.csv", "canvas.csv", "moodle.csv")
        for path in [*staff_pages(people["c"]), regrade, *(f"/dashboard/exports/{file}" for file in files)]:
            asked.clear()
            room.client.get(path, headers=room.asking).raise_for_status()
            found[path] = len(asked)
        return found

    decide([people["c"]])
    regrade = f"/dashboard/regrades/{regrades.start(room.service, room.instructor, lab, people['a'])}"
    small = counts()
    with room.service.db.begin() as db:
        rows = [{"name": f"learner-n{n}", "role": "learner", "section": "XYZ"[n % 3]} for n in range(140)]
        more = db.scalars(insert(User).returning(User), rows).all()
        columns = [column for column in Submission.__table__.c if column.name not in ("id", "user_id", "tallied")]
        theirs = db.execute(select(*columns).where(Submission.user_id == people["c"].id)).mappings().all()
        db.execute(insert(Submission), [{**row, "user_id": user.id} for user in [people["c"], *more] for row in theirs])
    decide(more[:5])
    assert counts() == small
    assert max(small.values()) <= 30
    assert figures(page(room, "/dashboard"))["stuck"] == "141"
    seen = [page(room, "/dashboard/gradebook", sort="course", page=n).select("tbody tr") for n in (1, 2, 3)]
    assert [len(rows) for rows in seen] == [50, 50, 47]
    assert len({row["data-user"] for rows in seen for row in rows}) == 147
