"""A whole term of a large class, written straight into a database for `large_class.py`.

The rows have their true size, since every one holds a real file and its real report.
"""

import random
import secrets
from dataclasses import dataclass
from datetime import timedelta

from sqlalchemy import Column, Integer, MetaData, Table, func, insert, literal, select, update
from sqlalchemy.orm import Session

from blocklab.catalog import Lab, load_labs
from blocklab.grading import Grader
from blocklab.sandbox import choose_launcher
from blocklab_server import database
from blocklab_server.domain import audit, rules, sample, standings
from blocklab_server.domain.grades import Rule
from blocklab_server.models import Extension, Override, Proposal, Regrade, Submission, User, now
from blocklab_server.settings import Settings

MISTAKES = 10  # of each lab's
FAULTS = 200


@dataclass(frozen=True)
class Term:
    labs: dict[str, Lab]
    learners: int
    timetable: dict[str, Rule]
    results: dict[tuple[str, str], sample.Columns]  # by lab and source
    attempts: list[sample.Attempt]  # in the order of their times


def invent(learners: int, submissions: int) -> Term:
    """At its last lab. Each different file is graded here."""
    labs, chance, moment = load_labs(), random.Random(7), now()
    timetable = sample.timetable(list(labs.values()), len(labs), moment)
    taught = [(sample.answers(lab, MISTAKES, chance), timetable[lab.id].due_at) for lab in labs.values()]
    with Grader(choose_launcher("auto")) as grader:
        results = {(sent.lab.id, s): sample.graded(grader, sent.lab, s) for sent, _ in taught for s in sent.sources}
    tries, attempts = 0.6 * submissions / learners / len(labs), []
    while len(attempts) < submissions:
        tries *= 1.1
        attempts = list(sample.term(taught, learners, moment, chance, tries))
    return Term(labs, learners, timetable, results, sorted(chance.sample(attempts, submissions), key=lambda a: a.at))


def fill(settings: Settings, term: Term) -> None:
    with database.migrated_session(settings) as db:
        rules.set_rules(db, None, term.timetable)
        people = sample.people(term.learners, term.attempts[0].at)
        ids = db.scalars(insert(User).returning(User.id, sort_by_parameter_order=True), people).all()
        _decide(db, term, ids)
        _submit(db, term, ids)
        db.commit()
        _regrade(db, term.labs["attention"])
        db.commit()
        _settle(db)
        standings.catch_up(db)
        _settle(db)


def _decide(db: Session, term: Term, ids: list[int]) -> None:
    """An extension for one learner in ten and an override for one in twenty, in every lab, each with its log entry."""
    for lab, rule in term.timetable.items():
        later = {"lab": lab, "due_at": rule.due_at + timedelta(days=2)}
        db.execute(insert(Extension), [{"user_id": id, **later} for id in ids[::10]])
        points = {"lab": lab, "points": 1, "max_score": term.labs[lab].max_score, "reason": "Sample data"}
        db.execute(insert(Override), [{"user_id": id, **points} for id in ids[5::20]])
        for id in ids[::10]:
            audit.record(db, None, "extension_withdrawn", user_id=id, lab=lab)
    standings.lock(db)
    for id in ids[5::20]:
        standings.refresh(db, id)


def _submit(db: Session, term: Term, ids: list[int]) -> None:
    """The database copies each result to all who sent that file, which is far quicker than sending them all."""
    numbers = {key: number for number, key in enumerate(term.results)}
    results = _scratch(db, "results", [{"number": numbers[key], **row} for key, row in term.results.items()])
    sent = [
        {
            "number": numbers[attempt.lab, attempt.source],
            "id": secrets.token_hex(12),
            "user_id": ids[attempt.learner - 1],
        }
        | sample.received(attempt, term.results[attempt.lab, attempt.source]["seconds"])
        for attempt in term.attempts
    ]
    each = _scratch(db, "sent", sent)
    columns = [column for table in (results, each) for column in table.c if column.name != "number"]
    rows = select(*columns).join_from(each, results, each.c.number == results.c.number).order_by(each.c.created_at)
    db.execute(insert(Submission).from_select([column.name for column in columns], rows))
    failed = Submission.id.in_([row["id"] for row in sent[:: len(sent) // FAULTS + 1]])
    db.execute(update(Submission).where(failed).values(status="error", score=None, report=None, fault="Sample data"))


def _scratch(db: Session, name: str, rows: list[sample.Columns]) -> Table:
    kinds = {column.name: column.type for column in Submission.__table__.c} | {"number": Integer()}
    table = Table(name, MetaData(), *(Column(key, kinds[key]) for key in rows[0]), prefixes=["TEMPORARY"])
    table.create(db.connection())
    db.connection().execute(insert(table), rows)
    return table


def _regrade(db: Session, lab: Lab) -> None:
    """A finished regrade of a whole lab that awaits a decision, in which every imperfect score rises by a point."""
    graded = (Submission.lab == lab.id, Submission.status == "graded")
    db.add(regrade := Regrade(lab=lab.id, total=db.scalar(select(func.count()).where(*graded))))
    db.flush()
    higher = Submission.score + (Submission.score < Submission.max_score).cast(Integer)
    kept = ("lab_version", "max_score", "device", "report")
    proposed = select(Submission.id, literal(regrade.id), higher, *(getattr(Submission, name) for name in kept))
    db.execute(insert(Proposal).from_select(["submission_id", "regrade_id", "score", *kept], proposed.where(*graded)))


def _settle(db: Session) -> None:
    """What PostgreSQL does by itself in the course of a term. SQLite is left as a server leaves it."""
    if db.get_bind().name == "postgresql":
        with db.get_bind().connect().execution_options(isolation_level="AUTOCOMMIT") as connection:
            connection.exec_driver_sql("VACUUM ANALYZE")
