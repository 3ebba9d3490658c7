"""`blocklab backup` and `restore`, on both databases and from each to the other."""

import gzip
import io
import stat
import subprocess
import tracemalloc
from contextlib import ExitStack

import pytest
from classroom import Classroom, write_course
from serving import BLOCKLAB, blocklab, environment
from sqlalchemy import delete, func, insert, select, text, update
from terming import DUE, scoring, stored_grades, work

from blocklab.report import Report
from blocklab_server import backup, database
from blocklab_server.columns import to_json
from blocklab_server.domain import comments, extensions, labs, overrides, regrades, rules, standings, users
from blocklab_server.domain.grades import Rule
from blocklab_server.errors import Problem
from blocklab_server.messages import say
from blocklab_server.models import Base, EarlierResult, LabVersion, Proposal, Submission, User, now
from blocklab_server.service import Service
from blocklab_server.settings import Settings

KINDS = ["sqlite", "postgresql"]
ODD = '名字 \0 "quoted" \\ \n\r \u2028 😀'


@pytest.fixture
def new_room(postgres, tmp_path):
    """Makes a service on a database that has no tables yet."""
    course = write_course(tmp_path / "course")
    with ExitStack() as stack:

        def make(kind):
            data = tmp_path / f"data-{len(list(tmp_path.glob('data-*')))}"
            data.mkdir()
            url = postgres() if kind == "postgresql" else None
            room = Classroom(Service(Settings(data=data, course=course, database_url=url, redis_url=None)))
            stack.callback(room.service.close)
            return room

        yield make


def start(room):
    """What a server does when it starts."""
    database.migrate(room.service.settings)
    labs.publish(room.service)
    with room.service.db() as db:
        room.secret(users.locked_out_instructor(db), "link")
    return room


def fill(room):
    learner = start(room).add(name="学生 1")
    room.secret(learner, "token")
    report = Report("heavy", "1", "graded", 2, 2, 2**53 - 1, output=ODD)
    graded = room.result(learner, "heavy", source=ODD, report=report, measure=1 / 3, device="cuda")
    room.result(learner, status="queued", job="live", report=None, finished_at=None)
    with room.service.db() as db:
        db.add(EarlierResult(submission_id=graded.id, lab_version="0", score=1, report=report))
        labs.set_require_gpu(db, room.service.labs["heavy"], True)
        instructor, lab = users.locked_out_instructor(db), room.service.labs["heavy"]
        rules.set_time_zone(db, instructor, "Asia/Shanghai")
        rules.set_rules(db, instructor, {"heavy": Rule(due_at=DUE, late_penalty=12.5, attempt_limit=3)})
        extensions.grant(db, instructor, learner, lab, now(), 1)
        overrides.put(db, instructor, learner, lab, 1.25, ODD)
        comments.add(db, instructor, learner, lab, ODD, graded.id)
        regrades.start(room.service, instructor, lab, None)
        db.execute(update(Proposal).values(lab_version="2", score=1, max_score=2, report=report))
        standings.refresh(db, learner.id)
        db.commit()
        room.result(learner, score=1, report=scoring(room.service.labs["plain"], 1))
        standings.catch_up(db)
    return room


def contents(room):
    with room.service.engine.connect() as connection:
        tables = Base.metadata.sorted_tables
        return {table.name: connection.execute(select(table).order_by(*table.primary_key)).all() for table in tables}


def dump(room):
    output = io.BytesIO()
    backup.write(room.service.settings, output)
    return output.getvalue()


def restore(room, data):
    backup.restore(room.service.settings, io.BytesIO(data))


@pytest.mark.parametrize("target", KINDS)
@pytest.mark.parametrize("source", KINDS)
def test_everything_comes_back(new_room, source, target):
    old, new = fill(new_room(source)), new_room(target)
    assert all(contents(old).values()), "a table has no row to back up: add one in fill()"
    restore(new, dump(old))
    assert contents(new) == contents(old)
    assert new.add().id == 3
    new.secret(new.add(), "token")


def first_schema(room):
    """A database as the first release left it, with a regrade half done."""
    lab, at = room.service.labs["plain"], "2020-01-02 03:04:05.000000"
    job = "'cpu', 1, 0, 0, :at, 0.1"
    submission = (
        "submissions (id, user_id, lab, lab_version, filename, seed, created_at, status, score, max_score, report, "
        "source, job, job_version, queue, attempts, faults, interruptions, queued_at, seconds) VALUES "
    )
    values = {"at": at, "version": lab.version, "report": to_json(scoring(lab, 1)), "source": ODD.encode()}
    graded = "'plain', :version, 'a.py', 7, :at, 'graded', 1, 2, :report, :source"
    with database.changing_schema(room.service.settings) as connection:
        database.upgrade(connection, "0001")
        for row in [
            "users (name, role, on_leaderboard, created_at) VALUES ('teacher', 'instructor', false, :at)",
            "users (name, role, on_leaderboard, created_at) VALUES ('学生 1', 'learner', true, :at)",
            "credentials (user_id, kind, digest, label, created_at, expires_at) VALUES (2, 'token', 'd', '', :at, :at)",
            "lab_rules VALUES ('heavy', true)",
            "lab_versions VALUES ('plain', :version, true, '{}')",
            f"{submission}('a', 2, {graded}, 'regrade', :version, {job}), ('b', 1, {graded}, NULL, NULL, {job})",
            "earlier_results (submission_id, lab_version, score, replaced_at, report) "
            "VALUES ('a', '0', 1, :at, :report)",
        ]:
            connection.execute(text(f"INSERT INTO {row}"), values)
    return room


def cells(room):
    """Every table as the backup reads it, whatever the schema."""
    with database.snapshot(room.service.settings) as connection:
        tables = backup._tables(connection)
        return {
            table.name: connection.execute(select(table).order_by(*table.primary_key)).mappings().all()
            for table in tables
        }


@pytest.mark.parametrize("kind", KINDS)
def test_a_database_and_a_backup_of_the_first_schema_open_whole(new_room, kind):
    old, restored = first_schema(new_room(kind)), [new_room(target) for target in KINDS]
    before, data = cells(old), dump(old)
    assert len(before) == 6 and all(before.values())
    database.migrate(old.service.settings)
    for room in restored:
        restore(room, data)
    for room in (old, *restored):
        after = cells(room)
        for table, rows in before.items():
            assert [{name: row[name] for name in rows[0]} for row in after[table]] == rows
        assert stored_grades(room) == {2: 50}
        assert [(finding.kind, finding.key) for finding in contents(room)["findings"]] == [("unnamed", "second")]
        with room.service.db() as db:
            assert (rules.of_labs(db, ["heavy"]), labs.requiring_gpu(db)) == ({"heavy": Rule()}, {"heavy"})
            assert all(user.joined_at for user in db.scalars(select(User))), "a class code could claim the account"
        work(room.service, lambda _: 2)
        assert stored_grades(room) == {2: 100}


def test_the_id_of_a_deleted_row_is_not_given_out_again(new_room):
    old, new = fill(new_room("postgresql")), new_room("postgresql")
    gone = old.add()
    with old.service.db.begin() as db:
        db.execute(delete(User).where(User.id == gone.id))
    restore(new, dump(old))
    assert new.add().id > gone.id


@pytest.mark.parametrize("kind", KINDS)
def test_a_backup_is_of_one_moment_and_holds_up_no_writer(new_room, kind, monkeypatch):
    old, new = fill(new_room(kind)), new_room(kind)
    before, write = contents(old), gzip.GzipFile.write

    def write_while_the_class_works(archive, line):
        old.result(old.add())
        return write(archive, line)

    monkeypatch.setattr(gzip.GzipFile, "write", write_while_the_class_works)
    restore(new, dump(old))
    assert contents(new) == before != contents(old)


@pytest.mark.parametrize("kind", KINDS)
def test_only_an_empty_server_is_restored_into(new_room, kind):
    old, started = fill(new_room("sqlite")), start(new_room(kind))
    data = dump(old)
    with started.service.db.begin() as db:
        db.execute(insert(LabVersion).values(lab="newer", version="1", is_current=True, content=""))
    restore(started, data)
    assert contents(started)["submissions"] == contents(old)["submissions"]
    with started.service.db() as db:
        assert labs.current_versions(db).keys() == {"plain", "heavy", "newer"}

    first = User(id=1)
    for use in (Classroom.add, lambda room: room.secret(first, "session"), lambda room: room.result(first)):
        used = start(new_room(kind))
        use(used)
        before = contents(used)
        with pytest.raises(Problem, match="already holds data"):
            restore(used, data)
        assert contents(used) == before


@pytest.mark.parametrize("kind", KINDS)
def test_a_damaged_file_changes_nothing(new_room, kind):
    data, new = dump(fill(new_room("sqlite"))), start(new_room(kind))
    before, lines = contents(new), gzip.decompress(data).splitlines(keepends=True)
    middle = len(data) // 2
    for damaged in [
        b"",
        b"not a backup",
        data[:middle],
        data[:-1],
        data[:middle] + bytes([data[middle] ^ 1]) + data[middle + 1 :],
        data[:-8] + bytes(4) + data[-4:],  # only the checksum differs
        data + data,
        gzip.compress(b"".join(lines[:-1])),
        gzip.compress(b"".join(lines[: lines.index(b"null\n") + 1])),
    ]:
        with pytest.raises(Problem) as refused:
            restore(new, damaged)
        assert refused.value.text == say("backup_damaged")
    with pytest.raises(Problem, match="later Blocklab"):
        restore(new, gzip.compress(b'{"blocklab_backup":1,"schema":"9999"}\n'))
    assert contents(new) == before


@pytest.mark.parametrize("kind", KINDS)
def test_memory_does_not_grow_with_the_database(new_room, kind, tmp_path):
    old, new = fill(new_room(kind)), new_room(kind)
    row = contents(old)["submissions"][0]._asdict() | {"source": "#" * 20_000}
    with old.service.db.begin() as db:
        db.execute(insert(Submission), [row | {"id": str(number)} for number in range(1000)])
    tracemalloc.start()
    try:
        restore(new, dump(old))
        assert tracemalloc.get_traced_memory()[1] < 10_000_000  # half of the code alone
    finally:
        tracemalloc.stop()
    with new.service.db() as db:
        assert db.scalar(select(func.count(Submission.id))) == 1003


def test_the_commands_write_a_private_file_and_read_a_pipe(new_room, tmp_path):
    old, new, file = fill(new_room("sqlite")), new_room("postgresql"), tmp_path / "term.backup"
    assert blocklab("backup", file, "--data", old.service.settings.data).returncode == 0
    assert stat.S_IMODE(file.stat().st_mode) == 0o600
    variables = environment({"database_url": new.service.settings.database_url})
    options = {"env": variables, "check": True, "capture_output": True, "cwd": tmp_path}
    subprocess.run([*BLOCKLAB, "restore", "-"], input=file.read_bytes(), **options)
    assert contents(new) == contents(old)
    again = new_room("sqlite")
    restore(again, subprocess.run([*BLOCKLAB, "backup", "-"], **options).stdout)
    assert contents(again) == contents(old)


def test_a_backup_replaces_only_a_backup_and_only_when_it_is_whole(new_room, tmp_path):
    old, file = fill(new_room("sqlite")), tmp_path / "backups/term"
    file.parent.mkdir()
    file.write_bytes(data := dump(old))
    with pytest.raises(Problem, match="no Blocklab tables"), backup.replacing(file) as output:
        backup.write(new_room("sqlite").service.settings, output)
    assert (file.read_bytes(), list(file.parent.iterdir())) == (data, [file])
    with pytest.raises(Problem, match="not a backup"), backup.replacing(old.service.settings.data / "blocklab.sqlite3"):
        pass


def test_a_database_file_is_private_wherever_it_is_and_however_it_came(tmp_path):
    named, copied = tmp_path / "elsewhere.db", tmp_path / "blocklab.sqlite3"
    copied.touch()
    copied.chmod(0o644)
    for url, file in [(f"sqlite:///{named}", named), (None, copied)]:
        with database.migrated_session(Settings(data=tmp_path, database_url=url)) as db:
            users.add(db, "learner-1", "learner")
            assert [stat.S_IMODE(path.stat().st_mode) for path in tmp_path.glob(f"{file.name}*")] == [0o600] * 3
