"""How the class has done in each lab, from the standings."""

import itertools
import statistics
from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass

from sqlalchemy import func, select
from sqlalchemy.orm import InstrumentedAttribute, Session

from blocklab.catalog import CheckInfo, Lab
from blocklab_server.domain import attention, cohort
from blocklab_server.models import Standing

GRADE_BANDS = (0, 20, 40, 60, 80, 100)  # where each begins, in per cent; the last is full marks alone
MOST_ATTEMPTS = 10  # this many and more are counted together


@dataclass(frozen=True)
class Outcome:
    """Numbers of learners, in one lab."""

    started: int = 0
    passed: int = 0  # with full marks from the checks, at any time
    stuck: int = 0
    attempts: int = 0
    mean_grade: float | None = None  # per cent, of those who have a grade
    bands: tuple[int, ...] = (0,) * len(GRADE_BANDS)

    @property
    def working(self) -> int:
        return self.started - self.passed - self.stuck

    @property
    def distribution(self) -> list[tuple[str, int]]:
        names = [f"{low}–{high - 1}" for low, high in itertools.pairwise(GRADE_BANDS)]
        return list(zip([*names, "100"], self.bands, strict=True))


@dataclass(frozen=True)
class CheckRate:
    """How many learners passed a check."""

    check: CheckInfo
    at_first: int
    at_last: int


@dataclass(frozen=True)
class Effort:
    """How many attempts it took, among those who have passed."""

    learners: Counter[int]  # by the number of their first attempt with full marks

    @property
    def median(self) -> float | None:
        return statistics.median(self.learners.elements()) if self.learners else None

    @property
    def distribution(self) -> list[tuple[str, int]]:
        fewer = [(str(number), self.learners[number]) for number in range(1, MOST_ATTEMPTS)]
        return [*fewer, (f"{MOST_ATTEMPTS}+", self.learners.total() - sum(count for _, count in fewer))]


def by_lab(db: Session, labs: Collection[str], section: str) -> dict[str, Outcome]:
    query = select(
        Standing.lab,
        func.count().filter(Standing.attempts > 0),
        func.count(Standing.attempts_to_pass),
        func.count().filter(attention.STUCK),
        func.sum(Standing.attempts),
        func.avg(Standing.grade),
        *(func.count().filter(Standing.grade >= low) for low in GRADE_BANDS),
    ).where(Standing.lab.in_(labs), cohort.tallied_for(section, Standing.user_id))
    found = dict.fromkeys(labs, Outcome())
    for lab, started, passed, stuck, attempts, mean, *at_least in db.execute(query.group_by(Standing.lab)):
        bands = tuple(count - higher for count, higher in itertools.pairwise([*at_least, 0]))
        found[lab] = Outcome(started, passed, stuck, attempts, mean, bands)
    return found


def check_rates(db: Session, lab: Lab, section: str) -> list[CheckRate]:
    def passing(failing: InstrumentedAttribute[str]) -> Counter[str]:
        where = (Standing.lab == lab.id, Standing.attempts > 0, cohort.tallied_for(section, Standing.user_id))
        counts: Counter[str] = Counter()
        for checks, learners in db.execute(select(failing, func.count()).where(*where).group_by(failing)):
            counts.update(dict.fromkeys({check.id for check in lab.checks} - set(checks.split(",")), learners))
        return counts

    first, last = passing(Standing.failing_first), passing(Standing.failing_last)
    return [CheckRate(check, first[check.id], last[check.id]) for check in lab.checks]


def effort(db: Session, lab: Lab, section: str) -> Effort:
    needed = Standing.attempts_to_pass
    where = (Standing.lab == lab.id, cohort.tallied_for(section, Standing.user_id))
    rows = db.execute(select(needed, func.count()).where(*where).group_by(needed))
    return Effort(Counter({attempts: learners for attempts, learners in rows if attempts}))
