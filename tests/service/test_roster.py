"""Importing a roster into a class, in the browser and with the command."""

import json
import re

import pytest
from bs4 import BeautifulSoup
from classroom import in_process
from rosters import CANVAS, PLAIN, REGISTRAR, as_text
from sqlalchemy import select
from typer.testing import CliRunner

from blocklab_server.cli import app
from blocklab_server.domain import audit, people, roster, roster_file, roster_rows, users
from blocklab_server.errors import Problem
from blocklab_server.models import User


def load(service, text, attach=False):
    data = text.encode() if isinstance(text, str) else as_text(text)
    with service.db() as db:
        return roster.apply(db, None, roster_rows.read(roster_file.read(data)), attach)


def accounts(service):
    columns = (User.name, User.role, User.student_id, User.full_name, User.email, User.section)
    with service.db() as db:
        return [tuple(row) for row in db.execute(select(*columns).order_by(User.id))]


def test_importing_again_updates_and_neither_duplicates_nor_blanks(service):
    assert load(service, CANVAS).counts == {"added": 2, "updated": 0, "unchanged": 0}
    assert load(service, PLAIN).counts == {"added": 0, "updated": 0, "unchanged": 2}
    done = load(service, "学号,姓名,邮箱,班级\n0012,学生甲,,\n0056,,,Evening")
    assert done.counts == {"added": 1, "updated": 1, "unchanged": 0}
    load(service, "email,section\nTWO@example.edu,Morning\nfour@example.edu,")
    load(service, "id,email\n0078,four@example.edu")
    assert accounts(service) == [
        ("0012", "learner", "0012", "学生甲", "one@example.edu", "Morning"),
        ("0034", "learner", "0034", "Learner Two", "two@example.edu", "Morning"),
        ("0056", "learner", "0056", None, None, "Evening"),
        ("four@example.edu", "learner", "0078", None, "four@example.edu", None),
    ]
    with service.db() as db:
        log = [audit.describe(entry).en for entry in audit.page(db, user_id=users.named(db, "0012").id)]
    assert log == ["Full name: from Learner One to 学生甲."]


def test_one_faulty_row_leaves_the_class_as_it_was(service):
    load(service, PLAIN)
    before = accounts(service)
    for last_rows, cause in [
        ("0090,,", "Rows 2 and 4 have the same"),
        ("34,,", "Row 4: The ID 34 is the class's 0034 but for its leading zeros"),
        ("0091,,two@example.edu", "Row 4: Email two@example.edu already belongs to the account 0034"),
        ("0034,,\n,,two@example.edu", "Rows 4 and 5 are both the account 0034"),
    ]:
        with pytest.raises(Problem, match=cause):
            load(service, f"id,name,email\n0090,New,\n0012,Renamed,\n{last_rows}")
        assert accounts(service) == before
    load(service, "id,email\n0012,two@example.edu\n0034,one@example.edu")  # each had the other's
    assert [account[4] for account in accounts(service)] == ["two@example.edu", "one@example.edu"]


def test_a_row_takes_over_no_other_account(service):
    with service.db() as db:
        users.add(db, "0012", "instructor")
        users.add(db, "0034", "learner")
        people.add(db, None, "helper", "assistant", roster_rows.Person("0056"))
    rows = [*PLAIN, ["0056", "Learner Three", ""]]
    with pytest.raises(Problem, match="Row 3: The account 0034 was added by hand"):
        load(service, rows)
    for _ in range(2):
        load(service, rows, attach=True)
        assert [account[:4] for account in accounts(service)] == [
            ("0012", "instructor", None, None),
            ("0034", "learner", "0034", "Learner Two"),
            ("helper", "assistant", "0056", None),
            ("0012-2", "learner", "0012", "Learner One"),
        ]


def test_the_browser_imports_only_what_was_previewed(service, tmp_path):
    for room in in_process(service, tmp_path):
        client = room.client
        client.headers.update(room.headers(room.add("instructor", "teacher")))
        refused = client.post("/dashboard/people/roster", files={"file": ("a.pdf", b"%PDF-1.7")})
        assert refused.status_code == 422 and "neither a CSV" in refused.text
        refused = client.post("/dashboard/people/roster", headers={"Content-Length": str(10**8)})
        assert refused.status_code == 413 and "too large for a roster" in refused.text
        rows = [["Nr", "Wer"], *([f"{n:04}", f"<b>Learner {n:04}</b>{' ' * 400}"] for n in range(250))]
        at = client.post("/dashboard/people/roster", files={"file": ("a.csv", as_text(rows))}).headers["Location"]
        assert "No column was recognised" in (page := client.get(at).text) and 'value="import"' not in page

        choices = {"column_student_id": 1, "column_name": 2}
        page = client.post(at, data=choices).text
        assert "To be added: 250." in page and "&lt;b&gt;Learner 0001" in page
        previewed = BeautifulSoup(page, "html.parser").find("input", {"name": "previewed"})["value"]
        choices |= {"previewed": previewed, "step": "import"}
        assert client.post(at, data=choices | {"column_name": 0}).status_code == 409
        assert len(accounts(service)) == 1
        assert "Added: 250." in client.post(at, data=choices).text
        assert client.post(at, data=choices).status_code == 410
        assert re.findall(r"<td>(\d+)</td>", client.get("/dashboard/people?search=R 024&page=9").text) == [
            "0024",
            *(f"024{n}" for n in range(10)),
        ]
        assert "<td>0249</td>" in client.get("/dashboard/people?page=3").text
        assert client.get("/dashboard/people", params={"search": "x" * 60_000}).status_code == 422


def test_the_commands(tmp_path):
    def run(*arguments):
        environment = {"LC_ALL": "C.UTF-8", "BLOCKLAB_DATABASE_URL": ""}
        return CliRunner().invoke(app, [*map(str, arguments), "--data", str(tmp_path / "data")], env=environment)

    (file := tmp_path / "名单 (1).csv").write_bytes(as_text(REGISTRAR, encoding="gbk"))
    assert run("user", "add", "helper", "--role", "assistant").stdout.splitlines()[-1].startswith("bl_")
    assert "To be added: 2." in run("roster", "import", file, "--dry-run").stdout
    assert json.loads(run("roster", "list", "--json").stdout) == []
    for options, cause in [(["--column", "id=1"], "FIELD=NUMBER"), (["--sheet", 2], "no sheet 2")]:
        refused = run("roster", "import", file, *options)
        assert refused.exit_code == 1 and cause in refused.stderr
    assert run("roster", "import", file, "--column", "email=0").exit_code == 0
    assert json.loads(run("roster", "list", "--json").stdout) == [
        {"student_id": "0012", "name": "学生甲", "email": None},
        {"student_id": "0034", "name": "学生乙", "email": None},
    ]
    assert run("roster", "list").stdout.splitlines()[0] == "0012\t学生甲\t-\t-"
