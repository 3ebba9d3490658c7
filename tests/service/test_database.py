"""The schema and the column types, on both databases."""

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from fastapi.testclient import TestClient
from sqlalchemy import insert
from sqlalchemy.exc import IntegrityError

from blocklab.report import Report
from blocklab.text import LANGUAGES
from blocklab_server import database
from blocklab_server.domain import credentials, jobs, submissions, users
from blocklab_server.messages import say
from blocklab_server.models import Base, Submission
from blocklab_server.service import Service
from blocklab_server.settings import Settings
from blocklab_server.web.app import create_app


def row(user_id, **columns):
    required = {"lab": "a", "lab_version": "", "filename": "", "source": "", "seed": 0, "max_score": 9}
    return {"user_id": user_id, "status": "graded", "score": None, **required, **columns}


def test_the_migrations_make_what_the_models_describe(service):
    database.migrate(service.settings)  # a second run changes nothing
    with service.engine.connect() as connection:
        assert compare_metadata(MigrationContext.configure(connection), Base.metadata) == []


def test_sqlite_syncs_every_commit(tmp_path):
    engine = database.connect(Settings(data=tmp_path, database_url=None))
    with engine.connect() as connection:
        values = [connection.exec_driver_sql(f"PRAGMA {name}").scalar() for name in ("journal_mode", "synchronous")]
    engine.dispose()
    assert values == ["wal", 2]


def test_a_database_that_is_away_is_a_503(service, tmp_path):
    settings = service.settings.model_copy(update={"database_url": f"postgresql://blocklab@/x?host={tmp_path}"})
    for language in LANGUAGES:
        (tmp_path / language).mkdir()
    client = TestClient(create_app(Service(settings), tmp_path), raise_server_exceptions=False)
    assert client.get("/healthz").json()["database"] is False
    refused = client.get("/api/submissions/1", headers={"Authorization": "Bearer any"})
    assert (refused.status_code, refused.json()["detail"]) == (503, say("database_away").en)


def test_a_submission_needs_its_user(service):
    with pytest.raises(IntegrityError), service.db.begin() as db:
        db.execute(insert(Submission), [row(404)])


def test_nul_and_lone_surrogates_are_stored(service, learner, lab):
    odd = "a\0b\ud800c"
    with service.db.begin() as db:
        waiting = {"id": "1", "status": "queued", "job": "live"}
        db.execute(insert(Submission), [row(learner.id, **waiting, filename=odd, source=odd, seed=2**53 - 1)])
    job = jobs.claim(service)
    assert (job.source, job.seed) == ("a\0b\ufffdc", 2**53 - 1)
    jobs.finish(service, job, lab, Report("a", "", "graded", 0, 9, job.seed, output=odd), 0)
    with service.db() as db:
        stored = submissions.get(db, learner, "1")
        assert (stored.filename, stored.report.output) == ("a\ufffdb\ufffdc", "a\0b\ufffdc")
        assert users.named(db, odd) is None


def test_the_first_instructor_is_offered_a_link_until_there_is_another_way_in(service):
    with service.db() as db:
        users.add(db, "instructor", "learner")
        first = users.locked_out_instructor(db)
        assert (first.name, first.role) == ("instructor-2", "instructor")
        assert users.locked_out_instructor(db) is first

        session = credentials.find(db, "session", credentials.issue(db, service.settings, first, "session"))
        assert users.locked_out_instructor(db) is None
        credentials.revoke(db, first, session.id)
        assert users.locked_out_instructor(db) is first
        users.set_password(db, session, "a long enough pass-phrase")
        assert users.locked_out_instructor(db) is None
