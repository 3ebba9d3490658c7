"""The class's grades as tables: Blocklab's own, and those that Canvas and Moodle import."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from sqlalchemy import select
from sqlalchemy.orm import Session

from blocklab.catalog import Lab
from blocklab.text import Language
from blocklab_server.domain import grades, people, rules, standings
from blocklab_server.domain.export_sheets import Cell, Table
from blocklab_server.messages import say
from blocklab_server.models import Standing, User


@dataclass(frozen=True)
class Line:
    user: User
    # For each lab. None is neither a graded submission nor an override.
    points: list[float | None]
    percents: list[float | None]
    course_grade: float


def gather(db: Session, labs: Mapping[str, Lab], section: str = "", missing: float | None = None) -> list[Line]:
    standings.catch_up(db)
    weights = rules.weights(db, labs)
    earned: dict[int, dict[str, float]] = defaultdict(dict)
    query = select(Standing.user_id, Standing.lab, Standing.grade).join(User).where(*people.in_class(section))
    for user_id, lab_id, grade in db.execute(query):
        earned[user_id][lab_id] = grade
    lines = []
    for user in people.learners(db, section):
        own = earned[user.id]
        points = [grades.points(own[id], lab.max_score) if id in own else missing for id, lab in labs.items()]
        percents = [grades.points(own[id]) if id in own else missing for id in labs]
        lines.append(Line(user, points, percents, grades.points(grades.course_grade(weights, own))))
    return lines


def identity(user: User) -> list[Cell]:
    return [user.student_id, user.display_name, user.email, user.section, user.name]


def identity_headings(language: Language) -> list[Cell]:
    return [say(f"field_{key}")[language] for key in ("student_id", "full_name", "email", "section", "account")]


def own_layout(lines: Sequence[Line], labs: Mapping[str, Lab], language: Language) -> Table:
    titles = [f"{lab.manifest.title[language]} ({lab.id}, /{lab.max_score})" for lab in labs.values()]
    header = [*identity_headings(language), *titles, say("export_course_grade")[language]]
    return [header, *([*identity(line.user), *line.points, line.course_grade] for line in lines)]


def canvas_layout(lines: Sequence[Line], labs: Mapping[str, Lab]) -> Table:
    """Canvas makes an assignment of each further column, so the course grade is left for it to weigh."""
    header = ["Student", "ID", "SIS User ID", "SIS Login ID", "Section", *_items(labs)]
    possible = ["Points Possible", None, None, None, None, *(lab.max_score for lab in labs.values())]
    rows = (
        [user.display_name, user.lms_id, user.student_id, user.email, user.section, *line.points]
        for line in lines
        for user in [line.user]
    )
    return [header, possible, *rows]


def moodle_layout(lines: Sequence[Line], labs: Mapping[str, Lab]) -> Table:
    """In per cent. Moodle gives a new grade item a maximum of 100, and refuses a file with a grade above it."""
    header = ["Email address", "ID number", "Full name", *_items(labs), "Blocklab total"]
    rows = (
        [line.user.email, line.user.student_id, line.user.display_name, *line.percents, line.course_grade]
        for line in lines
    )
    return [header, *rows]


def _items(labs: Mapping[str, Lab]) -> list[str]:
    """By id, which is the same in either language, so that the next import finds the same assignments."""
    return [f"Blocklab {id}" for id in labs]
