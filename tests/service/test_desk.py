"""What the server puts on a learner's desk and progress page."""

from datetime import UTC, datetime, timedelta

import pytest
from bs4 import BeautifulSoup
from classroom import in_process
from hypothesis import given
from hypothesis import strategies as st
from queueing import finish, send

from blocklab.report import CheckResult, Picture, Report
from blocklab.text import Text, lines
from blocklab_server.domain import comments, extensions, jobs, overrides, rules, submissions, watching
from blocklab_server.domain.grades import Rule
from blocklab_server.messages import say
from blocklab_server.models import now
from blocklab_server.web.difference import MAX_ROWS, difference
from blocklab_server.web.listing import Places
from blocklab_server.web.pages import fragment

MARKUP = '"><img src=x onerror=alert(1)>'


@pytest.fixture
def room(service, tmp_path):
    yield from in_process(service, tmp_path)


def page(room, user, path):
    return BeautifulSoup(room.client.get(path, headers=room.headers(user)).raise_for_status().text, "html.parser")


def words(element):
    return " ".join(element.text.split())


def marks(room, user):
    found = page(room, user, "/desk/marks").select("[data-path]")
    return {each["data-path"].split("/")[-2]: [m["data-mark"] for m in each.select("[data-mark]")] for each in found}


def test_marks_and_terms_follow_the_rules_and_the_learners_own_results(room):
    learner, other, instructor = room.add(), room.add(), room.add("instructor")
    plain, hour = room.service.labs["plain"], timedelta(hours=1)
    assert marks(room, learner) == {"heavy": ["next"], "plain": []}
    with room.service.db() as db:
        rules.set_time_zone(db, None, "Asia/Shanghai")
        rules.set_rules(db, None, {"plain": Rule(due_at=now() - hour, late_penalty=25, attempt_limit=3)})
        extensions.grant(db, None, other, plain, datetime(2099, 3, 1, 16, 30, tzinfo=UTC), 0)
    assert marks(room, learner) == {"heavy": [], "plain": ["next", "overdue"]}
    assert marks(room, other)["plain"] == ["next", "due"]
    assert "3月2日 截止" in page(room, other, "/progress?lang=zh").text
    assert "Extended for you to 2099-03-02 00:30 (Asia/Shanghai)" in words(page(room, other, "/desk/labs/plain"))
    assert "now loses 25%" in words(page(room, learner, "/desk/labs/plain"))

    room.result(learner)
    terms = words(page(room, learner, "/desk/labs/plain").select_one("#desk-terms"))
    assert "Your grade 1.5 / 2 late: 25% off" in terms and "Attempts left: 2 of 3" in terms
    assert marks(room, learner) == {"heavy": ["next"], "plain": ["done"]}
    assert "Course grade so far: 37.5%" in page(room, learner, "/progress").text

    with room.service.db() as db:
        overrides.put(db, instructor, learner, plain, 1.75, "for staff only")
        rules.set_rules(db, None, {"heavy": Rule(opens_at=now() + hour)})
    for path in ("/progress", "/desk/labs/plain"):
        shown = page(room, learner, path)
        assert "1.75 / 2 set by an instructor" in words(shown) and "for staff only" not in str(shown)
    assert marks(room, learner) == {"heavy": ["not-open"], "plain": ["done"]}


def test_a_comment_is_new_until_its_learner_has_seen_it(room):
    learner, instructor = room.add(), room.add("instructor")
    submission = room.result(learner)
    with room.service.db() as db:
        comments.add(db, instructor, learner, room.service.labs["plain"], MARKUP, submission.id)
    assert page(room, instructor, f"/submissions/{submission.id}").select_one(".bl-prose").text == MARKUP
    assert page(room, room.add(), "/progress").select(".bl-remark") == []
    paths = ["/desk/marks", "/desk/labs/plain", "/progress", "/desk/marks"]
    assert ["New comment" in page(room, learner, path).text for path in paths] == [True, True, False, False]


def test_every_submission_can_be_reached_and_compared_by_its_author_alone(room):
    learner = room.add()
    sent = [room.result(learner, source=f"{MARKUP}\nx = {n}\n") for n in range(submissions.PAGE_SIZE + 1)]
    desk = page(room, learner, "/desk/labs/plain")
    assert desk.select_one(".bl-desk")["data-latest"] == sent[-1].source and not desk.select("img")
    assert desk.select_one("[data-action=page]")["data-page"] == "2"
    older = page(room, learner, "/desk/labs/plain/history?page=2")
    assert [button["data-id"] for button in older.select("[data-action=restore]")] == [sent[0].id]

    def changed(path):
        return [cell.text for cell in page(room, learner, path).select(":is(.bl-removed, .bl-added) td:last-child")]

    changes = f"/desk/submissions/{sent[2].id}/changes"
    assert changed(changes) == ["x = 2", "x = 50"]
    assert changed(f"{changes}?other={sent[0].id}") == ["x = 0", "x = 2"]
    assert changed(f"/submissions/{sent[2].id}") == ["x = 1", "x = 2"]
    for other, status in [(room.result(room.add()).id, 404), ("%00", 422)]:
        assert room.client.get(f"{changes}?other={other}", headers=room.headers(learner)).status_code == status


def test_a_picture_is_drawn_and_put_into_words(room):
    picture = Picture([2, 3, 4], [1], [".xx.", "....", ".x.n"])
    check = CheckResult("first", Text("A", "甲"), "failed", 0, 1, picture=picture)
    submission = room.result(learner := room.add(), report=Report("plain", "", "graded", 0, 2, 1, [check]))
    figure = page(room, learner, f"/submissions/{submission.id}").select_one(".bl-picture")
    assert [(rect["x"], rect["y"]) for rect in figure.select("rect")] == [("11", "1"), ("21", "1"), ("11", "21")]
    assert "Wrong: 4, of which NaN or infinite: 1. They lie in rows 0, 2 and columns 1–3" in figure.svg["aria-label"]
    assert "slice [1, :, :]" in figure.text and "several" not in figure.text


@pytest.mark.parametrize(("mistake", "marked"), [("leak", []), ("attention_unscaled", ["2"])])
def test_a_fault_that_any_function_can_have_marks_none(labs, mistake, marked):
    check = CheckResult("first", Text("A", "甲"), "failed", 0, 1, Text("Why", "原因"), mistake)
    shown = fragment(
        "en",
        "parts/check.html",
        lab=labs["c-attention"],
        check=check,
        report={"message": None},
        submission={"id": "any"},
        places=Places("int student_softmax() {}\nint student_attention() {}"),
        section_url=str,
    )
    assert [link["data-line"] for link in BeautifulSoup(shown, "html.parser").select("[data-line]")] == marked


def test_a_record_has_the_name_that_its_lab_gives_it(labs):
    check = CheckResult("first", Text("A", "甲"), "passed", 1, 1, records={"loss": [2, 1], "unnamed": 3})
    shown = BeautifulSoup(fragment("zh", "parts/records.html", lab=labs["train"], check=check), "html.parser")
    assert [words(record) for record in shown.select("figcaption, p")] == ["训练损失 2 → 1", "unnamed 3"]


@pytest.mark.usefixtures("course")
def test_the_place_in_the_queue_follows_the_turns(service):
    mine, next_of_mine, theirs = send(service), send(service), send(service, "learner-2")
    reason = say("waiting_for_worker")

    def news(id):
        return watching.unfinished(service)[id].reason

    assert [news(mine), news(theirs)] == [reason, lines(reason, say("queue_place", place=3))]
    finish(service, jobs.claim(service))
    assert mine not in watching.unfinished(service)
    assert [news(theirs), news(next_of_mine)] == [reason, lines(reason, say("queue_place", place=2))]


def test_a_function_is_found_where_it_is_defined():
    places = Places("def softmax_rows():\n    softmax(x)\ndef softmax(x):\nvoid gelu(float *x)\nclass Block:")
    assert [places.defining(name) for name in ("softmax", "gelu", "Block", "x")] == [3, 4, 5, None]


texts = st.lists(st.sampled_from(["a", "b", "c", "", "\f"]), min_size=1, max_size=40)


@given(texts, texts)
def test_a_difference_turns_the_old_text_into_the_new(old, new):
    found = difference("\n".join(old) + "\n", "\n".join(new) + "\n")
    rows = [row for hunk in found.hunks for row in hunk]
    assert all(old[row.old - 1] == row.text for row in rows if row.old)
    removed = {row.old for row in rows if row.kind == "removed"}
    result = [line for number, line in enumerate(old, 1) if number not in removed]
    for row in rows:
        if row.kind == "added":
            result.insert(row.new - 1, row.text)
    assert result == new
    assert (found.added - found.removed, bool(rows)) == (len(new) - len(old), old != new)


def test_a_difference_between_long_files_is_cut_short():
    found = difference("a\nb\n" * 5000, "b\nc\n" * 5000)
    assert found.cut and sum(map(len, found.hunks)) == MAX_ROWS
