"""An instructor's words to one learner."""

from collections.abc import Sequence
from http import HTTPStatus

from sqlalchemy import select, update
from sqlalchemy.orm import Session

from blocklab.catalog import Lab
from blocklab_server.domain import audit, entries
from blocklab_server.errors import Problem
from blocklab_server.messages import say
from blocklab_server.models import Comment, Submission, User, now

MAX_LENGTH = 4000


def add(db: Session, actor: User, user: User, lab: Lab, text: str, submission_id: str | None = None) -> None:
    text = entries.words(text, say("comment_label"), MAX_LENGTH)
    theirs = select(Submission.id).filter_by(id=submission_id, user_id=user.id, lab=lab.id)
    if submission_id and not db.scalar(theirs):
        raise Problem(say("submission_unknown"), HTTPStatus.NOT_FOUND)
    db.add(Comment(user_id=user.id, lab=lab.id, submission_id=submission_id, author=actor.display_name, text=text))
    audit.record(db, actor, "comment", user_id=user.id, lab=lab.id, text=text)
    db.commit()


def remove(db: Session, actor: User, comment_id: int) -> Comment:
    if (comment := db.get(Comment, comment_id)) is None:
        raise Problem(say("not_found"), HTTPStatus.NOT_FOUND)
    db.delete(comment)
    audit.record(db, actor, "comment_removed", user_id=comment.user_id, lab=comment.lab, text=comment.text)
    db.commit()
    return comment


def for_user(db: Session, user: User, lab: str | None = None) -> Sequence[Comment]:
    """Newest first."""
    query = select(Comment).where(Comment.user_id == user.id).order_by(Comment.id.desc())
    return db.scalars(query.where(Comment.lab == lab) if lab else query).all()


def mark_read(db: Session, reader: User, shown: Sequence[Comment]) -> None:
    """Only the learner's own reading counts. `shown` is left as it was, so that a page can still mark what is new."""
    if new := [comment.id for comment in shown if comment.user_id == reader.id and comment.read_at is None]:
        db.connection().execute(update(Comment).where(Comment.id.in_(new)).values(read_at=now()))
        db.commit()
