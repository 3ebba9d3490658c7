"""All that has been decided about one learner's lab, for the forms that change it."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

from sqlalchemy.orm import Session

from blocklab.catalog import Lab
from blocklab_server.domain import clock, comments, results, rules, submissions, terms
from blocklab_server.domain.grades import Rule
from blocklab_server.models import Comment, EarlierResult, Extension, Override, Submission, User


@dataclass(frozen=True)
class Adjustments:
    user: User
    lab: Lab
    rule: Rule  # the class's
    terms: terms.Terms
    extension: Extension | None
    override: Override | None
    comments: Sequence[Comment]
    history: Sequence[Submission]
    earlier: Sequence[tuple[EarlierResult, datetime]]

    def time(self, instant: datetime | None) -> str:
        """As a form holds it."""
        return clock.typed(instant, self.terms.zone)


def of(db: Session, user: User, lab: Lab) -> Adjustments:
    return Adjustments(
        user,
        lab,
        rules.of_labs(db, [lab.id])[lab.id],
        terms.terms_for(db, user, lab),
        db.get(Extension, (user.id, lab.id)),
        db.get(Override, (user.id, lab.id)),
        comments.for_user(db, user, lab.id),
        submissions.history(db, user, lab),
        results.earlier(db, user.id, lab.id),
    )
