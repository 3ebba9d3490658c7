"""Importing a roster: which account each row is, what would change, and the change itself, made whole or not at all."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from http import HTTPStatus

from sqlalchemy import select
from sqlalchemy.orm import Session

from blocklab.text import Text, lines
from blocklab_server.domain import audit, people, rows, users
from blocklab_server.domain.roster_rows import KEYS, Person, Reading, in_row
from blocklab_server.errors import Problem
from blocklab_server.messages import say
from blocklab_server.models import User

MAX_LISTED = 20


@dataclass(frozen=True)
class Step:
    row: int
    person: Person
    user: User | None  # None for someone new
    name: str  # that they sign in with
    changes: dict[str, str]  # the columns that get a new value


@dataclass
class Plan:
    notes: list[Text]
    faults: list[Text]
    steps: list[Step] = field(default_factory=list)
    can_attach: bool = False  # whether some rows look like accounts that were added by hand

    @property
    def counts(self) -> dict[str, int]:
        added = sum(step.user is None for step in self.steps)
        unchanged = sum(not step.changes for step in self.steps)
        return {"added": added, "updated": len(self.steps) - added - unchanged, "unchanged": unchanged}

    def refuse_if_faulty(self) -> None:
        if self.faults:
            raise Problem(lines(say("roster_refused"), *listed(self.faults)), HTTPStatus.UNPROCESSABLE_ENTITY)


def plan(db: Session, reading: Reading, attach: bool = False) -> Plan:
    """With `attach`, a row takes the learner's account that was added by hand under its id, address or name."""
    result = Plan(list(reading.notes), list(reading.faults))
    if result.faults:
        return result
    accounts = _Accounts(db.scalars(select(User).execution_options(populate_existing=True)).all(), reading)
    row_of: dict[User, int] = {}
    for row, person in reading.people.items():
        user = accounts.of(person)
        if user is None and (by_hand := accounts.added_by_hand(person)):
            result.can_attach = True
            if attach:
                user = by_hand
            else:
                same_name = by_hand.name.lower() == _wanted_name(person).lower()
                text = in_row(row, say("roster_added_by_hand", name=by_hand.name))
                (result.faults if same_name else result.notes).append(text)
        if fault := accounts.conflict(person, user):
            result.faults.append(in_row(row, fault))
        elif user and (first := row_of.setdefault(user, row)) != row:
            result.faults.append(say("roster_same_account", first=first, second=row, name=user.name))
        elif user and user.is_staff:
            result.notes.append(in_row(row, say("roster_is_staff", name=user.name)))
        else:
            name = user.name if user else accounts.reserve_name(person)
            if user is None and name != _wanted_name(person):
                result.notes.append(in_row(row, say("roster_other_name", name=name)))
            known = {key: value for key, value in vars(person).items() if value}
            changes = {key: value for key, value in known.items() if not user or getattr(user, key) != value}
            result.steps.append(Step(row, person, user, name, changes))
    if absent := sum(not user.is_staff and user not in row_of for user in accounts.all):
        result.notes.append(say("roster_absent", count=absent))
    return result


def apply(db: Session, actor: User | None, reading: Reading, attach: bool = False) -> Plan:
    rows.lock(db, people.LOCK)
    result = plan(db, reading, attach)
    result.refuse_if_faulty()
    for step in result.steps:
        if step.user is None:
            db.add(User(name=step.name, role="learner", **step.changes))
        else:
            people.change(db, actor, step.user, step.changes)
    audit.record(db, actor, "roster_imported", user_id=None, lab=None, **result.counts)
    db.commit()
    return result


def listed(texts: Sequence[Text]) -> list[Text]:
    more = len(texts) - MAX_LISTED
    return [*texts[:MAX_LISTED], say("roster_more", count=more)] if more > 0 else list(texts)


def _wanted_name(person: Person) -> str:
    return person.student_id or person.email or f"canvas-{person.lms_id}"


class _Accounts:
    """Every account, by each thing that a row could know it by."""

    def __init__(self, accounts: Sequence[User], reading: Reading) -> None:
        self.all = accounts
        self._names = {user.name for user in accounts}
        self._by = {key: {value.lower(): user for user in accounts if (value := getattr(user, key))} for key in KEYS}
        bare = [user for user in accounts if not (user.is_staff or any(getattr(user, key) for key in KEYS))]
        self._bare = {user.name.lower(): user for user in bare}
        self._namesakes = Counter(person.full_name for person in reading.people.values())
        in_file = {(person.student_id or "").lower(): person for person in reading.people.values()}
        self._unlisted = {id.lstrip("0"): user for id, user in self._by["student_id"].items() if id not in in_file}
        self._in_file = {id: person for id, person in in_file.items() if id}

    def of(self, person: Person) -> User | None:
        """Someone with another student id is another person, whatever else they share."""
        found = (self._by[key].get(value.lower()) for key in KEYS if (value := getattr(person, key)))
        id = (person.student_id or "").lower()
        return next((user for user in found if user and (not id or (user.student_id or id).lower() == id)), None)

    def added_by_hand(self, person: Person) -> User | None:
        name = person.full_name if self._namesakes[person.full_name] == 1 else None
        found = (self._bare.get(value.lower()) for value in (person.student_id, person.email, name) if value)
        return next(filter(None, found), None)

    def conflict(self, person: Person, user: User | None) -> Text | None:
        """A row never takes what another account is known by."""
        id = (person.student_id or "").lower()
        if id and id not in self._by["student_id"] and (twin := self._unlisted.get(id.lstrip("0"))):
            return say("roster_zeros", value=person.student_id, known=twin.student_id)
        for key in KEYS:
            value = getattr(person, key)
            if not value or not (holder := self._by[key].get(value.lower())):
                continue
            # An address that was on the wrong row may move, if this file gives its holder another.
            own_row = self._in_file.get((holder.student_id or "").lower(), Person())
            gives_it_up = getattr(own_row, key) and not holder.is_staff
            if holder is not user and not gives_it_up:
                return people.taken(key, value, holder)
        return None

    def reserve_name(self, person: Person) -> str:
        self._names.add(name := users.free_name(_wanted_name(person), self._names))
        return name
