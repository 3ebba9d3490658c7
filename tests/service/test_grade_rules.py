"""The grade rules, as properties and as cases worked out on paper."""

from dataclasses import replace
from datetime import UTC, datetime, timedelta
from fractions import Fraction
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given
from hypothesis import strategies as st

from blocklab.text import Text
from blocklab_server.domain import clock, entries
from blocklab_server.domain.grades import Mark, Rule, course_grade, days_late, lab_grade, points
from blocklab_server.domain.rules import read, typed
from blocklab_server.errors import Problem
from blocklab_server.models import Extension, Override

NEW_YORK = ZoneInfo("America/New_York")
# Lord Howe's clocks move by half an hour, and Santiago's at midnight.
ZONES = ["UTC", "Asia/Shanghai", "America/New_York", "Europe/London", "Australia/Lord_Howe", "America/Santiago"]
CHANGES = [datetime(2027, *day, tzinfo=UTC) for day in [(3, 14), (3, 28), (4, 4), (9, 5), (10, 3), (10, 31), (11, 7)]]
DUE = datetime(2027, 3, 13, 4, 59, tzinfo=UTC)

zones = st.sampled_from(ZONES).map(ZoneInfo)
minutes = st.integers(-3 * 24 * 60, 3 * 24 * 60).map(lambda count: timedelta(minutes=count))
deadlines = st.builds(lambda day, shift: day + shift, st.sampled_from(CHANGES), minutes)
delays = st.integers(-86400, 6 * 86400).map(lambda count: timedelta(seconds=count))
rules = st.builds(
    Rule,
    opens_at=st.none(),
    due_at=st.sampled_from([DUE, DUE, None]),
    late_penalty=st.sampled_from([0, 10, 12.5, 40, 100]),
    counts=st.sampled_from(["best", "last"]),
)
marks = st.lists(st.tuples(delays, st.integers(0, 9), st.integers(9, 12)), max_size=6).map(
    lambda drawn: [Mark(str(n), DUE + delay, *score) for n, (delay, *score) in enumerate(sorted(drawn))]
)


def local(text):
    return datetime.fromisoformat(text).replace(tzinfo=NEW_YORK).astimezone(UTC)


@pytest.mark.parametrize(
    ("due", "received", "days"),
    [
        ("2027-01-10 23:59", "2027-01-10 23:59:59.9", 0),
        ("2027-01-10 23:59", "2027-01-11 00:00", 1),
        ("2027-01-10 23:59", "2027-01-11 23:59:30", 1),
        ("2027-01-10 23:59", "2027-01-12 00:00", 2),
        ("2027-03-13 23:59", "2027-03-15 00:30", 2),  # only 23.5 hours later
        ("2027-11-06 23:59", "2027-11-07 23:30", 1),  # 24.5 hours later
        ("2027-03-13 02:30", "2027-03-14 03:30", 1),  # the first day would end in the hour that is skipped
        ("2027-03-13 02:30", "2027-03-14 03:31", 2),
        ("2027-01-10 23:59", "2028-01-10 23:59", 365),
    ],
)
def test_days_late_by_the_courses_clocks(due, received, days):
    assert days_late(local(received), local(due), NEW_YORK) == days


@given(deadlines, delays, zones)
def test_days_late_are_the_pages_of_the_calendar(due, delay, zone):
    end, arrival = (instant.astimezone(zone) for instant in (due, due + delay))
    days = days_late(due + delay, due, zone)
    assert (days == 0) == (delay < timedelta(minutes=1))
    on_the_wall = arrival.replace(tzinfo=None, second=0) - end.replace(tzinfo=None)
    by_the_calendar = max(0, -(-on_the_wall // timedelta(days=1)))
    is_near_a_change = (
        len({(due + delay + timedelta(hours=shift)).astimezone(zone).utcoffset() for shift in (-2, 2)}) > 1
    )
    assert abs(days - by_the_calendar) <= is_near_a_change
    assert days <= days_late(due + delay + timedelta(minutes=17), due, zone) <= days + 1


@given(rules, zones, marks)
def test_a_grade_is_what_the_manual_says(rule, zone, marks):
    def kept(mark):
        return max(0, 1 - days_late(mark.received_at, rule.due_at, zone) * Fraction(rule.late_penalty) / 100)

    candidates = marks if rule.counts == "best" else [mark for mark in marks if kept(mark)][-1:]
    expected = max((100 * Fraction(mark.score, mark.max_score) * kept(mark) for mark in candidates), default=0)
    grade = lab_grade(rule, zone, marks)
    assert grade.grade == pytest.approx(expected) and 0 <= grade.grade <= 100
    if marks:
        [counted] = [mark for mark in marks if mark.id == grade.submission_id]
        assert lab_grade(rule, zone, [counted]) == grade


@given(rules, zones, marks, delays)
def test_more_time_or_another_try_never_lowers_a_best_score(rule, zone, marks, delay):
    rule = replace(rule, counts="best")
    grade = lab_grade(rule, zone, marks).grade
    assert lab_grade(rule.extended(Extension(due_at=DUE + delay, extra_attempts=0)), zone, marks).grade >= grade
    assert lab_grade(rule, zone, marks[:-1]).grade <= grade
    assert lab_grade(replace(rule, late_penalty=0), zone, marks).grade >= grade


@given(rules, zones, marks, st.integers(0, 8))
def test_an_override_stands_whatever_was_submitted(rule, zone, marks, given_points):
    grade = lab_grade(rule, zone, marks, Override(points=given_points, max_score=8))
    assert grade.overridden and points(grade.grade, 8) == given_points


def test_an_extension_adds_no_deadline_or_limit_and_takes_nothing_away():
    extension = Extension(due_at=DUE, extra_attempts=2)
    assert Rule().extended(extension) == Rule()
    later = DUE + timedelta(days=1)
    assert Rule(due_at=later, attempt_limit=1).extended(extension) == Rule(due_at=later, attempt_limit=3)


@given(st.dictionaries(st.text("abcd", min_size=1, max_size=1), st.tuples(st.integers(0, 9), st.integers(0, 100))))
def test_a_course_grade_is_the_mean_with_each_lab_repeated_by_its_weight(labs):
    weights = {lab: weight for lab, (weight, _) in labs.items()}
    grades = {lab: grade for lab, (_, grade) in labs.items() if grade} | {"withdrawn": 100}
    repeated = [grade for weight, grade in labs.values() for _ in range(weight)] or [0]
    assert course_grade(weights, grades) == pytest.approx(sum(repeated) / len(repeated))


@given(st.integers(0, 40), st.integers(40, 64), st.integers(0, 200))
def test_points_round_a_half_up(score, most, half_percents):
    rule = Rule(due_at=DUE, late_penalty=half_percents / 2)
    grade = lab_grade(rule, NEW_YORK, [Mark("a", DUE + timedelta(hours=1), score, most)]).grade
    hundredths = int(score * Fraction(200 - half_percents, 2) + Fraction(1, 2))
    assert points(grade, most) == hundredths / 100


@given(deadlines, st.sampled_from(ZONES))
def test_a_time_comes_back_from_a_form_as_it_was_or_is_refused_as_repeated(instant, zone):
    shown = instant.astimezone(ZoneInfo(zone))
    if shown.replace(fold=0).utcoffset() == shown.replace(fold=1).utcoffset():
        assert clock.read(clock.typed(instant, zone), zone) == instant
    else:
        with pytest.raises(Problem, match="comes twice"):
            clock.read(clock.typed(instant, zone), zone)


@pytest.mark.parametrize(
    ("typed", "reason"),
    [
        ("2027-03-14T02:30", "There is no 2027-03-14 02:30 in America/New_York"),
        ("2027-11-07T01:30", "2027-11-07 01:30 comes twice"),
        ("2027-02-30T12:00", "not a date"),
        ("0027-01-01T12:00", "not a date"),
        ("9999-12-31T23:59", "not a date"),
    ],
)
def test_a_time_that_is_not_one_instant_is_refused(typed, reason):
    with pytest.raises(Problem, match=reason):
        clock.read(typed, "America/New_York")


def test_numbers_as_people_type_them():
    label = Text("Weight", "权重")
    assert [entries.number(text, label, 0, 100) for text in (" 7.5", "\uff11\uff10", ".5", "")] == [7.5, 10, 0.5, None]
    assert [entries.per_cent(text, label) for text in ("10%", "10 \uff05 ", "1\u30025", "")] == [10, 10, 1.5, None]
    with pytest.raises(Problem):
        entries.per_cent("%", label)
    with pytest.raises(Problem, match=r"Enter 10% or 0\.1%"):
        entries.per_cent("0.1", label)
    assert read(typed(Rule(late_penalty=0.5), "UTC"), "UTC").late_penalty == 0.5
    for text in ("10%", "nan", "inf", "1e1", "-1", "100.01", "0.001", "7,5", "1_0"):
        with pytest.raises(Problem, match="Weight: enter a number from 0 to 100"):
            entries.number(text, label, 0, 100)
