"""Joining a class, and what an instructor does to an account."""

import io
import re
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from classroom import in_process
from openpyxl import load_workbook
from serving import eventually
from sqlalchemy import select

from blocklab_server.domain import audit, comments, course, overrides, people, standings, users
from blocklab_server.domain.roster_rows import Person
from blocklab_server.models import Base, Standing
from blocklab_server.web import guard
from blocklab_server.web.context import SESSION_COOKIE

PASSWORD = "a long enough pass-phrase"
ONE = {"student_id": "0012", "email": "one@example.edu"}


@pytest.fixture
def room(service, tmp_path):
    for room in in_process(service, tmp_path):
        room.teacher = room.add("instructor", "teacher")
        with service.db() as db:
            room.one = people.add(db, None, "", "learner", Person("0012", "Learner One", "one@example.edu", "A"))
            room.two = people.add(db, None, "", "learner", Person("0034", "Learner Two", None, "B"))
        yield room


def post(room, path, headers=None, **data):
    room.client.cookies.clear()
    return room.client.post(path, data=data, headers=headers or {"Sec-Fetch-Site": "same-origin"})


def teach(room, path, **data):
    return post(room, f"/dashboard/{path}", room.headers(room.teacher), **data)


def session(response):
    return {"Cookie": f"{SESSION_COOKIE}={response.cookies[SESSION_COOKIE]}", "Sec-Fetch-Site": "same-origin"}


def is_in(room, headers):
    room.client.cookies.clear()
    return room.client.get("/api/labs/plain/submissions", headers=headers).status_code == 200


def code(room, **settings):
    teach(room, "people/code", **settings)
    with room.service.db() as db:
        return course.get(db).class_code


def join(room, code, **fields):
    return post(room, "/join", code=code, **{"password": PASSWORD} | fields)


def links(room, **data):
    sheet = load_workbook(io.BytesIO(teach(room, "people/links", **data).content)).active
    return {row[0]: row[-1] for row in sheet.iter_rows(min_row=2, values_only=True)}


def log(room):
    with room.service.db() as db:
        return [(entry.actor, entry.action) for entry in reversed(audit.page(db))]


def test_the_code_is_off_until_turned_on_and_needs_what_the_roster_says(room):
    assert join(room, "", **ONE).status_code == 403
    old, new = code(room), code(room, action="renew")
    assert code(room) == new
    for given, fields in [
        (old, ONE),
        (new, {"student_id": "0012", "full_name": "Learner One"}),
        (new, {"student_id": "9"}),
    ]:
        assert join(room, given, **fields).status_code == 403
    short = join(room, new, **ONE, password="short")
    assert short.status_code == 422 and 'value="one@example.edu"' in short.text
    assert is_in(
        room, session(join(room, f" {new.lower().replace('-', ' ')}", student_id="００１２", email="One@example.edu "))
    )
    assert post(room, "/sign-in", name="0012", password=PASSWORD).status_code == 303
    assert join(room, new, student_id="0034", full_name="Learner One").status_code == 403
    code(room, action="off")
    assert join(room, new, student_id="0034", full_name="two, learner").status_code == 403
    assert join(room, code(room), student_id="0034", full_name="two, learner").status_code == 303
    assert {("teacher", "code_made"), ("teacher", "code_off"), ("0012", "joined_by_code")} <= set(log(room))


def test_the_code_opens_no_account_that_has_been_used(room):
    def signed_out_with_no_password(user):
        post(room, "/sign-out", session(post(room, f"/sign-in/{room.secret(user, 'link')}")))

    on = code(room, open_joining="yes")
    ways = [
        lambda user: join(room, on, student_id=user.student_id, password="their own password"),
        signed_out_with_no_password,
        lambda user: room.secret(user, "token"),
        room.result,
        lambda user: teach(room, f"users/{user.id}/reset"),
        lambda user: teach(room, f"users/{user.id}/account", name=user.name, student_id=user.name, role="assistant"),
    ]
    for number, use in enumerate(ways):
        with room.service.db() as db:
            use(people.add(db, None, "", "learner", Person(f"s{number}")))
        assert join(room, on, student_id=f"S{number}").status_code == 409, number
        assert post(room, "/sign-in", name=f"s{number}", password=PASSWORD).status_code == 401
    assert join(room, on, student_id="12", full_name="Learner One").status_code == 403
    assert join(room, on, student_id="teacher", full_name="Newcomer").status_code == 409
    assert join(room, on, student_id="0099", full_name="Newcomer", email="one@example.edu").status_code == 303
    with room.service.db() as db:
        newcomer = users.named(db, "0099")
    assert (newcomer.role, newcomer.full_name, newcomer.email) == ("learner", "Newcomer", None)


def test_of_many_who_claim_one_account_at_once_one_gets_it_and_guessing_is_throttled(room):
    on = code(room)
    with ThreadPoolExecutor(8) as pool:
        answers = sorted(pool.map(lambda _: join(room, on, **ONE).status_code, range(8)))
    assert answers == [303, *[409] * 7]
    assert [join(room, on, student_id="0012", email="a@b").status_code for _ in range(3)] == [403, 403, 429]


def test_a_class_that_waits_to_sign_in_holds_up_nobody_else(room, monkeypatch):
    """More are waiting than the server has threads or connections."""
    arrived, let_through = [], threading.Event()
    monkeypatch.setattr(users, "_matches", lambda *_: let_through.wait())
    monkeypatch.setattr(guard, "body_limit", lambda *_: arrived.append(1) or guard.MAX_FORM_BYTES)
    names, teacher = [room.add().name for _ in range(45)], room.headers(room.teacher)
    with ThreadPoolExecutor(len(names) + 1) as pool:
        try:
            waiting = [pool.submit(post, room, "/sign-in", name=name, password=PASSWORD) for name in names]
            eventually(lambda: len(arrived) == len(names))
            assert pool.submit(is_in, room, teacher).result(20)
        finally:
            let_through.set()
    assert {answer.result().status_code for answer in waiting} == {303}


def test_the_links_are_for_those_yet_to_join_and_lead_to_a_password(room):
    first = links(room)
    assert list(first) == ["0012", "0034"] and list(links(room, section="B")) == ["0034"]
    entered = post(room, first["0034"])
    assert entered.headers["Location"] == "/account?lang=en"
    assert "You sign in as 0034" in room.client.get("/account", headers=session(entered)).text
    assert post(room, first["0034"]).status_code == 410
    assert list(links(room)) == ["0012"]
    assert log(room).count(("teacher", "links_made")) == 3


def test_a_new_assistants_link_leads_to_a_password(room):
    added = teach(room, "users", name="assistant", role="assistant")
    assert post(room, re.search(r"/sign-in/\w+", added.text)[0]).headers["Location"] == "/account?lang=en"


def test_a_personal_link_undoes_someone_elses_claim_but_not_ones_own(room):
    sent, on = links(room), code(room)
    first = session(join(room, on, **ONE))
    post(room, "/account/password", first, password="changed to keep it")
    token = room.headers(room.one, "token")
    assert is_in(room, session(post(room, sent["0012"])))
    assert not is_in(room, first) and not is_in(room, token)
    assert post(room, "/sign-in", name="0012", password="changed to keep it").status_code == 401
    assert join(room, on, **ONE).status_code == 409

    post(room, sent["0034"], session(join(room, on, student_id="0034", full_name="Learner Two")))
    assert post(room, "/sign-in", name="0034", password=PASSWORD).status_code == 303


def test_people_are_found_as_in_the_gradebook(room):
    with room.service.db() as db:
        for search in ("two learner", "\uff10\uff10\uff13\uff14"):
            assert [user.id for user, _ in people.page(db, search=search).rows] == [room.two.id]


def test_a_reset_leaves_only_the_new_link(room):
    browser, token = session(join(room, code(room), **ONE)), room.headers(room.one, "token")
    link = re.search(r"/sign-in/\w+", teach(room, f"users/{room.one.id}/reset").text)[0]
    assert not is_in(room, browser) and not is_in(room, token)
    assert post(room, "/sign-in", name="0012", password=PASSWORD).status_code == 401
    assert post(room, link).headers["Location"] == "/account?lang=en"
    assert ("teacher", "password_reset") in log(room)


def test_no_instructor_is_made_or_managed_in_the_browser(room):
    colleague = room.add("instructor")
    for action in ("account", "link", "reset", "remove"):
        assert teach(room, f"users/{colleague.id}/{action}", name="x", confirm=colleague.name).status_code == 403
    for path in ("users", f"users/{room.one.id}/account"):
        assert teach(room, path, name="x", role="instructor").status_code == 422


def test_an_edit_is_whole_and_logged_and_an_assistant_is_no_part_of_the_class(room):
    def graded():
        with room.service.db() as db:
            standings.catch_up(db)
            return db.scalars(select(Standing.user_id)).all()

    room.result(room.two)
    path, form = f"users/{room.two.id}/account", {"name": "0034", "student_id": "0034", "full_name": "Learner Two"}
    before = log(room)
    for clash in ({"student_id": "0012"}, {"email": "ONE@example.edu"}, {"name": "teacher"}):
        refused = teach(room, path, **form | clash, section="typed")
        assert refused.status_code == 409 and 'value="typed"' in refused.text
    assert teach(room, "users", student_id="0012", section="typed").status_code == 409
    assert log(room) == before and graded() == [room.two.id]
    teach(room, path, **form, section="C", role="assistant")
    assert log(room) == [*before, *[("teacher", "person_changed")] * 2] and graded() == []
    teach(room, path, **form, section="C")
    assert graded() == [room.two.id]
    assert (
        "<td>0012</td>" not in room.client.get("/dashboard/people?section=C", headers=room.headers(room.teacher)).text
    )


def test_removing_a_learner_leaves_nothing_of_them_in_any_table(room):
    def everything():
        with room.service.engine.connect() as connection:
            return {table.name: connection.execute(select(table)).all() for table in Base.metadata.sorted_tables}

    lab = room.service.labs["plain"]
    join(room, code(room), **ONE)
    for user in (room.one, room.two):
        room.result(user, source=f"# by {user.full_name}")
        with room.service.db() as db:
            overrides.put(db, room.teacher, user, lab, 1, f"{user.full_name} was ill")
            comments.add(db, room.teacher, user, lab, f"Well done, {user.full_name}")
    assert teach(room, f"users/{room.one.id}/remove", confirm="0034").status_code == 422
    assert "Learner One" in repr(everything())

    assert teach(room, f"users/{room.one.id}/remove", confirm="0012").status_code == 303
    left = everything()
    assert [row for rows in left.values() for row in rows if row._mapping.get("user_id") == room.one.id] == []
    assert not re.search("Learner One|one@example|'0012'", repr(left))
    assert len(left["submissions"]) == len(left["comments"]) == len(left["overrides"]) == 1
    with room.service.db() as db:
        assert audit.describe(audit.page(db)[0]).en == "Removed an account (Learner) with all its data. Submissions: 1."
