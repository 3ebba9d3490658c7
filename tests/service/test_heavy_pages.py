"""Leaderboards, recorded numbers, and the instructor's controls for faults and heavy labs."""

import pytest
from bs4 import BeautifulSoup
from classroom import in_process
from serving import blocklab

from blocklab.report import CheckResult, Report
from blocklab.text import Text
from blocklab_server.domain import labs, leaderboard, people, regrades
from blocklab_server.domain.roster_rows import Person
from blocklab_server.models import Submission

MARKUP = "<img src=x onerror=alert(1)>"


@pytest.fixture
def room(service, tmp_path):
    yield from in_process(service, tmp_path)


def page(room, user, path):
    return BeautifulSoup(room.client.get(path, headers=room.headers(user)).raise_for_status().text, "html.parser")


def post(room, user, path, **form):
    return room.client.post(path, data=form, headers=room.headers(user)).status_code


def board(room, viewer, device):
    rows = page(room, viewer, "/leaderboard/heavy").select(f"[data-device={device}] tbody tr")
    return [" ".join(row.text.split()) for row in rows]


def test_a_leaderboard_has_the_best_of_those_who_joined_on_each_device(room, monkeypatch):
    a, b, c, shy = (room.add(name=name) for name in ("a", MARKUP, "c", "shy"))
    for user, device, measure in [(a, "cpu", 1), (a, "cpu", 2), (a, "cuda", 9), (b, "cpu", 2), (c, "cpu", 0.5)]:
        room.result(user, "heavy", device=device, measure=measure)
    room.result(shy, "heavy", device="cpu", measure=99)
    room.result(b, "heavy", score=1, device="cuda")
    room.result(c, "plain", device="cpu", measure=50)
    assert board(room, a, "cpu") == []
    for user in (a, b, c):
        assert post(room, user, "/leaderboard/heavy", listed="yes") == 303
    assert board(room, shy, "cpu") == [f"1 {MARKUP} 2", "1 a 2", "3 c 0.5"]
    assert board(room, shy, "cuda") == ["1 a 9"]

    post(room, b, "/leaderboard/heavy", listed="no")
    monkeypatch.setattr(leaderboard, "SHOWN", 1)
    assert (board(room, shy, "cpu"), board(room, c, "cpu")) == (["1 a 2"], ["1 a 2", "2 c You 0.5"])

    assert post(room, shy, "/leaderboard/plain", listed="yes") == 404
    links = [len(page(room, a, f"/desk/labs/{lab}").select("[href^='/leaderboard/']")) for lab in ("heavy", "plain")]
    assert links == [1, 0]


def test_a_leaderboard_shows_no_student_id_in_place_of_a_name(room):
    with room.service.db() as db:
        nameless = people.add(db, None, "", "learner", Person("0012", None, None, None))
    room.result(nameless, "heavy", device="cpu", measure=3)
    post(room, nameless, "/leaderboard/heavy", listed="yes")
    assert board(room, room.add(), "cpu") == ["1 A classmate 3"]


def test_any_record_can_be_shown(room):
    records = {"falling": [4, 2, 0], "flat": [1, 1], "single": [7], "none": [], MARKUP: 123456.7}
    check = CheckResult("first", Text("A", "甲"), "passed", 1, 1, records=records)
    learner = room.add()
    result = room.result(learner, report=Report("plain", "1", "graded", 1, 2, 1, [check]))
    shown = page(room, learner, f"/submissions/{result.id}")
    assert [line["points"] for line in shown("polyline")] == ["0.0,0.0 50.0,50.0 100.0,100.0", "0.0,50.0 100.0,50.0"]
    assert "3 points, from 4 to 0" in shown.select_one(".bl-curve")["aria-label"]
    assert [number.text for number in shown.select("p.bl-record")] == ["single 7", f"{MARKUP} 123,457"]


def test_an_instructor_alone_sees_a_faults_cause_and_retries(room):
    instructor, learner = room.add("instructor"), room.add()
    first, second = (room.result(learner, status="error", fault=f"Traceback\n{MARKUP}") for _ in range(2))
    regraded = room.result(learner, fault="The regrade broke.")
    faults = page(room, instructor, "/dashboard/operations").select_one("#faults")
    assert [cause.text for cause in faults("summary")] == [MARKUP] * 2
    assert "A regrade failed" in faults.select_one(f"[data-submission='{regraded.id}']").text
    assert "onerror" not in str(page(room, learner, f"/submissions/{first.id}"))

    def states():
        with room.service.db() as db:
            return [db.get(Submission, item.id).status for item in (first, second, regraded)]

    retry = faults.select_one(f"[data-submission='{first.id}'] form")["action"]
    assert (post(room, instructor, retry), post(room, instructor, retry)) == (303, 409)
    assert states() == ["queued", "error", "graded"]
    post(room, instructor, "/dashboard/faults/retry")
    assert states() == ["queued", "queued", "graded"]


def test_only_a_heavy_lab_can_require_the_gpu(room):
    instructor = room.add("instructor")
    assert post(room, instructor, "/dashboard/labs/plain/gpu", required="yes") == 404
    post(room, instructor, "/dashboard/labs/heavy/gpu", required="yes")
    with room.service.db() as db:
        assert labs.requiring_gpu(db) == {"heavy"}


def test_the_regrade_command_queues_one_labs_submissions(room):
    learner, settings = room.add(), room.service.settings
    for lab in ("plain", "plain", "heavy"):
        room.result(learner, lab)
    options = {"data": settings.data, "course": settings.course, "database_url": settings.database_url or ""}
    assert "regrading: 2." in blocklab("regrade", "plain", **options).stdout
    with room.service.db() as db:
        assert regrades.remaining(db) == {"plain": 2}
    unknown = blocklab("regrade", "absent", **options)
    assert unknown.returncode == 1 and "absent" in unknown.stderr and "Traceback" not in unknown.stderr
